package dev.reelhouse.registry.datasets;

import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.registry.datasets.SnapshotCache.Held;
import dev.reelhouse.registry.packs.PackSpan;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/**
 * Makes the snapshot of a revision from what this replica holds, and reads only the layers that it
 * lacks. Each method caches its result. It gives null if upkeep dropped revisions meanwhile, as the
 * rows that it read may then be incomplete.
 */
@Component
final class SnapshotLoader {
  /** Reading this many layers takes milliseconds. */
  static final int FEW_LAYERS = 2000;

  /** What comparing a layer takes on the heap, with its entry in a new snapshot. */
  private static final int COMPARED_LAYER_BYTES = 400;

  private final Heads heads;
  private final LayerRows layers;
  private final LayerSpans spans;
  private final RevisionRows revisions;
  private final ForkRows forks;
  private final SnapshotCache cache;
  private final MemoryAccount memory;
  private final Counter layersRead;

  SnapshotLoader(
      Heads heads,
      LayerRows layers,
      LayerSpans spans,
      RevisionRows revisions,
      ForkRows forks,
      SnapshotCache cache,
      MemoryBudget budget,
      MeterRegistry meters) {
    this.heads = heads;
    this.layers = layers;
    this.spans = spans;
    this.revisions = revisions;
    this.forks = forks;
    this.cache = cache;
    memory = budget.account("loading datasets");
    layersRead = meters.counter("reelhouse.snapshot.layers.read");
  }

  /** A held snapshot that only a few layers separate from this revision, if there is one. */
  @Nullable Held near(long storageId, Head head) {
    Held held = cache.nearest(storageId, head.revision());
    if (held == null) {
      return null;
    }
    long revision = held.snapshot().revision();
    return held.snapshot().head().epoch() >= head.epoch()
            && revision >= head.oldestRevision()
            && revisions.layersChangedBetween(storageId, revision, head.revision()) <= FEW_LAYERS
        ? held
        : null;
  }

  /** Applies the commits between a {@link #near} snapshot and the revision, or undoes them. */
  @Nullable Snapshot replay(long storageId, Held near, Head head) {
    Snapshot base = near.snapshot();
    boolean forward = base.revision() < head.revision();
    long earlier = Math.min(base.revision(), head.revision());
    long later = Math.max(base.revision(), head.revision());
    List<Layer> came = layers.added(storageId, earlier, later);
    List<Layer> went = layers.lost(storageId, earlier, later);
    layersRead.increment(came.size() + went.size());
    long churn = Layer.totalHeapBytes(came) + Layer.totalHeapBytes(went);
    return publish(
        storageId,
        head,
        near.churnBytes() + (forward ? churn : -churn),
        () -> forward ? base.changed(went, came) : base.changed(came, went));
  }

  /** Starts from any snapshot of the dataset, else from one that it shares a fork with. */
  @Nullable Snapshot load(long storageId, Head head) {
    Held own = cache.nearest(storageId, head.revision());
    Held base = own == null ? relative(storageId) : own;
    int count = layers.count(storageId, head.revision());
    if (base != null) {
      try (Reservation reservation = memory.reserve((long) count * COMPARED_LAYER_BYTES)) {
        return reconcile(storageId, base, head, reservation);
      }
    }
    try (Reservation reservation = memory.reserve((long) count * Layer.TYPICAL_HEAP_BYTES)) {
      List<Layer> all =
          layers.held(
              storageId,
              head.revision(),
              bytes -> reservation.resize(Math.max(bytes, reservation.bytes())));
      layersRead.increment(all.size());
      return publish(storageId, head, 0, () -> Snapshot.EMPTY.changed(List.of(), all));
    }
  }

  private @Nullable Held relative(long storageId) {
    return forks.relatives(storageId).stream()
        .map(relative -> cache.nearest(relative, Long.MAX_VALUE))
        .filter(Objects::nonNull)
        .findFirst()
        .orElse(null);
  }

  /** Compares the ids and pack spans of the revision's layers with those of any other snapshot. */
  private @Nullable Snapshot reconcile(
      long storageId, Held held, Head head, Reservation reservation) {
    Snapshot base = held.snapshot();
    Map<Long, PackSpan> missing = spans.ofRevision(storageId, head.revision());
    List<Layer> kept = new ArrayList<>();
    List<Layer> removed = new ArrayList<>();
    List<Layer> added = new ArrayList<>();
    for (Layer layer : Snapshot.layersOf(base.segments().values())) {
      PackSpan span = missing.remove(layer.id());
      if (layer.span().equals(span)) {
        kept.add(layer);
      } else {
        removed.add(layer);
        if (span != null) {
          added.add(layer.movedTo(span));
        }
      }
    }
    long compared = reservation.bytes();
    reservation.resize(compared + (long) missing.size() * Layer.TYPICAL_HEAP_BYTES);
    added.addAll(
        layers.withIds(
            missing.keySet(),
            bytes -> reservation.resize(Math.max(compared + bytes, reservation.bytes()))));
    layersRead.increment(missing.size());
    long churn = Layer.totalHeapBytes(removed) + Layer.totalHeapBytes(added);
    return publish(
        storageId,
        head,
        held.churnBytes() + (base.revision() < head.revision() ? churn : -churn),
        () -> {
          if (removed.size() <= kept.size()) {
            return base.changed(removed, added);
          }
          kept.addAll(added);
          return Snapshot.EMPTY.changed(List.of(), kept);
        });
  }

  private @Nullable Snapshot publish(
      long storageId, Head head, long churnBytes, Supplier<Snapshot> build) {
    if (heads.read(storageId).oldestRevision() != head.oldestRevision()) {
      return null;
    }
    Snapshot snapshot = build.get().at(head);
    cache.put(storageId, new Held(snapshot, churnBytes));
    return snapshot;
  }
}
