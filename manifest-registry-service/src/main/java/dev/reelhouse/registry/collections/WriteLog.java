package dev.reelhouse.registry.collections;

import com.google.common.collect.Lists;
import dev.reelhouse.collections.Change;
import dev.reelhouse.collections.Workspace;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.chroma.CollectionInfo;
import dev.reelhouse.proto.chroma.OperationRecord;
import dev.reelhouse.proto.chroma.PushLogsRequest;
import dev.reelhouse.proto.collections.CollectionDetails;
import dev.reelhouse.proto.collections.CollectionOptions;
import dev.reelhouse.service.Protos;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** The logs of collections. An entry is a run of records, and versions end between entries. */
@Component
final class WriteLog {
  /** About the most that is read from the database at once. */
  static final long READ_WEIGHT = 8 << 20;

  private static final int RECORDS_PER_ENTRY = 1_000;
  private static final int RECORD_OVERHEAD_BYTES = 400;

  record Entry(long firstOffset, long weight, List<OperationRecord> records) {}

  /** A collection with offsets that await compaction. */
  record Backlog(CollectionInfo first, long records) {}

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final CollectionStore collections;

  WriteLog(JdbcClient jdbc, TransactionTemplate transactions, CollectionStore collections) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.collections = collections;
  }

  /** Returns the new row. Offsets are given under its lock, so that they commit in order. */
  StoredCollection append(UUID id, List<OperationRecord> records) {
    return transactions.execute(
        _ -> {
          StoredCollection collection = collections.lock(id);
          int dimension = dimension(collection, records);
          long offset = collection.details().getLogEnd();
          long added = 0;
          for (List<OperationRecord> run : Lists.partition(records, RECORDS_PER_ENTRY)) {
            byte[] bytes = PushLogsRequest.newBuilder().addAllRecords(run).build().toByteArray();
            // Replaying a record that has no vector reads the stored one.
            long weight =
                bytes.length
                    + (long) RECORD_OVERHEAD_BYTES * run.size()
                    + run.stream().filter(record -> !record.hasVector()).count()
                        * dimension
                        * Float.BYTES;
            jdbc.sql(
                    """
                    INSERT INTO registry.collection_log (collection_id, first_offset, last_offset, weight, records)
                    VALUES (?, ?, ?, ?, ?)
                    """)
                .params(id, offset + 1, offset + run.size(), weight, bytes)
                .update();
            offset += run.size();
            added += weight;
          }
          CollectionOptions before = collection.details().getOptions();
          CollectionOptions after = SchemaKeys.withWritten(before, records);
          jdbc.sql(
                  """
                  UPDATE registry.collections
                  SET log_end = ?, tail_weight = tail_weight + ?, dimension = ?, written_at = now(),
                    options = coalesce(?::bytea, options)
                  WHERE id = ?
                  """)
              .params(offset, added, dimension)
              .param(after.equals(before) ? null : after.toByteArray())
              .param(id)
              .update();
          CollectionDetails details =
              collection.details().toBuilder()
                  .setLogEnd(offset)
                  .setDimension(dimension)
                  .setOptions(after)
                  .build();
          return new StoredCollection(
              id, details, collection.tailWeight() + added, Duration.ZERO, collection.definition());
        });
  }

  private static int dimension(StoredCollection collection, List<OperationRecord> records) {
    int[] lengths =
        records.stream()
            .filter(OperationRecord::hasVector)
            .mapToInt(record -> record.getVector().getDimension())
            .distinct()
            .toArray();
    Arrays.stream(lengths).forEach(collection::checkDimension);
    if (lengths.length > 1) {
      throw ReelhouseException.invalid(
          "The vectors differ in dimension: " + lengths[0] + " and " + lengths[1]);
    }
    return lengths.length == 0 ? collection.details().getDimension() : lengths[0];
  }

  /** The first entries that hold offsets after {@code after} and up to {@code last}. */
  List<Entry> read(UUID id, long after, long last) {
    return jdbc.sql(
            """
            SELECT first_offset, weight, records FROM (
              SELECT first_offset, last_offset, weight, records,
                sum(weight) OVER (ORDER BY last_offset) - weight AS before
              FROM registry.collection_log
              WHERE collection_id = ? AND last_offset > ? AND first_offset <= ?) entries
            WHERE before < ? ORDER BY last_offset
            """)
        .params(id, after, last, READ_WEIGHT)
        .query(
            (row, _) ->
                new Entry(
                    row.getLong("first_offset"),
                    row.getLong("weight"),
                    Protos.parseStored(PushLogsRequest.parser(), row.getBytes("records"))
                        .getRecordsList()))
        .list();
  }

  /** Applies about {@code weight} of the tail after an offset, and returns the last one applied. */
  long replay(StoredCollection collection, long after, long weight, Workspace workspace) {
    long last = collection.details().getLogEnd();
    List<Change> changes = new ArrayList<>();
    long left = weight;
    while (left > 0 && after + changes.size() < last) {
      long done = after + changes.size();
      List<Entry> entries = read(collection.id(), done, last);
      if (entries.isEmpty() || entries.getFirst().firstOffset != done + 1) {
        throw CollectionVersions.outdated();
      }
      for (Entry entry : entries) {
        entry.records.forEach(record -> changes.add(RecordMessages.toChange(record)));
        left -= entry.weight;
      }
    }
    workspace.apply(after + 1, changes);
    return after + changes.size();
  }

  List<Backlog> backlogs() {
    return jdbc.sql(
            """
            SELECT id, done + 1 AS first_offset, log_end - done AS records, (
              SELECT written_at FROM registry.collection_log
              WHERE collection_id = id AND last_offset > done ORDER BY last_offset LIMIT 1) AS since
            FROM registry.collections, greatest(log_position, log_mark) AS done
            WHERE log_end > done ORDER BY since
            """)
        .query(
            (row, _) ->
                new Backlog(
                    CollectionInfo.newBuilder()
                        .setCollectionId(row.getString("id"))
                        .setFirstLogOffset(row.getLong("first_offset"))
                        .setFirstLogTs(Nanos.of(row.getTimestamp("since").toInstant()))
                        .build(),
                    row.getLong("records")))
        .list();
  }

  /**
   * Hides offsets up to this one from {@link #backlogs}, as Chroma's log API expects. They are
   * still compacted.
   */
  void mark(UUID id, long offset) {
    jdbc.sql(
            "UPDATE registry.collections SET log_mark = greatest(log_mark, least(?, log_end)) WHERE id = ?")
        .params(offset, id)
        .update();
  }
}
