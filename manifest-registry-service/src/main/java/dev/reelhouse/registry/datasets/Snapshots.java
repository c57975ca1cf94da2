package dev.reelhouse.registry.datasets;

import static dev.reelhouse.registry.datasets.SnapshotLoader.FEW_LAYERS;
import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.datasets.SnapshotCache.Held;
import dev.reelhouse.rrd.schema.MergedColumns;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.NavigableMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/**
 * The one way to read a dataset. A warm read costs one SQL query, for the head. A revision that is
 * not held is made once, however many ask for it.
 */
@Component
public final class Snapshots {
  /** Leaves the cores to the query that is under way. */
  private static final Executor SOON =
      CompletableFuture.delayedExecutor(2, TimeUnit.SECONDS, Workers.pool());

  private record PartialView(
      Head head, MergedColumns columns, NavigableMap<String, Segment> segments)
      implements SegmentView {}

  private record Epoch(long storageId, long epoch) {}

  private final Heads heads;
  private final LayerRows layers;
  private final LiveParts liveParts;
  private final SchemaRows schemas;
  private final SnapshotCache cache;
  private final SnapshotLoader loader;
  private final MemoryBudget budget;

  /** Two sets of locks, so that no replay of milliseconds waits for a load of seconds. */
  private final DatasetLocks replays = new DatasetLocks();

  private final DatasetLocks loads = new DatasetLocks();

  private final Cache<Epoch, Boolean> recentlyPreloaded =
      Caffeine.newBuilder().expireAfterWrite(Duration.ofSeconds(15)).build();

  Snapshots(
      Heads heads,
      LayerRows layers,
      LiveParts liveParts,
      SchemaRows schemas,
      SnapshotCache cache,
      SnapshotLoader loader,
      MemoryBudget budget) {
    this.heads = heads;
    this.layers = layers;
    this.liveParts = liveParts;
    this.schemas = schemas;
    this.cache = cache;
    this.loader = loader;
    this.budget = budget;
  }

  public Snapshot current(DatasetRef dataset) {
    return read(dataset, null, head -> whole(dataset.storageId(), head));
  }

  /** The current revision with what live streams have sent since. It is only for reading. */
  public Snapshot newest(DatasetRef dataset) {
    return read(dataset, null, head -> withLiveParts(dataset.storageId(), head));
  }

  /** What {@link #newest} gave when its head had this revision and live version. */
  public Snapshot at(DatasetRef dataset, long revision, long liveVersion) {
    Snapshot snapshot = liveParts.overlay(at(dataset, revision), liveVersion);
    if (snapshot == null) {
      throw ReelhouseException.notFound(
          "The live data that this read began with has been compacted: query again");
    }
    return snapshot.at(snapshot.head().withLiveVersion(liveVersion));
  }

  private @Nullable Snapshot withLiveParts(long storageId, Head head) {
    Snapshot snapshot = whole(storageId, head);
    return snapshot == null || head.liveVersion() == 0
        ? snapshot
        : liveParts.overlay(snapshot, head.liveVersion());
  }

  /** The dataset as it was at a revision that is still kept. */
  public Snapshot at(DatasetRef dataset, long revision) {
    return read(dataset, revision, head -> whole(dataset.storageId(), head));
  }

  /**
   * The columns and some segments of a revision, or of {@link #newest} if that is null. It does not
   * wait for a large dataset to load: it reads those segments alone, and the rest loads behind it.
   */
  public SegmentView view(
      DatasetRef dataset, @Nullable Long revision, Collection<String> segmentIds) {
    return read(
        dataset,
        revision,
        head ->
            head.liveVersion() == 0
                ? view(dataset.storageId(), head, segmentIds)
                : withLiveParts(dataset.storageId(), head));
  }

  /** For a commit, which holds the dataset's row lock, and so must wait for no other reader. */
  Snapshot atLocked(long storageId, Head head) {
    Snapshot held = find(storageId, head);
    if (held != null) {
      return held;
    }
    Held near = loader.near(storageId, head);
    // The row lock keeps upkeep from dropping revisions.
    return requireNonNull(
        near == null ? loader.load(storageId, head) : loader.replay(storageId, near, head));
  }

  /** Holds the result of a commit, which added and removed layers of {@code churnBytes}. */
  void committed(long storageId, Snapshot snapshot, long churnBytes) {
    Held before = cache.nearest(storageId, snapshot.revision());
    cache.put(storageId, new Held(snapshot, before == null ? 0 : before.churnBytes() + churnBytes));
  }

  /** Tries again for as long as {@code attempt} says, by null, that upkeep got in its way. */
  private <T> T read(
      DatasetRef dataset, @Nullable Long revision, Function<Head, @Nullable T> attempt) {
    while (true) {
      Head head = heads.read(dataset.storageId());
      T result = attempt.apply(revision == null ? head : head.asOf(revision));
      if (result != null) {
        return result;
      }
    }
  }

  private @Nullable Snapshot find(long storageId, Head head) {
    return head.revision() == 0 ? Snapshot.EMPTY.at(head) : cache.find(storageId, head);
  }

  /** The snapshot if it is held, or a few layers away from one that is. */
  private @Nullable Snapshot cheap(long storageId, Head head) {
    Snapshot held = find(storageId, head);
    if (held != null) {
      return held;
    }
    Held near = loader.near(storageId, head);
    if (near == null) {
      return null;
    }
    try (DatasetLocks.Locked _ = replays.lock(storageId)) {
      held = find(storageId, head);
      return held == null ? loader.replay(storageId, near, head) : held;
    }
  }

  private @Nullable Snapshot whole(long storageId, Head head) {
    Snapshot snapshot = cheap(storageId, head);
    if (snapshot != null) {
      return snapshot;
    }
    try (DatasetLocks.Locked _ = loads.lock(storageId)) {
      // Whoever held the lock may have loaded this revision, or one near it.
      snapshot = cheap(storageId, head);
      return snapshot == null ? loader.load(storageId, head) : snapshot;
    }
  }

  private @Nullable SegmentView view(long storageId, Head head, Collection<String> segmentIds) {
    Snapshot snapshot = cheap(storageId, head);
    if (snapshot != null) {
      return snapshot;
    }
    if (segmentIds.size() > FEW_LAYERS) {
      return whole(storageId, head);
    }
    Snapshot.Summary summary =
        cache.summary(
            storageId, head.revision(), () -> schemas.summary(storageId, head.revision()));
    if (summary.layerCount() <= FEW_LAYERS) {
      return whole(storageId, head);
    }
    preload(storageId, head, summary);
    List<Layer> named = layers.inSegments(storageId, head.revision(), segmentIds);
    if (heads.read(storageId).oldestRevision() > head.revision()) {
      return null;
    }
    return new PartialView(
        head, summary.columns(), Snapshot.EMPTY.changed(List.of(), named).segments());
  }

  /** Loads the snapshot in the background, if the caches have room for it. */
  private void preload(long storageId, Head head, Snapshot.Summary summary) {
    long bytes = (long) summary.layerCount() * Layer.TYPICAL_HEAP_BYTES;
    if (bytes <= budget.cacheLimitBytes() / 2
        && recentlyPreloaded.asMap().putIfAbsent(new Epoch(storageId, head.epoch()), true)
            == null) {
      // If this fails, so does the first call that needs the whole dataset, with the cause.
      var _ = CompletableFuture.runAsync(() -> whole(storageId, head), SOON);
    }
  }
}
