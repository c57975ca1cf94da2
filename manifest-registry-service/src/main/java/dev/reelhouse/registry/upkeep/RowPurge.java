package dev.reelhouse.registry.upkeep;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.registry.datasets.DatasetCleanup;
import dev.reelhouse.registry.tasks.PendingUnregistrations;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.UpkeepSettings;
import java.time.Clock;
import java.time.Instant;
import java.util.function.Consumer;
import org.springframework.core.annotation.Order;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Deletes old tasks, unused schemas, and the last rows of deleted datasets. */
@Component
@Order(3)
final class RowPurge implements Upkeep {
  private final JdbcClient jdbc;
  private final DatasetCleanup cleanup;
  private final UpkeepSettings settings;
  private final Clock clock;
  private final Tasks tasks;
  private final PendingUnregistrations unregistrations;

  RowPurge(
      JdbcClient jdbc,
      DatasetCleanup cleanup,
      UpkeepSettings settings,
      Clock clock,
      Tasks tasks,
      PendingUnregistrations unregistrations) {
    this.jdbc = jdbc;
    this.cleanup = cleanup;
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
    // A client may still ask how a task ended, so a request's own cutoff does not count here.
    Instant cutoff =
        requireNonNull(settings.revisionCutoff(UpkeepSettings.ROUTINE, clock.instant()));
    int forgotten = tasks.purge(cutoff);
    unregistrations.purge();
    report.accept(
        "Forgot %d old tasks, %d deleted datasets and %d unused schemas"
            .formatted(forgotten, cleanup.deleteTombstones(cutoff), cleanup.deleteUnusedSchemas()));
  }
}
