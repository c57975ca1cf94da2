package dev.reelhouse.registry.search;

import com.google.common.primitives.Longs;
import dev.reelhouse.registry.collections.CollectionStore;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.tasks.Tasks;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/**
 * Takes erased segments out of the files of search indexes. Lucene only marks a removed row, and
 * its values and terms stay until its segment is merged.
 */
@Component
public final class IndexPurge {
  private final JdbcClient jdbc;
  private final CollectionStore collections;
  private final IndexTasks indexTasks;
  private final Tasks tasks;
  private final Heads heads;

  IndexPurge(
      JdbcClient jdbc,
      CollectionStore collections,
      IndexTasks indexTasks,
      Tasks tasks,
      Heads heads) {
    this.jdbc = jdbc;
    this.collections = collections;
    this.indexTasks = indexTasks;
    this.tasks = tasks;
    this.heads = heads;
  }

  public int count(Set<Long> storageIds) {
    return storageIds.stream().mapToInt(id -> collections.indexesOf(id).size()).sum();
  }

  /** Has the indexes compare their layers with the datasets', though no revision was made. */
  public void markOutdated(Set<Long> storageIds) {
    jdbc.sql("UPDATE registry.collections SET log_position = ? WHERE dataset_id = ANY (?)")
        .params(SearchIndexes.NO_REVISION, Longs.toArray(storageIds))
        .update();
  }

  /**
   * Merges each index of a dataset, and drops its earlier versions. A fork that never had the
   * segments needs it too, as it shares its parent's files.
   */
  public void purge(long storageId, Collection<String> segmentIds) {
    if (collections.indexesOf(storageId).isEmpty()) {
      return;
    }
    if (heads.live(storageId).isEmpty()) {
      collections.indexesOf(storageId).forEach(index -> collections.delete(index.id()));
      return;
    }
    collections.indexesOf(storageId).forEach(index -> unlist(index, segmentIds));
    tasks.await(indexTasks.optimize(DatasetRef.withoutEntry(storageId)));
    jdbc.sql(
            """
            DELETE FROM registry.collection_versions v USING registry.collections c
            WHERE c.id = v.collection_id AND c.dataset_id = ? AND v.version < c.version
            """)
        .param(storageId)
        .update();
  }

  /** An index may be limited to a list of segments. An empty list would mean all of them. */
  private void unlist(StoredCollection index, Collection<String> segmentIds) {
    IndexSpec spec = IndexSpec.of(index);
    List<String> listed = new ArrayList<>(spec.definition().getSegmentIdsList());
    if (!listed.removeAll(Set.copyOf(segmentIds))) {
      return;
    }
    if (listed.isEmpty()) {
      collections.delete(index.id());
    } else {
      jdbc.sql("UPDATE registry.collections SET definition = ? WHERE id = ?")
          .params(spec.onSegments(listed).definition().toByteArray(), index.id())
          .update();
    }
  }
}
