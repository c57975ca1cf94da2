package dev.reelhouse.registry.datasets;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.objects.ObjectsErased;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LongSummaryStatistics;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/** The snapshots that this replica holds: for each dataset, the revisions that were read last. */
@Component
final class SnapshotCache {
  private static final int REVISIONS_PER_DATASET = 16;

  /**
   * @param churnBytes the layers that came or went up to this revision, from an arbitrary start.
   *     The difference between two revisions bounds what their snapshots do not share.
   */
  record Held(Snapshot snapshot, long churnBytes) {}

  private record SummaryKey(long storageId, long revision) {}

  private final Cache<Long, Revisions> pooled;

  /**
   * A load takes seconds, so what the pool evicts or turns away stays within reach until the
   * garbage collector wants the room.
   */
  private final Cache<Long, Revisions> reachable = Caffeine.newBuilder().softValues().build();

  private final Cache<SummaryKey, Snapshot.Summary> summaries;

  SnapshotCache(MemoryBudget budget) {
    pooled = budget.cache("snapshots", (_, revisions) -> revisions.heapBytes());
    summaries = budget.cache("snapshot_summaries", (_, summary) -> summary.heapBytes());
  }

  /** The snapshot of exactly this revision, unless a pack merge has outdated it. */
  @Nullable Snapshot find(long storageId, Head head) {
    Revisions revisions = revisions(storageId);
    Held held = revisions == null ? null : revisions.get(head.revision());
    return held == null || held.snapshot.head().epoch() < head.epoch()
        ? null
        : held.snapshot.at(head);
  }

  /** The snapshot whose revision is closest to this one, of whichever epoch. */
  @Nullable Held nearest(long storageId, long revision) {
    Revisions revisions = reachable.getIfPresent(storageId);
    return revisions == null ? null : revisions.nearest(revision);
  }

  void put(long storageId, Held held) {
    Revisions revisions = reachable.get(storageId, Revisions::new);
    revisions.put(held);
    pooled.put(storageId, revisions);
  }

  /** A revision's summary, which no pack merge changes. */
  Snapshot.Summary summary(long storageId, long revision, Supplier<Snapshot.Summary> load) {
    Held held = nearest(storageId, revision);
    return held != null && held.snapshot.revision() == revision
        ? held.snapshot.summary()
        : summaries.get(new SummaryKey(storageId, revision), _ -> load.get());
  }

  /** An erasure changes old revisions, and with them their summaries. */
  @EventListener(ObjectsErased.class)
  void forgetAll() {
    reachable.invalidateAll();
    pooled.invalidateAll();
    summaries.invalidateAll();
  }

  void forget(long storageId) {
    reachable.invalidate(storageId);
    pooled.invalidate(storageId);
  }

  private @Nullable Revisions revisions(long storageId) {
    Revisions revisions = pooled.getIfPresent(storageId);
    if (revisions == null) {
      revisions = reachable.getIfPresent(storageId);
      if (revisions != null) {
        pooled.put(storageId, revisions);
      }
    }
    return revisions;
  }

  /** Snapshots of one dataset and one epoch, by revision, the least recently used first. */
  private final class Revisions {
    private final long storageId;
    private final LinkedHashMap<Long, Held> byRevision = new LinkedHashMap<>(4, 0.75f, true);
    private long epoch;
    private volatile long heapBytes;

    Revisions(long storageId) {
      this.storageId = storageId;
    }

    synchronized @Nullable Held get(long revision) {
      return byRevision.get(revision);
    }

    synchronized @Nullable Held nearest(long revision) {
      return byRevision.values().stream()
          .min(Comparator.comparingLong(held -> Math.abs(held.snapshot.revision() - revision)))
          .orElse(null);
    }

    synchronized void put(Held held) {
      Head head = held.snapshot.head();
      if (head.epoch() < epoch) {
        return;
      }
      if (head.epoch() > epoch) {
        epoch = head.epoch();
        byRevision.forEach(
            (revision, outdated) ->
                summaries.put(new SummaryKey(storageId, revision), outdated.snapshot.summary()));
        byRevision.clear();
      }
      byRevision.keySet().removeIf(revision -> revision < head.oldestRevision());
      byRevision.put(head.revision(), held);
      if (byRevision.size() > REVISIONS_PER_DATASET) {
        byRevision.pollFirstEntry();
      }
      LongSummaryStatistics sizes =
          byRevision.values().stream().mapToLong(h -> h.snapshot.layerBytes()).summaryStatistics();
      LongSummaryStatistics churn =
          byRevision.values().stream().mapToLong(Held::churnBytes).summaryStatistics();
      heapBytes =
          Math.min(sizes.getSum(), sizes.getMax() + churn.getMax() - churn.getMin())
              + held.snapshot.summary().heapBytes();
    }

    long heapBytes() {
      return heapBytes;
    }
  }
}
