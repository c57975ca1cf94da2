package dev.reelhouse.registry.search;

import dev.reelhouse.registry.collections.CollectionTasks;
import dev.reelhouse.registry.collections.CollectionVersions;
import dev.reelhouse.registry.collections.CollectionVersions.Version;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.registry.collections.VersionWriters;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.tasks.Lease;
import org.springframework.stereotype.Component;

/**
 * Builds an index's graphs, merges it, or builds it anew. That can take minutes, so it works beside
 * the searches, then reads the layers that came meanwhile, and takes the index's lock only to
 * commit.
 */
@Component
final class IndexRewriter {
  private final CollectionVersions versions;
  private final VersionWriters writers;
  private final CollectionTasks tasks;
  private final IndexBuilder builder;
  private final IndexParts parts;
  private final Snapshots snapshots;

  IndexRewriter(
      CollectionVersions versions,
      VersionWriters writers,
      CollectionTasks tasks,
      IndexBuilder builder,
      IndexParts parts,
      Snapshots snapshots) {
    this.versions = versions;
    this.writers = writers;
    this.tasks = tasks;
    this.builder = builder;
    this.parts = parts;
    this.snapshots = snapshots;
  }

  long heapBytes(StoredCollection index) {
    long rows = IndexBuilder.contents(versions.retrying(index, versions::current)).getRows();
    return tasks.buildHeapBytes(rows, IndexSpec.of(index).settings());
  }

  void buildGraphs(StoredCollection index, long heapBytes, Lease lease) {
    builder
        .withGraphs(IndexSpec.of(index), versions.current(index), BuildContext.of(heapBytes, lease))
        .ifPresentOrElse(
            built -> replaceNewest(index, built, heapBytes, lease),
            () -> versions.clearAwaitingGraph(index));
  }

  /** Merges the index into few segments, and tries layers with problems again. */
  void optimize(StoredCollection index, long heapBytes, Lease lease) {
    optimize(index, versions.current(index), heapBytes, lease);
  }

  /** Builds the index anew from the recordings. It reads none of the old files. */
  void rebuild(StoredCollection index, long heapBytes, Lease lease) {
    Snapshot dataset = snapshots.current(SearchIndexes.datasetOf(index));
    parts
        .forkOrJoin(IndexSpec.of(index), dataset, heapBytes, lease)
        .ifPresent(start -> optimize(index, start, heapBytes, lease));
  }

  private void optimize(StoredCollection index, Version start, long heapBytes, Lease lease) {
    Snapshot dataset = snapshots.current(SearchIndexes.datasetOf(index));
    Version built =
        builder.optimize(IndexSpec.of(index), start, dataset, BuildContext.of(heapBytes, lease));
    replaceNewest(index, built, heapBytes, lease);
  }

  private void replaceNewest(StoredCollection index, Version built, long heapBytes, Lease lease) {
    IndexSpec spec = IndexSpec.of(index);
    DatasetRef dataset = SearchIndexes.datasetOf(index);
    BuildContext context = BuildContext.of(heapBytes, lease);
    Version nearlyCurrent = builder.follow(spec, built, snapshots.current(dataset), context);
    tasks.submitDue(
        writers.update(
            index.id(),
            _ -> {
              Snapshot newest = snapshots.current(dataset);
              return versions.replace(
                  index.id(),
                  newest.revision(),
                  builder.follow(spec, nearlyCurrent, newest, context),
                  lease);
            }));
  }
}
