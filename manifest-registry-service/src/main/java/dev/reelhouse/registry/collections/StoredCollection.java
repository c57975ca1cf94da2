package dev.reelhouse.registry.collections;

import com.google.protobuf.ByteString;
import dev.reelhouse.collections.IndexSettings;
import dev.reelhouse.collections.Metric;
import dev.reelhouse.collections.Tokenizer;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.collections.CollectionDetails;
import dev.reelhouse.proto.collections.CollectionOptions;
import java.time.Duration;
import java.util.UUID;

/**
 * A collection's row.
 *
 * @param tailWeight about the bytes of heap that replaying the tail takes
 * @param sinceLastWrite by the database's clock, when the row was read
 * @param definition what an index on a dataset is; empty for any other collection
 */
public record StoredCollection(
    UUID id,
    CollectionDetails details,
    long tailWeight,
    Duration sinceLastWrite,
    ByteString definition) {
  public long version() {
    return details.getVersion();
  }

  public long logPosition() {
    return details.getLogPosition();
  }

  /** The records that are written and not yet compacted. */
  long tailRecords() {
    return details.getLogEnd() - logPosition();
  }

  /** What messages call it, after "the". */
  public String label() {
    return (isIndex() ? "search index on '%s'" : "collection '%s'").formatted(details.getName());
  }

  public boolean isIndex() {
    return details.hasDatasetStorageId();
  }

  public IndexSettings settings() {
    return settings(details.getOptions());
  }

  public static IndexSettings settings(CollectionOptions options) {
    Metric metric =
        switch (options.getSpace()) {
          case L2 -> Metric.L2;
          case COSINE -> Metric.COSINE;
          case IP -> Metric.DOT;
          case HAMMING -> Metric.HAMMING;
          case UNRECOGNIZED -> throw ReelhouseException.invalid("The space is not a known one");
        };
    return new IndexSettings(
        metric,
        options.getMaxNeighbors(),
        options.getEfConstruction(),
        Tokenizer.SUBSTRINGS,
        false);
  }

  /** Throws unless a vector of this length suits the collection. */
  public void checkDimension(int length) {
    if (details.getDimension() != 0 && length != details.getDimension()) {
      throw ReelhouseException.invalid(
          "The collection expects vectors with a dimension of %d, got %d"
              .formatted(details.getDimension(), length));
    }
  }

  StoredCollection writable() {
    if (isIndex()) {
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION, "The collection is an index on a dataset, and read-only");
    }
    return this;
  }
}
