package dev.reelhouse.registry.planning;

import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.rrd.index.ChunkRows;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiPredicate;

/**
 * Passes on each segment's static chunks, of all its layers, before its temporal ones.
 *
 * <p>The SDK's reader fetches a large segment in the order of the plan, about 100 MB at a time. It
 * gives out rows as soon as their temporal chunks are in, and does not wait for static ones.
 */
final class StaticChunksFirst {
  private record Held(Layer layer, ChunkRows temporal) {}

  private final BiPredicate<Layer, ChunkRows> sink;
  private final List<Held> held = new ArrayList<>();
  private boolean wanted = true;

  /** The sink returns false to stop. */
  StaticChunksFirst(BiPredicate<Layer, ChunkRows> sink) {
    this.sink = sink;
  }

  /** The layers of a segment must come one after another. */
  boolean add(Layer layer, ChunkRows chosen) {
    if (!held.isEmpty() && !held.getFirst().layer().segmentId().equals(layer.segmentId())) {
      finishSegment();
    }
    int[] statics = new int[chosen.chunks().length];
    int[] temporal = new int[statics.length];
    int staticCount = 0;
    int temporalCount = 0;
    for (int chunk : chosen.chunks()) {
      if (chosen.index().isStatic(chunk)) {
        statics[staticCount++] = chunk;
      } else {
        temporal[temporalCount++] = chunk;
      }
    }
    send(layer, new ChunkRows(chosen.index(), Arrays.copyOf(statics, staticCount)));
    held.add(
        new Held(layer, new ChunkRows(chosen.index(), Arrays.copyOf(temporal, temporalCount))));
    return wanted;
  }

  void finishSegment() {
    held.forEach(each -> send(each.layer(), each.temporal()));
    held.clear();
  }

  private void send(Layer layer, ChunkRows chunks) {
    wanted = wanted && (chunks.chunks().length == 0 || sink.test(layer, chunks));
  }
}
