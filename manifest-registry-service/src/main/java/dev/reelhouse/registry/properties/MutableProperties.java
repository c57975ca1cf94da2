package dev.reelhouse.registry.properties;

import com.google.protobuf.ByteString;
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
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Protos;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** One row of properties per segment id, which outlives the segment. A write makes no revision. */
@Component
public final class MutableProperties {
  private static final int MAX_BYTES = 16 << 20;

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final Heads heads;

  MutableProperties(JdbcClient jdbc, TransactionTemplate transactions, Heads heads) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.heads = heads;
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
    int rows = Ipc.read(stream).rows();
    if (rows != 1) {
      throw ReelhouseException.invalid(
          "segment properties must be a single row, got " + rows + " rows");
    }
    long revision = RandomIds.next();
    transactions.executeWithoutResult(
        _ -> {
          heads.lockForWrite(dataset.storageId());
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
    transactions.executeWithoutResult(
        _ -> {
          heads.lockForWrite(dataset.storageId());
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
