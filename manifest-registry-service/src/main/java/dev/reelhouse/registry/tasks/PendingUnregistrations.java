package dev.reelhouse.registry.tasks;

import dev.reelhouse.tasks.Lease;
import java.util.Collection;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/**
 * Remembers what was unregistered while registrations were still pending as tasks, so that those do
 * not bring it back when they commit.
 */
@Component
public final class PendingUnregistrations {
  private final JdbcClient jdbc;

  PendingUnregistrations(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  /**
   * Notes that these layers of these segments are unregistered, for the tasks that are pending now.
   * An empty list means all. Call it in the commit that unregisters them.
   */
  public void add(long storageId, Collection<String> segmentIds, Collection<String> layerNames) {
    jdbc.sql(
            """
            INSERT INTO registry.withdrawals (dataset_id, last_task, segment_ids, layer_names)
            SELECT dataset_id, max(serial), ?::text[], ?::text[] FROM registry.tasks
            WHERE dataset_id = ? AND status = 'pending' AND NOT system GROUP BY dataset_id
            """)
        .params(Tasks.toArray(segmentIds), Tasks.toArray(layerNames), storageId)
        .update();
  }

  /**
   * Whether this layer was unregistered after the task was accepted. Call it in the task's commit.
   */
  public boolean covers(Lease task, String segmentId, String layerName) {
    return jdbc.sql(
            """
            SELECT EXISTS (
              SELECT FROM registry.tasks t JOIN registry.withdrawals USING (dataset_id)
              WHERE t.id = ? AND t.serial <= last_task
                AND (segment_ids = '{}' OR ? = ANY (segment_ids))
                AND (layer_names = '{}' OR ? = ANY (layer_names)))
            """)
        .params(task.taskId(), segmentId, layerName)
        .query(Boolean.class)
        .single();
  }

  /** Forgets those whose tasks have all ended. */
  public void purge() {
    jdbc.sql(
            """
            DELETE FROM registry.withdrawals w WHERE NOT EXISTS (
              SELECT FROM registry.tasks
              WHERE dataset_id = w.dataset_id AND status = 'pending' AND serial <= last_task)
            """)
        .update();
  }
}
