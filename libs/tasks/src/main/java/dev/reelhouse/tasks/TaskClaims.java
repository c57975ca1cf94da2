package dev.reelhouse.tasks;

import java.time.Duration;
import java.util.Collection;
import java.util.Optional;
import org.springframework.dao.DuplicateKeyException;

/** The runner's statements on a table of tasks. */
final class TaskClaims {
  /** Long enough for whoever waits for a system task to see how it ended. */
  private static final Duration KEEP_SYSTEM_TASKS = Duration.ofMinutes(10);

  private static final String RUNNABLE =
      """
      t.status = 'pending' AND t.not_before <= now()
      AND (t.lease_until IS NULL OR t.lease_until < now())
      AND (NOT t.forked OR NOT EXISTS (
        SELECT FROM %1$s child WHERE child.parent_id = t.id AND child.status = 'pending'))
      AND (t.mutex IS NULL OR t.attempts > 0 OR NOT EXISTS (
        SELECT FROM %1$s holder WHERE md5(holder.mutex) = md5(t.mutex)
          AND holder.status = 'pending' AND holder.attempts > 0 AND holder.mutex IS NOT NULL))
      """;

  private TaskClaims() {}

  /** Which task is next. */
  enum Order {
    /**
     * Children go by their position among their siblings, so that jobs take turns, and a small one
     * does not wait for the end of a large one. New tasks pass all children.
     */
    TURNS("position, not_before"),
    OLDEST("not_before, position");

    private final String columns;

    Order(String columns) {
      this.columns = columns;
    }
  }

  /** Claims the next task of one of these kinds. */
  static Optional<Lease> claim(
      TaskQueue queue, Collection<String> kinds, Order order, String owner, Duration time) {
    try {
      return queue
          .sql(
              """
              WITH next AS MATERIALIZED (
                SELECT candidate.id FROM unnest(?::text[]) AS wanted (kind), LATERAL (
                  SELECT t.id, t.position, t.not_before FROM %1$s t WHERE t.kind = wanted.kind AND
              """
                  + RUNNABLE
                  + """
                      ORDER BY {order} LIMIT 1
                      FOR NO KEY UPDATE SKIP LOCKED) candidate
                    ORDER BY {order} LIMIT 1)
                  UPDATE %1$s t SET attempts = attempts + 1, tries = tries + 1, lease_owner = ?,
                    lease_until = now() + ? * interval '1 millisecond', updated_at = now()
                  FROM next WHERE t.id = next.id
                  RETURNING t.id, dataset_id, kind, subject, author, scope, trace_id, dedup_key, mutex,
                    attempts, tries, forked, payload, done, total, interval_millis
                  """
                      .replace("{order}", order.columns))
          .params(TaskQueue.toArray(kinds), owner, time.toMillis())
          .query((row, _) -> new Lease(queue, row))
          .optional();
    } catch (DuplicateKeyException e) {
      // Another replica has just taken the mutex.
      return Optional.empty();
    }
  }

  /** The tasks that could run now, if a replica had a slot for them. */
  static long countWaiting(TaskQueue queue) {
    return queue.sql("SELECT count(*) FROM %1$s t WHERE " + RUNNABLE).query(Long.class).single();
  }

  static void purgeSystemTasks(TaskQueue queue) {
    queue
        .sql(
            """
            DELETE FROM %1$s WHERE id IN (
              SELECT id FROM %1$s WHERE system AND status <> 'pending' AND parent_id IS NULL
                AND updated_at < now() - ? * interval '1 second'
              FOR UPDATE SKIP LOCKED)
            """)
        .param(KEEP_SYSTEM_TASKS.toSeconds())
        .update();
  }
}
