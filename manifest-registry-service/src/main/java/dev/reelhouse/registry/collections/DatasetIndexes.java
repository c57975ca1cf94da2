package dev.reelhouse.registry.collections;

import dev.reelhouse.collections.IndexSnapshot;
import dev.reelhouse.collections.Row;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.tasks.Lease;
import java.util.function.UnaryOperator;

/** Lets an index on a dataset be read as a collection. */
public interface DatasetIndexes {
  /** The metadata key under which an index says that it left values out. */
  String WARNING_KEY = "reelhouse:warning";

  /**
   * A collection at one moment. Close it after use.
   *
   * @param translate rewrites a filter into one that the snapshot can test
   * @param describe completes the metadata of a row
   * @param warning empty unless values are left out
   */
  record View(
      IndexSnapshot snapshot,
      UnaryOperator<Filter> translate,
      UnaryOperator<Row> describe,
      String warning)
      implements AutoCloseable {
    @Override
    public void close() {
      snapshot.close();
    }
  }

  View open(StoredCollection index);

  /** Empty unless the index's current version leaves values out. */
  String warning(StoredCollection index);

  /** The heap that {@link #buildGraphs} needs. */
  long buildHeapBytes(StoredCollection index);

  /** Gives a graph to the vectors that await one, while searches go on. */
  void buildGraphs(StoredCollection index, long heapBytes, Lease lease);
}
