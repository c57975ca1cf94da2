package dev.reelhouse.tasks;

import com.google.protobuf.ByteString;
import com.google.protobuf.Parser;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Scope;
import io.grpc.Context;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One attempt at a task, as its handler sees it.
 *
 * <p>The methods that store something join the current transaction, and throw if the task was
 * cancelled or a later attempt has started. A transaction that calls one therefore commits only for
 * the attempt that holds the task.
 */
public final class Lease {
  private static final String HELD =
      "id = ? AND attempts = ? AND status = 'pending' AND lease_until IS NOT NULL";

  private final TaskQueue queue;
  private final String taskId;
  private final long storageId;
  private final String subject;
  private final String scope;
  private final ByteString payload;
  private final @Nullable String key;
  private final @Nullable String mutex;
  private final int attempt;
  final String kind;
  final boolean forked;

  /** Cancelled when the lease is lost, so that {@code Rpcs.checkNotCancelled} works in a task. */
  final Context.CancellableContext context;

  /** The attempts since the task last got anywhere, this one among them. */
  volatile int tries;

  private volatile @Nullable Duration interval;
  private volatile long done;
  private volatile long total;

  Lease(TaskQueue queue, ResultSet row) throws SQLException {
    this.queue = queue;
    taskId = row.getString("id");
    storageId = row.getLong("dataset_id");
    kind = row.getString("kind");
    subject = row.getString("subject");
    scope = row.getString("scope");
    key = row.getString("dedup_key");
    mutex = row.getString("mutex");
    attempt = row.getInt("attempts");
    tries = row.getInt("tries");
    forked = row.getBoolean("forked");
    payload = TaskState.bytes(row, "payload");
    done = row.getLong("done");
    total = row.getLong("total");
    Long millis = row.getObject("interval_millis", Long.class);
    interval = millis == null ? null : Duration.ofMillis(millis);
    String author = row.getString("author");
    String trace = Objects.toString(row.getString("trace_id"), Caller.of(author).traceId());
    context = new Caller(author, trace, Scope.ALL).addTo(Context.ROOT).withCancellation();
  }

  public String taskId() {
    return taskId;
  }

  /** The storage id of the dataset or table that the task is about, or 0. */
  public long storageId() {
    return storageId;
  }

  public ByteString payload() {
    return payload;
  }

  public <M> M payload(Parser<M> parser) {
    return Protos.parseStored(parser, payload.toByteArray());
  }

  /** Throws once the task is known to be cancelled or another's. It costs nothing. */
  public void check() {
    if (context.isCancelled()) {
      throw lost();
    }
  }

  /**
   * Stores nothing, but lets the current transaction commit only if this attempt holds the task.
   */
  public void fence() {
    update("status = status");
  }

  /** Says how far the task has come, and does {@link #check}. The next renewal stores it. */
  public void progress(long done, long total) {
    this.total = total;
    this.done = Math.min(done, total);
    check();
  }

  /** What this or an earlier attempt last saved. Empty at first. */
  public ByteString checkpoint() {
    return queue
        .sql("SELECT checkpoint FROM %s WHERE " + HELD)
        .params(taskId, attempt)
        .query((row, _) -> TaskState.bytes(row, "checkpoint"))
        .optional()
        .orElseThrow(Lease::lost);
  }

  public <M> M checkpoint(Parser<M> parser) {
    return Protos.parseStored(parser, checkpoint().toByteArray());
  }

  /** Saves where a later attempt, or {@link TaskHandler#finish}, is to go on from. */
  public void saveCheckpoint(ByteString state) {
    update("checkpoint = ?, tries = 1", state.toByteArray());
    TaskQueue.afterCommit(() -> tries = 1);
  }

  /**
   * Hands the work to children, which any replica claims, and gives up this task's slot. The
   * handler then returns, and {@link TaskHandler#finish} is called when all have ended. That may
   * fork again, which forgets the earlier children. Lists show only the parent, with its children's
   * progress.
   */
  public void fork(List<Task> children) {
    queue.inTransaction(
        () -> {
          update("forked = true, tries = 0, lease_until = NULL");
          deleteChildren();
          queue.insertChildren(taskId, storageId, scope, children);
        });
  }

  /** {@link #fork(List)} and {@link #saveCheckpoint} as one change. */
  public void fork(List<Task> children, ByteString state) {
    queue.inTransaction(
        () -> {
          saveCheckpoint(state);
          fork(children);
        });
  }

  /** The children of the last {@link #fork}, in their order. */
  public List<TaskState> children() {
    return queue.select("t.parent_id = ? ORDER BY t.position", taskId);
  }

  /** Gives up the slot, to be run again after a pause. This does not count as a failed attempt. */
  public void postpone(Duration pause) {
    tries = 0;
    retryAfter(pause);
  }

  public boolean isRecurring() {
    return interval != null;
  }

  /** For a recurring task: the pause before its next run. Null makes this run the last. */
  public void repeatAfter(@Nullable Duration pause) {
    interval = pause;
  }

  /** Ends the task with what {@link TaskQueue#await} returns, or its parent finds in the child. */
  public void succeed(ByteString result) {
    end(Task.Status.SUCCESS, null, null, result);
  }

  public void end(Task.Status status, @Nullable String message) {
    end(
        status,
        message,
        status == Task.Status.FAILED ? ErrorCode.FAILED_PRECONDITION : null,
        ByteString.EMPTY);
  }

  void end(
      Task.Status status, @Nullable String message, @Nullable ErrorCode code, ByteString result) {
    queue.inTransaction(
        () -> {
          update(
              """
              status = ?, message = ?, error_code = ?, result = ?, payload = NULL, checkpoint = NULL,
              lease_until = NULL, done = 0, total = 0
              """,
              status.text(),
              TaskQueue.storable(message),
              code == null ? null : code.name(),
              result.toByteArray());
          if (forked) {
            deleteChildren();
          }
          Duration pause = interval;
          if (pause != null) {
            replaceWithNextRun(pause, status == Task.Status.FAILED ? message : null);
          }
        });
  }

  /** A recurring task keeps one row, which has the message of the last run if that failed. */
  private void replaceWithNextRun(Duration pause, @Nullable String failure) {
    Task next = Task.pending(kind, subject, payload).system().after(pause);
    next.key = key;
    next.mutex = mutex;
    next.interval = pause;
    String nextId = queue.submit(storageId, next);
    if (failure != null) {
      queue
          .sql("UPDATE %s SET message = ? WHERE id = ?")
          .param(TaskQueue.storable(failure))
          .param(nextId)
          .update();
    }
    queue.sql("DELETE FROM %s WHERE id = ?").param(taskId).update();
  }

  /** Lets another replica claim the task at once, if it is still this attempt's. */
  void handBack() {
    queue
        .sql(
            "UPDATE %1$s SET lease_until = NULL, tries = tries - 1 WHERE id = (SELECT id FROM %1$s WHERE "
                + HELD
                + " FOR NO KEY UPDATE SKIP LOCKED)")
        .params(taskId, attempt)
        .update();
  }

  void retryAfter(Duration pause) {
    update(
        "lease_until = NULL, tries = ?, not_before = now() + ? * interval '1 millisecond'",
        tries,
        pause.toMillis());
    queue.wakeAfter(pause);
  }

  /**
   * Keeps others from the task for this much longer, by the database's clock. It skips a row that
   * the handler's own transaction has locked: waiting would hold up the renewal of other leases.
   */
  void renew(Duration time) {
    int renewed =
        queue
            .sql(
                """
                UPDATE %1$s SET lease_until = now() + ? * interval '1 millisecond', done = ?, total = ?
                WHERE id = (SELECT id FROM %1$s WHERE
                """
                    + HELD
                    + " FOR NO KEY UPDATE SKIP LOCKED)")
            .params(time.toMillis(), done, total, taskId, attempt)
            .update();
    if (renewed == 0 && isTakenAway()) {
      context.cancel(null);
    }
  }

  /** A handler that has ended or forked its task may still be tidying up, and is left to it. */
  private boolean isTakenAway() {
    return !queue
        .sql(
            "SELECT EXISTS (SELECT FROM %s WHERE id = ? AND attempts = ? AND status <> 'cancelled')")
        .params(taskId, attempt)
        .query(Boolean.class)
        .single();
  }

  boolean isHeld() {
    return queue
        .sql("SELECT EXISTS (SELECT FROM %s WHERE " + HELD + ")")
        .params(taskId, attempt)
        .query(Boolean.class)
        .single();
  }

  boolean hasChild(Task.Status status) {
    return forked
        && queue
            .sql("SELECT EXISTS (SELECT FROM %s WHERE parent_id = ? AND status = ?)")
            .params(taskId, status.text())
            .query(Boolean.class)
            .single();
  }

  private void deleteChildren() {
    queue.sql("DELETE FROM %s WHERE parent_id = ?").param(taskId).update();
  }

  private void update(String assignments, @Nullable Object... values) {
    int rows =
        queue
            .sql("UPDATE %s SET updated_at = now(), " + assignments + " WHERE " + HELD)
            .params(Arrays.asList(values))
            .params(taskId, attempt)
            .update();
    if (rows == 0) {
      throw lost();
    }
  }

  private static ReelhouseException lost() {
    return new ReelhouseException(ErrorCode.CANCELLED, "The task was cancelled or taken over");
  }
}
