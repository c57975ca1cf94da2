package dev.reelhouse.registry.collections;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.RemovalListener;
import com.github.benmanes.caffeine.cache.Scheduler;
import com.google.common.base.Stopwatch;
import dev.reelhouse.collections.IndexSettings;
import dev.reelhouse.collections.IndexSnapshot;
import dev.reelhouse.collections.Workspace;
import dev.reelhouse.common.Workers;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.registry.objects.ObjectsErased;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/** The versions that this replica has open, each with as much of the tail as reads have needed. */
@Component
public final class OpenVersions {
  private static final int MAX_OPEN = 256;
  private static final Duration VERIFY_INTERVAL = Duration.ofSeconds(1);

  private record Key(UUID id, long version) {}

  private final CollectionVersions versions;
  private final IndexFiles files;
  private final WriteLog log;
  private final MemoryAccount memory;
  private final Cache<Key, Open> open =
      Caffeine.newBuilder()
          .maximumSize(MAX_OPEN)
          .expireAfterAccess(Duration.ofMinutes(10))
          .scheduler(Scheduler.systemScheduler())
          .executor(Workers.pool())
          .removalListener(
              (RemovalListener<Key, Open>) (_, gone, _) -> requireNonNull(gone).close())
          .build();

  OpenVersions(CollectionVersions versions, IndexFiles files, WriteLog log, MemoryBudget budget) {
    this.memory = budget.account("collection tails");
    this.versions = versions;
    this.files = files;
    this.log = log;
  }

  /**
   * The collection as its row describes it, or with later writes. Call it within {@link
   * CollectionVersions#retrying}.
   */
  public IndexSnapshot snapshot(StoredCollection collection, IndexSettings settings) {
    Key key = new Key(collection.id(), collection.version());
    while (true) {
      Open version = open.get(key, _ -> new Open());
      try {
        Optional<IndexSnapshot> snapshot = version.snapshot(collection, settings);
        if (snapshot.isPresent()) {
          return snapshot.get();
        }
      } catch (RuntimeException | OutOfMemoryError e) {
        open.asMap().remove(key, version);
        throw e;
      }
    }
  }

  /** An open version has links to its files, which outlive their deletion. */
  @EventListener(ObjectsErased.class)
  void closeAll() {
    for (Key key : List.copyOf(open.asMap().keySet())) {
      if (open.asMap().remove(key) instanceof Open version) {
        version.close();
      }
    }
  }

  private final class Open {
    private @Nullable Workspace workspace;
    private Map<String, ManagedObject> stored = Map.of();
    private final Stopwatch sinceVerified = Stopwatch.createStarted();
    private long offset;
    private boolean closed;

    /** Empty if the cache has let go of this meanwhile. */
    synchronized Optional<IndexSnapshot> snapshot(
        StoredCollection collection, IndexSettings settings) {
      if (closed) {
        return Optional.empty();
      }
      if (workspace == null) {
        stored = versions.current(collection).files();
        workspace = files.serve(collection.label(), stored, settings);
        offset = collection.logPosition();
        open.asMap()
            .keySet()
            .removeIf(key -> key.id.equals(collection.id()) && key.version < collection.version());
      }
      if (sinceVerified.elapsed().compareTo(VERIFY_INTERVAL) > 0) {
        files.verify(collection.label(), stored, workspace);
        sinceVerified.reset().start();
      }
      // A replay that fails midway leaves a state that no other reader may see.
      closed = true;
      while (!collection.isIndex() && offset < collection.details().getLogEnd()) {
        try (Reservation _ =
            memory.reserve(
                Math.min(
                    2 * Math.min(collection.tailWeight(), WriteLog.READ_WEIGHT),
                    memory.limitBytes()))) {
          offset = log.replay(collection, offset, WriteLog.READ_WEIGHT, workspace);
        }
      }
      closed = false;
      return Optional.of(workspace.snapshot());
    }

    synchronized void close() {
      closed = true;
      if (workspace != null) {
        workspace.close();
        workspace = null;
      }
    }
  }
}
