package dev.reelhouse.registry.checksums;

import com.github.benmanes.caffeine.cache.Cache;
import com.google.common.base.Suppliers;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.derived.DerivedData;
import dev.reelhouse.registry.derived.LayerOpener;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.rrd.ChunkChecksums;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.storage.ObjectStore;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/** Opens layers with the checksums that frozen forks have taken of them. */
@Component
final class CheckedLayers implements LayerOpener {
  private static final int ENTRY_BYTES = 100;

  private final ContentChecksums checksums;
  private final DerivedData derived;
  private final Packs packs;
  private final ObjectStore store;
  private final Cache<Long, ChunkChecksums> loaded;

  CheckedLayers(
      ContentChecksums checksums,
      DerivedData derived,
      Packs packs,
      ObjectStore store,
      MemoryBudget budget) {
    this.checksums = checksums;
    this.derived = derived;
    this.packs = packs;
    this.store = store;
    loaded = budget.cache("chunk_checksums", (_, sums) -> (long) ENTRY_BYTES + sums.bytes().length);
  }

  @Override
  public Function<Layer, StoredLayer> among(List<Layer> layers) {
    Supplier<Set<Long>> taken = Suppliers.memoize(() -> checksums.taken(layers));
    return layer -> {
      // Such a file carries a checksum in each chunk.
      if (layer.file().checksummed()) {
        return open(layer, null);
      }
      ChunkChecksums sums = loaded.getIfPresent(layer.id());
      if (sums == null && taken.get().contains(layer.id())) {
        sums = load(layer);
        loaded.put(layer.id(), sums);
      }
      return open(layer, sums);
    };
  }

  @Override
  public StoredLayer unchecked(Layer layer) {
    return open(layer, null);
  }

  private StoredLayer open(Layer layer, @Nullable ChunkChecksums sums) {
    return new StoredLayer(
        layer.id(), packs.index(layer.span()), new LayerFile(layer.file(), sums), store);
  }

  /** Lost checksums are taken here and not by a task, as the caller may hold that task's slot. */
  private ChunkChecksums load(Layer layer) {
    List<ChunkChecksums> stored = new ArrayList<>();
    derived.forEachExisting(
        checksums,
        List.of(layer),
        (_, bytes) -> {
          byte[] entries = new byte[bytes.remaining()];
          bytes.get(entries);
          stored.add(new ChunkChecksums(entries));
        });
    return stored.isEmpty() ? checksums.take(layer) : stored.getFirst();
  }
}
