package dev.reelhouse.registry.collections;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.google.protobuf.ByteString;
import dev.reelhouse.collections.Workspace;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.registry.collections.CollectionVersions.Version;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.service.Rpcs;
import java.util.Map;
import java.util.function.Predicate;
import org.springframework.stereotype.Component;

/** Folds the tail of a collection's log into a new version. */
@Component
final class LogCompactor {
  /** With a heavier tail, a writer compacts before it may add to it. */
  private static final long MAX_TAIL_WEIGHT = 128 << 20;

  private final VersionWriters writers;
  private final CollectionVersions versions;
  private final IndexFiles files;
  private final WriteLog log;

  LogCompactor(
      VersionWriters writers, CollectionVersions versions, IndexFiles files, WriteLog log) {
    this.writers = writers;
    this.versions = versions;
    this.files = files;
    this.log = log;
  }

  void makeRoom(StoredCollection collection) {
    compactWhile(collection, current -> current.tailWeight() > MAX_TAIL_WEIGHT);
  }

  /** Makes versions as long as the newest row passes a test, and returns the row that does not. */
  @CanIgnoreReturnValue
  StoredCollection compactWhile(StoredCollection collection, Predicate<StoredCollection> needed) {
    StoredCollection current = collection;
    while (needed.test(current)) {
      Rpcs.checkNotCancelled();
      current = writers.update(collection.id(), base -> needed.test(base) ? fold(base) : base);
    }
    return current;
  }

  private StoredCollection fold(StoredCollection base) {
    Map<String, ManagedObject> stored = versions.current(base).files();
    long weight = Math.min(base.tailWeight(), writers.maxInputBytes());
    try (Reservation _ = writers.reserve(weight);
        Workspace workspace =
            files.build(base.label(), stored, base.settings(), Workspace.MIN_HEAP_BYTES)) {
      long position = log.replay(base, base.logPosition(), weight, workspace);
      Version next =
          new Version(
              files.store(workspace, stored),
              base.details().getDimension(),
              ByteString.EMPTY,
              workspace.awaitingGraph());
      return versions.commit(base, position, next);
    }
  }
}
