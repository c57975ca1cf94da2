package dev.reelhouse.registry.datasets;

import dev.reelhouse.service.Caller;
import java.sql.Timestamp;
import java.time.Instant;
import java.util.List;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** The log of each dataset's revisions. */
@Component
public final class RevisionRows {
  public record Revision(
      long number,
      Instant createdAt,
      String author,
      String change,
      int layersAdded,
      int layersRemoved) {}

  /**
   * SQL for the events of the revision {@code r} whose layers exist. {@code later} counts those of
   * them that come after each.
   */
  public static final String EVENTS =
      """
      SELECT row_number() OVER (ORDER BY m.kind, l.segment_id COLLATE "C" DESC, l.id DESC) - 1 AS later,
        m.kind, l.id AS layer_id, l.segment_id, l.name, l.chunks, l.chunk_bytes
      FROM (
        SELECT layer_id, 'added' AS kind FROM registry.members
        WHERE dataset_id = r.dataset_id AND added = r.revision
        UNION ALL
        SELECT layer_id, 'removed' FROM registry.members
        WHERE dataset_id = r.dataset_id AND removed = r.revision) m
      JOIN registry.layers l ON l.id = m.layer_id
      """;

  private final JdbcClient jdbc;

  RevisionRows(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  void insert(long storageId, long revision, Instant time, String change, int added, int removed) {
    jdbc.sql(
            """
            INSERT INTO registry.revisions
              (dataset_id, revision, created_at, author, change, layers_added, layers_removed)
            VALUES (?, ?, ?, ?, ?, ?, ?)
            """)
        .params(
            storageId,
            revision,
            Timestamp.from(time),
            Caller.current().user(),
            change,
            added,
            removed)
        .update();
  }

  /** Whether the revision is the one that was made at this time, and not another writer's. */
  boolean exists(long storageId, long revision, Instant time) {
    return jdbc.sql(
            """
            SELECT EXISTS (
              SELECT FROM registry.revisions WHERE dataset_id = ? AND revision = ? AND created_at = ?)
            """)
        .params(storageId, revision, Timestamp.from(time))
        .query(Boolean.class)
        .single();
  }

  /** How many layers the commits between two revisions added and removed. */
  long layersChangedBetween(long storageId, long one, long other) {
    return jdbc.sql(
            """
            SELECT coalesce(sum(layers_added + layers_removed), 0) FROM registry.revisions
            WHERE dataset_id = ? AND revision > ? AND revision <= ?
            """)
        .params(storageId, Math.min(one, other), Math.max(one, other))
        .query(Long.class)
        .single();
  }

  /** Up to {@code limit} kept revisions, from {@code newest} downwards. */
  public List<Revision> list(long storageId, long newest, int limit) {
    return jdbc.sql(
            """
            SELECT revision, created_at, author, change, layers_added, layers_removed
            FROM registry.revisions WHERE dataset_id = ? AND revision <= ?
            ORDER BY revision DESC LIMIT ?
            """)
        .params(storageId, newest, limit)
        .query(
            (row, _) ->
                new Revision(
                    row.getLong("revision"),
                    row.getTimestamp("created_at").toInstant(),
                    row.getString("author"),
                    row.getString("change"),
                    row.getInt("layers_added"),
                    row.getInt("layers_removed")))
        .list();
  }
}
