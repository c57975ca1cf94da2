package dev.reelhouse.registry.datasets;

import dev.reelhouse.registry.sql.QueryPlans;
import java.sql.Timestamp;
import java.time.Instant;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Deletes the rows of old revisions and of deleted datasets. Upkeep decides when. */
@Component
public final class DatasetCleanup {
  /** A dataset, and the first revision that it is to keep. */
  public record Expiry(long storageId, long oldestRevision) {}

  /** What an expiry deleted, and the managed objects that those layers used. */
  public record Expired(int revisions, int layers, Set<Long> objectIds) {}

  private static final String UNUSED_SCHEMAS =
      """
      SELECT id FROM registry.schemas
      EXCEPT SELECT unnest(ARRAY[schema_id, property_schema_id])
      FROM (SELECT DISTINCT schema_id, property_schema_id FROM registry.layers) used
      """;

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;

  DatasetCleanup(JdbcClient jdbc, TransactionTemplate transactions) {
    this.jdbc = jdbc;
    this.transactions = transactions;
  }

  /**
   * What was the head at the cutoff stays. A deleted dataset keeps nothing but its tombstone.
   *
   * @param storageId one dataset, or null for all
   */
  public List<Expiry> dueAt(Instant cutoff, @Nullable Long storageId) {
    return jdbc.sql(
            """
            SELECT id, max(CASE WHEN dropped_at IS NULL THEN r.revision ELSE d.revision + 1 END) AS oldest
            FROM registry.datasets d JOIN registry.revisions r ON r.dataset_id = id
            WHERE id = coalesce(?, id)
              AND (dropped_at IS NOT NULL OR r.revision > oldest_revision AND r.created_at <= ?)
            GROUP BY id
            """)
        .param(storageId)
        .param(Timestamp.from(cutoff))
        .query((row, _) -> new Expiry(row.getLong("id"), row.getLong("oldest")))
        .list();
  }

  /** Drops revisions, and then the layers that no dataset holds. Call it in a transaction. */
  public Expired expire(Expiry expiry) {
    long storageId = expiry.storageId;
    long oldest = expiry.oldestRevision;
    QueryPlans.preferIndexes(jdbc);
    // Waits for commits and forks, which check the oldest revision under their own locks.
    boolean dropped =
        jdbc.sql("SELECT revision < ? FROM registry.datasets WHERE id = ? FOR UPDATE")
            .params(oldest, storageId)
            .query(Boolean.class)
            .single();
    jdbc.sql(
            "UPDATE registry.datasets SET oldest_revision = greatest(oldest_revision, ?) WHERE id = ?")
        .params(oldest, storageId)
        .update();
    int revisions =
        jdbc.sql("DELETE FROM registry.revisions WHERE dataset_id = ? AND revision < ?")
            .params(storageId, oldest)
            .update();
    List<Long> layerIds =
        jdbc.sql(
                "DELETE FROM registry.members WHERE dataset_id = ? AND %s <= ? RETURNING layer_id"
                    .formatted(dropped ? "added" : "removed"))
            .params(storageId, oldest)
            .query((row, _) -> row.getLong("layer_id"))
            .list();
    Set<Long> objects = new HashSet<>();
    int layers =
        jdbc.sql(
                """
                DELETE FROM registry.layers l WHERE id = ANY (?)
                  AND NOT EXISTS (SELECT FROM registry.members WHERE layer_id = l.id OFFSET 0)
                RETURNING pack_id, object_id
                """)
            .param(layerIds.stream().mapToLong(id -> id).sorted().toArray())
            .query(
                (row, _) ->
                    Collections.addAll(objects, row.getLong("pack_id"), row.getLong("object_id")))
            .list()
            .size();
    return new Expired(revisions, layers, objects);
  }

  /** Deletes the last rows of datasets that were deleted before the cutoff, and counts them. */
  public int deleteTombstones(Instant cutoff) {
    // A deleted fork stays in the lineage of its own forks.
    jdbc.sql(
            """
            DELETE FROM registry.forks f USING registry.datasets d
            WHERE d.id = f.dataset_id AND dropped_at IS NOT NULL
              AND NOT EXISTS (SELECT FROM registry.forks WHERE parent_id = d.id)
            """)
        .update();
    return jdbc.sql(
            """
            DELETE FROM registry.datasets d WHERE dropped_at < ? AND NOT EXISTS (
              SELECT FROM registry.revisions WHERE dataset_id = d.id
              UNION ALL SELECT FROM registry.forks WHERE dataset_id = d.id
              UNION ALL SELECT FROM registry.forks WHERE parent_id = d.id
              UNION ALL SELECT FROM registry.watches WHERE dataset_id = d.id
              UNION ALL SELECT FROM registry.tasks WHERE dataset_id = d.id AND status = 'pending')
            """)
        .param(Timestamp.from(cutoff))
        .update();
  }

  /** Deletes the schemas that no layer has, and counts them. */
  public int deleteUnusedSchemas() {
    if (!jdbc.sql("SELECT EXISTS (" + UNUSED_SCHEMAS + ")").query(Boolean.class).single()) {
      return 0;
    }
    return transactions.execute(
        _ -> {
          // A commit inserts every schema that is new to its dataset, so this waits for it.
          jdbc.sql("LOCK TABLE registry.schemas IN SHARE ROW EXCLUSIVE MODE").update();
          return jdbc.sql("DELETE FROM registry.schemas WHERE id IN (" + UNUSED_SCHEMAS + ")")
              .update();
        });
  }
}
