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

  /** The dataset's parent, then its forks, then its parent's other forks. */
  List<Long> forkRelatives(long storageId) {
    return jdbc.sql(
            """
            SELECT parent_id AS id, 1 AS distance FROM registry.forks WHERE dataset_id = :id
            UNION ALL SELECT dataset_id, 2 FROM registry.forks WHERE parent_id = :id
            UNION ALL SELECT sibling.dataset_id, 3
              FROM registry.forks own JOIN registry.forks sibling USING (parent_id)
              WHERE own.dataset_id = :id
            ORDER BY distance LIMIT 1000
            """)
        .param("id", storageId)
        .query((row, _) -> row.getLong("id"))
        .list();
  }
}
