package dev.reelhouse.registry.live;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.service.Protos;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** The rows of streams. A stream is what one connection sends to one segment. */
@Component
final class StreamRows {
  /** A sender reports every few seconds, so one that is silent for this long is gone. */
  static final Duration SILENCE = Duration.ofSeconds(20);

  /** How long a repeated batch is recognized. */
  private static final Duration MEMORY = Duration.ofDays(30);

  record LiveStream(long id, DatasetRef dataset, String segmentId) {}

  private final JdbcClient jdbc;

  StreamRows(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  /** The number below which a stream's chunks have been stored, or 0 for a new stream. */
  long position(long sender, DatasetRef dataset, String segmentId) {
    return jdbc.sql(
            "SELECT position FROM registry.streams WHERE sender = ? AND dataset_id = ? AND segment_id = ?")
        .params(sender, dataset.storageId(), segmentId)
        .query(Long.class)
        .optional()
        .orElse(0L);
  }

  /** Notes the chunks from {@code from} up to {@code to} as stored. It reopens an ended stream. */
  LiveStream advance(long sender, DatasetRef dataset, String segmentId, long from, long to) {
    return jdbc.sql(
            """
            INSERT INTO registry.streams AS s
              (sender, dataset_id, segment_id, handle, position, heard_at, appended_at)
            VALUES (?, ?, ?, ?, ?, clock_timestamp(), clock_timestamp())
            ON CONFLICT (sender, dataset_id, segment_id) DO UPDATE
            SET position = excluded.position, heard_at = excluded.heard_at,
              appended_at = excluded.appended_at
            WHERE s.position <= ? RETURNING id, handle, segment_id
            """)
        .params(sender, dataset.storageId(), segmentId, dataset.handle().toByteArray(), to, from)
        .query(StreamRows::toStream)
        .optional()
        .orElseThrow(
            () -> new ReelhouseException(ErrorCode.CONFLICT, "The batch is being stored twice"));
  }

  void hear(long sender) {
    jdbc.sql(
            "UPDATE registry.streams SET heard_at = now() WHERE sender = ? AND heard_at IS NOT NULL")
        .param(sender)
        .update();
  }

  /** Ends a sender's streams, and gives them all, even those that had ended before. */
  List<LiveStream> end(long sender) {
    return jdbc.sql(
            "UPDATE registry.streams SET heard_at = NULL WHERE sender = ? RETURNING id, handle, segment_id")
        .param(sender)
        .query(StreamRows::toStream)
        .list();
  }

  /** Ends a stream whose sender is gone, and gives it if it did. */
  Optional<LiveStream> endIfSilent(long streamId) {
    return jdbc.sql(
            """
            UPDATE registry.streams s SET heard_at = NULL
            WHERE id = ? AND heard_at IS NOT NULL AND NOT EXISTS (
              SELECT FROM registry.streams
              WHERE sender = s.sender AND heard_at > now() - ? * interval '1 second')
            RETURNING id, handle, segment_id
            """)
        .params(streamId, SILENCE.toSeconds())
        .query(StreamRows::toStream)
        .optional();
  }

  boolean isOpen(long streamId) {
    return jdbc.sql("SELECT FROM registry.streams WHERE id = ? AND heard_at IS NOT NULL")
        .param(streamId)
        .query(ResultSet::next);
  }

  void forgetOld() {
    jdbc.sql(
            """
            DELETE FROM registry.streams s WHERE appended_at < now() - ? * interval '1 second'
            AND NOT EXISTS (SELECT FROM registry.live_parts WHERE stream_id = s.id)
            """)
        .param(MEMORY.toSeconds())
        .update();
  }

  private static LiveStream toStream(ResultSet row, int number) throws SQLException {
    DatasetHandle handle = Protos.parseStored(DatasetHandle.parser(), row.getBytes("handle"));
    return new LiveStream(row.getLong("id"), DatasetRef.of(handle), row.getString("segment_id"));
  }
}
