package dev.reelhouse.registry.live;

import com.google.common.primitives.Longs;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.service.Protos;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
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

  /** What tells the streams into one dataset apart. */
  record Key(long sender, String segmentId) {}

  /** A stream's chunks that are numbered below {@code position} have been stored. */
  record Progress(long id, long position) {}

  /** Those of these streams that exist. Under the dataset's lock they stay as they are. */
  Map<Key, Progress> find(DatasetRef dataset, Collection<Key> keys) {
    return progress(
        jdbc.sql(
                """
                SELECT id, sender, segment_id, position
                FROM unnest(?::bigint[], ?::text[]) AS given (sender, segment_id)
                JOIN registry.streams USING (sender, segment_id) WHERE dataset_id = ?
                """)
            .param(keys.stream().mapToLong(Key::sender).toArray())
            .param(keys.stream().map(Key::segmentId).toArray(String[]::new))
            .param(dataset.storageId()));
  }

  /** Moves streams on to these positions. It makes new streams, and reopens ended ones. */
  Map<Key, Progress> advance(DatasetRef dataset, Map<Key, Long> positions) {
    return progress(
        jdbc.sql(
                """
                INSERT INTO registry.streams
                  (dataset_id, handle, heard_at, appended_at, sender, segment_id, position)
                SELECT ?, ?, clock_timestamp(), clock_timestamp(), *
                FROM unnest(?::bigint[], ?::text[], ?::bigint[])
                ON CONFLICT (sender, dataset_id, segment_id) DO UPDATE
                SET position = excluded.position, heard_at = excluded.heard_at,
                  appended_at = excluded.appended_at
                RETURNING id, sender, segment_id, position
                """)
            .params(dataset.storageId(), dataset.handle().toByteArray())
            .param(positions.keySet().stream().mapToLong(Key::sender).toArray())
            .param(positions.keySet().stream().map(Key::segmentId).toArray(String[]::new))
            .param(Longs.toArray(positions.values())));
  }

  private static Map<Key, Progress> progress(JdbcClient.StatementSpec query) {
    Map<Key, Progress> found = new HashMap<>();
    query.query(
        (ResultSet row) -> {
          found.put(
              new Key(row.getLong("sender"), row.getString("segment_id")),
              new Progress(row.getLong("id"), row.getLong("position")));
        });
    return found;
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

  /** Ends the streams whose senders are gone, and gives them. */
  List<LiveStream> endSilent() {
    return jdbc.sql(
            """
            UPDATE registry.streams SET heard_at = NULL WHERE id IN (
              SELECT id FROM registry.streams s WHERE heard_at IS NOT NULL AND NOT EXISTS (
                SELECT FROM registry.streams
                WHERE sender = s.sender AND heard_at > now() - ? * interval '1 second')
              FOR NO KEY UPDATE SKIP LOCKED)
            RETURNING id, handle, segment_id
            """)
        .param(SILENCE.toSeconds())
        .query(StreamRows::toStream)
        .list();
  }

  /** The streams whose open parts are to be merged or sealed. */
  List<LiveStream> dueForCompaction(int partsOfALevel, long bytes, long olderThanNanos) {
    return jdbc.sql(
            """
            SELECT id, handle, segment_id FROM registry.streams s JOIN (
              SELECT stream_id, count(*) AS parts, sum(chunk_bytes) AS bytes,
                min(registered_at_nanos) AS oldest
              FROM registry.live_parts JOIN registry.layers l ON l.id = layer_id
              WHERE removed_at IS NULL GROUP BY stream_id, level) levels ON stream_id = s.id
            GROUP BY id HAVING heard_at IS NULL OR max(parts) >= ? OR sum(bytes) >= ? OR min(oldest) < ?
            """)
        .params(partsOfALevel, bytes, olderThanNanos)
        .query(StreamRows::toStream)
        .list();
  }

  /** The streams that have an open part in one of these files. */
  List<LiveStream> withOpenPartsIn(Collection<Long> objectIds) {
    return jdbc.sql(
            """
            SELECT id, handle, segment_id FROM registry.streams WHERE id IN (
              SELECT stream_id FROM registry.live_parts JOIN registry.layers l ON l.id = layer_id
              WHERE object_id = ANY (?) AND removed IS NULL)
            """)
        .param(Longs.toArray(objectIds))
        .query(StreamRows::toStream)
        .list();
  }

  /** Whether any stream is open, or has parts. */
  boolean areAnyInUse() {
    return jdbc.sql(
            """
            SELECT FROM registry.live_parts
            UNION ALL SELECT FROM registry.streams WHERE heard_at IS NOT NULL LIMIT 1
            """)
        .query(ResultSet::next);
  }

  /** Whether any stream into a segment is open. */
  boolean isLive(long storageId, String segmentId) {
    return jdbc.sql(
            "SELECT FROM registry.streams WHERE dataset_id = ? AND segment_id = ? AND heard_at IS NOT NULL")
        .params(storageId, segmentId)
        .query(ResultSet::next);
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
