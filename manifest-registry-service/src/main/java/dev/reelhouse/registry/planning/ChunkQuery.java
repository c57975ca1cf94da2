package dev.reelhouse.registry.planning;

import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.ChunkRows;
import dev.reelhouse.rrd.index.ChunkSelector;
import dev.reelhouse.rrd.index.Contents;
import dev.reelhouse.rrd.index.Window;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.function.BiPredicate;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * What a request asks for, whichever call it came by.
 *
 * @param parts what is wanted of a segment, given its id; the answer is their union
 * @param keep a last check on each chosen chunk, or null for none
 */
public record ChunkQuery(
    List<Layer> layers,
    Function<String, List<Part>> parts,
    @Nullable BiPredicate<ChunkIndex, Integer> keep) {

  public record Part(Contents contents, Window window) {}

  /** Visits each layer that has chosen chunks, until the visitor returns false. */
  public void run(Packs packs, BiPredicate<Layer, ChunkRows> visitor) {
    packs.forEach(
        layers,
        Layer::span,
        (layer, index) -> {
          ChunkSelector selector = new ChunkSelector(index);
          for (Part part : parts.apply(layer.segmentId())) {
            selector.add(part.contents, part.window);
          }
          BitSet chosen = selector.chosen();
          int[] chunks = new int[chosen.cardinality()];
          int count = 0;
          for (int chunk = chosen.nextSetBit(0); chunk >= 0; chunk = chosen.nextSetBit(chunk + 1)) {
            if (keep == null || keep.test(index, chunk)) {
              chunks[count++] = chunk;
            }
          }
          return count == 0
              || visitor.test(layer, new ChunkRows(index, Arrays.copyOf(chunks, count)));
        });
  }

  static long[] ascending(List<Long> times) {
    long[] sorted = com.google.common.primitives.Longs.toArray(times);
    Arrays.sort(sorted);
    return sorted;
  }
}
