package dev.reelhouse.registry.properties;

import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.SegmentProperties;
import dev.reelhouse.proto.cloud.SegmentPropertiesDeletion;
import dev.reelhouse.proto.cloud.SetSegmentPropertiesRequest;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Protos;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * The SDK's row of properties for a segment id, which outlives the segment. Its {@code property:}
 * columns also become labels of a recording that is there, in the same transaction.
 */
@Component
public final class MutableProperties {
  private static final int MAX_BYTES = 16 << 20;

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final Heads heads;
  private final LabelLayers labels;

  MutableProperties(
      JdbcClient jdbc, TransactionTemplate transactions, Heads heads, LabelLayers labels) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.heads = heads;
    this.labels = labels;
  }

  List<SegmentProperties> read(DatasetRef dataset, List<String> segmentIds) {
    return jdbc.sql(
            """
            SELECT segment_id, revision, data FROM registry.segment_properties
            WHERE dataset_id = ? AND segment_id = ANY (?) ORDER BY segment_id
            """)
        .param(dataset.storageId())
        .param(segmentIds.stream().map(id -> Names.check("segment id", id)).toArray(String[]::new))
        .query(
            (row, _) ->
                SegmentProperties.newBuilder()
                    .setSegmentId(Protos.segmentId(row.getString(1)))
                    .setRevision(row.getLong(2))
                    .setProperties(Dataframes.wrap(row.getBytes(3)))
                    .build())
        .list();
  }

  /** Replaces a segment's properties, and returns their new revision. */
  long write(DatasetRef dataset, SetSegmentPropertiesRequest request) {
    String segmentId = Names.check("segment id", request.getSegmentId().getId());
    ByteBuffer stream = Dataframes.payload(request.getProperties());
    if (stream.remaining() > MAX_BYTES) {
      throw new ReelhouseException(ErrorCode.LIMIT_EXCEEDED, "segment properties exceed 16 MiB");
    }
    Batch row = Ipc.read(stream);
    int rows = row.rows();
    if (rows != 1) {
      throw ReelhouseException.invalid(
          "segment properties must be a single row, got " + rows + " rows");
    }
    long revision = RandomIds.next();
    commit(
        dataset,
        snapshot -> edit(dataset, snapshot, segmentId, row.columns(), _ -> true).stream().toList(),
        () -> {
          long stored =
              read(dataset, List.of(segmentId)).stream()
                  .mapToLong(SegmentProperties::getRevision)
                  .sum();
          if (request.hasExpectedRevision() && request.getExpectedRevision() != stored) {
            throw new ReelhouseException(
                ErrorCode.FAILED_PRECONDITION,
                "Properties of segment '%s' were modified concurrently: expected revision %s, found %d"
                    .formatted(
                        segmentId, Long.toUnsignedString(request.getExpectedRevision()), stored));
          }
          jdbc.sql(
                  """
                  INSERT INTO registry.segment_properties VALUES (?, ?, ?, ?)
                  ON CONFLICT (dataset_id, segment_id)
                  DO UPDATE SET revision = excluded.revision, data = excluded.data
                  """)
              .params(
                  dataset.storageId(),
                  segmentId,
                  revision,
                  ByteString.copyFrom(stream).toByteArray())
              .update();
        });
    return revision;
  }

  /** Properties at another revision than the expected one stay. */
  void delete(DatasetRef dataset, List<SegmentPropertiesDeletion> deletions) {
    commit(
        dataset,
        snapshot ->
            deletions.stream()
                .flatMap(each -> edit(dataset, snapshot, each).stream())
                .distinct()
                .toList(),
        () -> {
          for (SegmentPropertiesDeletion deletion : deletions) {
            jdbc.sql(
                    """
                    DELETE FROM registry.segment_properties
                    WHERE dataset_id = ? AND segment_id = ? AND (NOT ? OR revision = ?)
                    """)
                .params(
                    dataset.storageId(),
                    Names.check("segment id", deletion.getSegmentId().getId()),
                    deletion.hasExpectedRevision(),
                    deletion.getExpectedRevision())
                .update();
          }
        });
  }

  private void commit(
      DatasetRef dataset, Function<Snapshot, List<LabelLayers.Edit>> edits, Runnable statements) {
    if (dataset.holds() != DatasetRef.Holds.RECORDINGS) {
      transactions.executeWithoutResult(
          _ -> {
            heads.lockForWrite(dataset.storageId());
            statements.run();
          });
    } else {
      labels.apply(dataset, edits, statements);
    }
  }

  private Optional<LabelLayers.Edit> edit(
      DatasetRef dataset, Snapshot snapshot, SegmentPropertiesDeletion deletion) {
    return edit(
        dataset,
        snapshot,
        deletion.getSegmentId().getId(),
        List.of(),
        stored ->
            !deletion.hasExpectedRevision()
                || deletion.getExpectedRevision() == stored.getRevision());
  }

  /** Removes the labels that the stored row set, if it is to be replaced, and sets the new ones. */
  private Optional<LabelLayers.Edit> edit(
      DatasetRef dataset,
      Snapshot snapshot,
      String segmentId,
      List<Column> columns,
      Predicate<SegmentProperties> isReplaced) {
    if (!snapshot.segments().containsKey(segmentId)) {
      return Optional.empty();
    }
    PropertyCells names = new PropertyCells(snapshot);
    Map<String, Optional<Column>> cells = new HashMap<>();
    read(dataset, List.of(segmentId)).stream()
        .filter(isReplaced)
        .flatMap(stored -> Dataframes.decode(stored.getProperties()).columns().stream())
        .filter(MutableProperties::isLabel)
        .forEach(column -> cells.put(names.column(column.field().getName()), Optional.empty()));
    for (Column column : columns) {
      if (isLabel(column)) {
        String name = names.column(column.field().getName());
        cells.put(name, Optional.of(Ipc.checked(() -> names.cell(name, column))));
      }
    }
    return Optional.of(new LabelLayers.Edit(segmentId, cells));
  }

  private static boolean isLabel(Column column) {
    return PropertyCells.isColumn(column.field().getName()) && !column.isNull(0);
  }

  /** Replaces a row of a fork that is being made, which may be frozen. */
  void replaceInNewFork(long target, String segmentId, Batch row) {
    jdbc.sql(
            "UPDATE registry.segment_properties SET data = ? WHERE dataset_id = ? AND segment_id = ?")
        .params(Ipc.write(row), target, segmentId)
        .update();
  }

  /** Gives a new fork the properties of its source: of these segments, or with null of all. */
  public void copy(long source, long target, @Nullable List<Segment> segments) {
    String[] ids =
        segments == null ? null : segments.stream().map(Segment::id).toArray(String[]::new);
    jdbc.sql(
            """
            INSERT INTO registry.segment_properties (dataset_id, segment_id, revision, data)
            SELECT ?, segment_id, revision, data FROM registry.segment_properties
            WHERE dataset_id = ? AND (? OR segment_id IN (SELECT unnest(?::text[])))
            """)
        .params(target, source, ids == null, ids == null ? new String[0] : ids)
        .update();
  }
}
