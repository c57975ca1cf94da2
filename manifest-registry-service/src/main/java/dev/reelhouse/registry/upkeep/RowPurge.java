package dev.reelhouse.registry.upkeep;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.registry.tasks.PendingUnregistrations;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.UpkeepSettings;
import java.sql.Timestamp;
import java.time.Clock;
import java.time.Instant;
import java.util.function.Consumer;
import org.springframework.core.annotation.Order;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Deletes old tasks, unused schemas, and the last rows of deleted datasets. */
@Component
@Order(3)
final class RowPurge implements Upkeep {
  private static final String UNUSED_SCHEMAS =
      """
      SELECT id FROM registry.schemas
      EXCEPT SELECT unnest(ARRAY[schema_id, property_schema_id])
      FROM (SELECT DISTINCT schema_id, property_schema_id FROM registry.layers) used
      """;

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final UpkeepSettings settings;
  private final Clock clock;
  private final Tasks tasks;
  private final PendingUnregistrations unregistrations;

  RowPurge(
      JdbcClient jdbc,
      TransactionTemplate transactions,
      UpkeepSettings settings,
      Clock clock,
      Tasks tasks,
      PendingUnregistrations unregistrations) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.settings = settings;
    this.clock = clock;
    this.tasks = tasks;
    this.unregistrations = unregistrations;
  }

  @Override
  public void run(UpkeepPlan plan, Consumer<String> report) {
    if (plan.dataset() != null || plan.cleanupBefore() == null) {
      return;
    }
    jdbc.sql(
            """
            DELETE FROM registry.segment_properties
            WHERE dataset_id IN (SELECT id FROM registry.datasets WHERE dropped_at IS NOT NULL)
            """)
        .update();
    // A deleted fork stays in the lineage of its own forks.
    jdbc.sql(
            """
            DELETE FROM registry.forks f USING registry.datasets d
            WHERE d.id = f.dataset_id AND dropped_at IS NOT NULL
              AND NOT EXISTS (SELECT FROM registry.forks WHERE parent_id = d.id)
            """)
        .update();
    // A client may still ask how a task ended, so a request's own cutoff does not count here.
    Instant cutoff =
        requireNonNull(settings.revisionCutoff(UpkeepSettings.ROUTINE, clock.instant()));
    int forgotten = tasks.purge(cutoff);
    unregistrations.purge();
    report.accept(
        "Forgot %d old tasks, %d deleted datasets and %d unused schemas"
            .formatted(forgotten, deleteTombstones(cutoff), deleteSchemas()));
  }

  /** No call that began before the cutoff is still running. The lineage of forks keeps its own. */
  private int deleteTombstones(Instant cutoff) {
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

  private int deleteSchemas() {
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
