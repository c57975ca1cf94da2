package dev.reelhouse.registry.upkeep;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.base.Suppliers;
import com.google.protobuf.Int64Value;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.datasets.LayerSpans;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.packs.PackDamaged;
import dev.reelhouse.registry.packs.PackSpan;
import dev.reelhouse.registry.packs.PackWriter;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.IndexedStore;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/**
 * Replaces a damaged pack. Spans whose checksums hold are copied, and the others are indexed again
 * from their recordings. A layer whose recording is gone too stays behind, and fails the task.
 */
@Component
final class PackRepair implements TaskHandler {
  private static final Logger LOG = LoggerFactory.getLogger(PackRepair.class);
  private static final String KIND = "rebuild-pack";
  private static final int MAX_PROBLEMS_SHOWN = 20;
  private static final int PARALLEL_READS = 8;

  private final LayerSpans spans;
  private final LayerRows layers;
  private final ManagedObjects objects;
  private final ObjectStore store;
  private final Packs packs;
  private final SpanMoves moves;
  private final Tasks tasks;

  /** Every read of a damaged pack reports it, and one task a minute is enough for them all. */
  private final Cache<Long, Boolean> reported =
      Caffeine.newBuilder().expireAfterWrite(Duration.ofMinutes(1)).build();

  PackRepair(
      LayerSpans spans,
      LayerRows layers,
      ManagedObjects objects,
      ObjectStore store,
      Packs packs,
      SpanMoves moves,
      Tasks tasks) {
    this.spans = spans;
    this.layers = layers;
    this.objects = objects;
    this.store = store;
    this.packs = packs;
    this.moves = moves;
    this.tasks = tasks;
  }

  /** It submits on another thread, since the reader may be in a transaction that now fails. */
  @EventListener
  void onDamage(PackDamaged event) {
    if (reported.asMap().putIfAbsent(event.packId(), true) == null) {
      Workers.pool().execute(() -> submit(event.packId()));
    }
  }

  /** Starts a repair if the object is a pack in use. It is listed under one of its datasets. */
  void submit(long objectId) {
    var payload = Int64Value.of(objectId).toByteString();
    String path = PackSpan.pack(objectId).path();
    spans
        .userOf(objectId)
        .ifPresent(dataset -> tasks.submit(dataset, Task.pending(KIND, path, payload).key(path)));
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return ConcurrencyClass.INGEST;
  }

  @Override
  public void run(Lease lease) {
    long packId = lease.payload(Int64Value.parser()).getValue();
    if (isIntact(packId)) {
      return;
    }
    List<Layer> held = layers.withIds(spans.inPacks(List.of(packId)).keySet());
    Map<Long, PackSpan> moved = new ConcurrentHashMap<>();
    List<ReelhouseException> problems = Collections.synchronizedList(new ArrayList<>());
    try (PackWriter writer = packs.newWriter()) {
      // The layers of one file share one reading of it.
      Workers.forEach(
          List.copyOf(held.stream().collect(Collectors.groupingBy(PackRepair::fileOf)).values()),
          PARALLEL_READS,
          sameFile -> {
            lease.progress(moved.size(), held.size());
            problems.addAll(rewrite(sameFile, writer, moved));
          });
      writer.finish();
    }
    if (!moved.isEmpty()) {
      moves.commit(lease.storageId(), List.of(packId), moved);
      LOG.warn("Rebuilt {} indexes of the damaged {}", moved.size(), PackSpan.pack(packId).path());
    }
    for (ReelhouseException problem : problems) {
      if (problem.code() == ErrorCode.STORAGE_FAILURE || problem.code() == ErrorCode.BUSY) {
        // The file may well be intact, so the task is tried again for the layers that are left.
        throw problem;
      }
    }
    if (!problems.isEmpty()) {
      throw ReelhouseException.damaged(
          "%d indexes of a damaged pack cannot be rebuilt. Restore or unregister their files:%n%s"
              .formatted(
                  problems.size(),
                  problems.stream()
                      .limit(MAX_PROBLEMS_SHOWN)
                      .map(Throwable::getMessage)
                      .collect(Collectors.joining("\n"))));
    }
  }

  /** True if only a replica's cached copy was damaged. */
  private boolean isIntact(long packId) {
    try {
      return objects.verify(PackSpan.pack(packId));
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.DAMAGED_DATA) {
        return false;
      }
      throw e;
    }
  }

  private static String fileOf(Layer layer) {
    return layer.file().etag() + " " + layer.file().url();
  }

  /** Returns why some layers could not be rewritten. */
  private List<ReelhouseException> rewrite(
      List<Layer> sameFile, PackWriter writer, Map<Long, PackSpan> moved) {
    Supplier<List<IndexedStore>> stores =
        Suppliers.memoize(() -> new LayerFile(sameFile.getFirst().file()).indexAgain(store));
    List<ReelhouseException> problems = new ArrayList<>();
    for (Layer layer : sameFile) {
      Optional<PackSpan> copy = packs.copyIfIntact(layer.span(), writer);
      if (copy.isPresent()) {
        moved.put(layer.id(), copy.get());
        continue;
      }
      IndexedStore found;
      try {
        found = findStore(layer, stores.get());
      } catch (ReelhouseException e) {
        problems.add(new ReelhouseException(e.code(), layer.describe() + ": " + e.getMessage(), e));
        continue;
      }
      byte[] properties =
          layer.span().propertyBytes() == 0 ? new byte[0] : found.properties().messages();
      moved.put(layer.id(), writer.add(found.index(), properties));
    }
    return problems;
  }

  /** The store that agrees with all that the database knows of the layer. */
  private static IndexedStore findStore(Layer layer, List<IndexedStore> stores) {
    for (IndexedStore found : stores) {
      ChunkIndex index = found.index();
      long bytes =
          IntStream.range(0, index.chunkCount()).mapToLong(c -> index.frame(c).length()).sum();
      if (index.chunkCount() == layer.chunks()
          && bytes == layer.chunkBytes()
          && (!layer.file().isShared()
              || found.id().getRecordingId().equals(layer.file().sharedAs()))) {
        return found;
      }
    }
    throw ReelhouseException.damaged(
        "The file no longer has the chunks that were registered: " + layer.file().url());
  }
}
