package dev.reelhouse.registry.search;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.proto.cloud.IndexColumn;
import dev.reelhouse.proto.cloud.IndexProperties.PropsCase;
import dev.reelhouse.registry.collections.CollectionStore;
import dev.reelhouse.registry.collections.CollectionTasks;
import dev.reelhouse.registry.collections.CollectionVersions;
import dev.reelhouse.registry.collections.CollectionVersions.Version;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.registry.collections.VersionWriters;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.springframework.stereotype.Component;

/** Finds the indexes on datasets, and keeps them up to date. */
@Component
public final class SearchIndexes {
  /** The revision of an index that has yet to be compared with its dataset. */
  static final long NO_REVISION = -1;

  private final CollectionStore collections;
  private final CollectionVersions versions;
  private final VersionWriters writers;
  private final CollectionTasks tasks;
  private final IndexBuilder builder;
  private final Snapshots snapshots;

  SearchIndexes(
      CollectionStore collections,
      CollectionVersions versions,
      VersionWriters writers,
      CollectionTasks tasks,
      IndexBuilder builder,
      Snapshots snapshots) {
    this.collections = collections;
    this.versions = versions;
    this.writers = writers;
    this.tasks = tasks;
    this.builder = builder;
    this.snapshots = snapshots;
  }

  static DatasetRef datasetOf(StoredCollection index) {
    return DatasetRef.withoutEntry(index.details().getDatasetStorageId());
  }

  /** Whether the index still holds what its source's did. */
  static boolean isNewFork(StoredCollection index) {
    return index.logPosition() == NO_REVISION;
  }

  List<StoredCollection> list(DatasetRef dataset) {
    // Fails for a deleted dataset.
    Snapshot _ = snapshots.current(dataset);
    return collections.indexesOf(dataset.storageId());
  }

  StoredCollection get(DatasetRef dataset, IndexColumn column) {
    return find(dataset, column)
        .orElseThrow(
            () ->
                ReelhouseException.notFound(
                    "Column '" + IndexSpec.nameOf(column) + "' has no index"));
  }

  Optional<StoredCollection> find(DatasetRef dataset, IndexColumn column) {
    String name = IndexSpec.nameOf(column);
    return collections.indexesOf(dataset.storageId()).stream()
        .filter(index -> index.details().getName().equals(name))
        .findFirst();
  }

  void delete(StoredCollection index) {
    collections.delete(index.id());
  }

  /** Brings an index to its dataset's newest revision. It reads only the layers that are new. */
  @CanIgnoreReturnValue
  StoredCollection follow(StoredCollection index) {
    return writers.update(index.id(), this::followFrom);
  }

  private StoredCollection followFrom(StoredCollection base) {
    Snapshot dataset = snapshots.current(datasetOf(base));
    if (base.logPosition() >= dataset.revision()) {
      return base;
    }
    IndexSpec spec = IndexSpec.of(base);
    Version current = versions.current(base);
    if (IndexBuilder.holds(spec, current, dataset)) {
      return versions.keep(base, dataset.revision());
    }
    try (Reservation memory = writers.reserve(0)) {
      BuildContext context = BuildContext.unattended(memory.bytes());
      // BM25 counts removed rows until a merge, so a fork's scores would tell of its source's rows.
      Version next =
          isNewFork(base) && spec.kind() == PropsCase.INVERTED
              ? builder.optimize(spec, current, dataset, context)
              : builder.follow(spec, current, dataset, context);
      StoredCollection followed = versions.commit(base, dataset.revision(), next);
      tasks.submitDue(followed);
      return followed;
    }
  }

  void followOrDrop(StoredCollection index) {
    if (isDeleted(datasetOf(index))) {
      delete(index);
    } else {
      follow(index);
    }
  }

  private boolean isDeleted(DatasetRef dataset) {
    try {
      Snapshot _ = snapshots.current(dataset);
      return false;
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.NOT_FOUND) {
        throw e;
      }
      return true;
    }
  }

  /**
   * Gives a new fork the indexes of its source. They share their files, and soon follow the fork.
   * The fork's row must exist. This joins the caller's transaction.
   */
  public void fork(long sourceStorageId, long targetStorageId) {
    for (StoredCollection index : collections.indexesOf(sourceStorageId)) {
      versions.fork(
          index.id(),
          details ->
              details
                  .setId(UUID.randomUUID().toString())
                  .setDatasetStorageId(targetStorageId)
                  .setLogPosition(NO_REVISION));
    }
  }
}
