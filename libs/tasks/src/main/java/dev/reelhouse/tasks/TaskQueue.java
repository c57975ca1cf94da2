package dev.reelhouse.tasks;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.common.collect.Lists;
import com.google.common.util.concurrent.Uninterruptibles;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.google.protobuf.ByteString;
import com.google.protobuf.Parser;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Rpcs;
import java.sql.Timestamp;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * One service's table of tasks: submits them, says how they stand, waits for them and cancels them.
 * Whatever changes a task joins the current transaction, if there is one.
 *
 * <p>A task's {@code storageId} is that of the dataset or table that it is about, or 0.
 */
public abstract class TaskQueue {
  public static final int MAX_LISTED = 10_000;

  private static final long MAX_POLL_MILLIS = 200;
  private static final int ROWS_PER_STATEMENT = 2000;

  /** A limited caller reaches only the tasks that its user started within the same scope. */
  protected static final String IN_SCOPE = "? IN ('', t.scope)";

  private static final String ANY_SCOPE = "";

  private static final String UNSTARTED =
      """
      kind = ? AND md5(dedup_key) = md5(?)
      AND status = 'pending' AND attempts = 0 AND dedup_key IS NOT NULL
      """;

  private static final String INSERT =
      """
      INSERT INTO %s AS t (id, kind, subject, status, message, payload, dedup_key, mutex, not_before,
        interval_millis, system, weight, attempts, position, dataset_id, parent_id, author, scope,
        trace_id)
      SELECT id, kind, subject, status, message, payload, dedup_key, mutex,
        now() + delay_millis * interval '1 millisecond', interval_millis, system, weight,
        (status <> 'pending')::integer, coalesce(?::integer + number, 0), ?, ?::text, ?, ?, ?::text
      FROM unnest(?::text[], ?::text[], ?::text[], ?::text[], ?::text[], ?::bytea[], ?::text[],
          ?::text[], ?::bigint[], ?::bigint[], ?::boolean[], ?::bigint[])
        WITH ORDINALITY AS given (id, kind, subject, status, message, payload, dedup_key, mutex,
          delay_millis, interval_millis, system, weight, number)
      """;

  /** The update locks the row, so the task cannot start until the submitter's changes show. */
  private static final String OR_JOIN =
      """
      ON CONFLICT (kind, md5(dedup_key), scope)
        WHERE status = 'pending' AND attempts = 0 AND dedup_key IS NOT NULL
      DO UPDATE SET not_before = least(t.not_before, excluded.not_before),
        interval_millis = coalesce(excluded.interval_millis, t.interval_millis),
        system = t.system AND excluded.system, trace_id = coalesce(excluded.trace_id, t.trace_id)
      RETURNING t.id
      """;

  final String service;
  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final List<Runnable> routines = new CopyOnWriteArrayList<>();
  private volatile Runnable wakeRunner = () -> {};

  /** {@code service} names the PostgreSQL schema that has the table {@code tasks}. */
  protected TaskQueue(String service, JdbcClient jdbc, TransactionTemplate transactions) {
    this.service = service;
    this.jdbc = jdbc;
    this.transactions = transactions;
  }

  /** Stores a task, and returns its id or that of the task which it joined by its key. */
  @CanIgnoreReturnValue
  public final String submit(long storageId, Task task) {
    String scope = task.system ? ANY_SCOPE : scope();
    String id =
        insert(INSERT + OR_JOIN, List.of(task), null, storageId, null, scope)
            .query(String.class)
            .single();
    wakeAfter(task.delay);
    return requireNonNull(id);
  }

  /** Stores many tasks. Those without a key take few statements. */
  public final void submitAll(long storageId, List<Task> tasks) {
    List<Task> plain = new ArrayList<>();
    for (Task task : tasks) {
      if (task.key == null) {
        plain.add(task);
      } else {
        submit(storageId, task);
      }
    }
    for (List<Task> part : Lists.partition(plain, ROWS_PER_STATEMENT)) {
      insert(INSERT, part, null, storageId, null, scope()).update();
    }
    if (plain.stream().anyMatch(task -> task.status() == Task.Status.PENDING)) {
      wakeAfter(Duration.ZERO);
    }
  }

  /** {@link #run(long, Task)}, for a handler whose result is a message. */
  public final <M> M run(long storageId, Task task, Parser<M> result) {
    return Protos.parseStored(result, run(storageId, task).toByteArray());
  }

  /** Submits a task and does {@link #await}. Call it outside any transaction. */
  @CanIgnoreReturnValue
  public final ByteString run(long storageId, Task task) {
    return await(submit(storageId, task));
  }

  /**
   * Waits for a task, and returns its result or throws what its handler threw. If the call that
   * waits is cancelled, the wait ends and the task goes on.
   */
  @CanIgnoreReturnValue
  public final ByteString await(String id) {
    List<TaskState> ended = new ArrayList<>();
    awaitAll(List.of(id), ANY_SCOPE, null, ended::addAll);
    return ended.getFirst().result();
  }

  /** Reports tasks as they end, and fails if some have not when the time is up. */
  public final void awaitAll(
      Collection<String> ids, Duration timeout, Consumer<List<TaskState>> ended) {
    awaitAll(ids, scope(), timeout, ended);
  }

  private void awaitAll(
      Collection<String> ids,
      String scope,
      @Nullable Duration timeout,
      Consumer<List<TaskState>> ended) {
    long start = System.nanoTime();
    Collection<String> waiting = ids;
    // One row is cheap to read, so its end is noticed within an eighth of the time waited.
    int growth = ids.size() == 1 ? 8 : 2;
    for (long pause = 2; ; pause = Math.min(MAX_POLL_MILLIS, pause + Math.ceilDiv(pause, growth))) {
      Map<Boolean, List<TaskState>> pending =
          find(waiting, scope).stream()
              .collect(Collectors.partitioningBy(state -> state.status() == Task.Status.PENDING));
      Lists.partition(requireNonNull(pending.get(false)), ROWS_PER_STATEMENT).forEach(ended);
      waiting = requireNonNull(pending.get(true)).stream().map(TaskState::id).toList();
      if (waiting.isEmpty()) {
        return;
      }
      if (timeout != null && Duration.ofNanos(System.nanoTime() - start).compareTo(timeout) >= 0) {
        throw new ReelhouseException(
            ErrorCode.DEADLINE_EXCEEDED, waiting.size() + " tasks are still running");
      }
      Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(pause));
      Rpcs.checkNotCancelled();
    }
  }

  /**
   * Makes a system task with a key recur, with this pause after each run, until {@link
   * #cancelByKey}. If it recurs already, it only runs no later than {@code task} would.
   */
  public final void schedule(long storageId, Task task, Duration interval) {
    requireNonNull(task.key, "A recurring task needs a key");
    task.interval = interval;
    submit(storageId, task.system());
  }

  /**
   * Declares a task that recurs for as long as the service exists, on one replica each time. Call
   * it while the beans are made. Its first run ever is one interval away.
   */
  public final void declareRoutine(Task task, Duration interval) {
    String key = requireNonNull(task.key, "A recurring task needs a key");
    routines.add(
        () -> {
          int scheduled =
              sql("""
                  UPDATE %s SET interval_millis = ?,
                    not_before = least(not_before, now() + ? * interval '1 millisecond')
                  WHERE kind = ? AND dedup_key = ? AND status = 'pending'
                  """)
                  .params(interval.toMillis(), interval.toMillis(), task.kind(), key)
                  .update();
          if (scheduled == 0) {
            schedule(0, task.after(interval), interval);
          }
        });
  }

  /** The tasks with these ids, each once. Without ids, the newest that users asked for. */
  public final List<TaskState> find(Collection<String> ids) {
    return find(ids, scope());
  }

  /** For a task that outlasts the token that it was started with. */
  public final TaskState findInAnyScope(String id) {
    return find(List.of(id), ANY_SCOPE).getFirst();
  }

  private List<TaskState> find(Collection<String> ids, String scope) {
    if (ids.isEmpty()) {
      return select(
          IN_SCOPE + " AND NOT t.system AND t.parent_id IS NULL ORDER BY t.created_at DESC LIMIT ?",
          scope,
          MAX_LISTED);
    }
    Map<String, TaskState> states = new LinkedHashMap<>();
    ids.forEach(id -> states.put(id, TaskState.unknown(id)));
    select(IN_SCOPE + " AND t.id = ANY (?)", scope, toArray(ids))
        .forEach(state -> states.put(state.id(), state));
    return List.copyOf(states.values());
  }

  /** The oldest tasks that wait or run: all, or those that the calls of one trace submitted. */
  final List<TaskState> pending(String traceId, boolean withSystemTasks) {
    String pending =
        "t.status = 'pending' AND t.parent_id IS NULL AND (? OR NOT t.system) AND " + IN_SCOPE;
    String oldest = " ORDER BY t.created_at LIMIT 1000";
    return traceId.isEmpty()
        ? select(pending + oldest, withSystemTasks, scope())
        : select(
            pending + " AND t.trace_id = ?" + oldest,
            withSystemTasks,
            scope(),
            requireNonNull(storable(traceId)));
  }

  /** A cancelled task and its children can no longer commit. One that has ended stays as it is. */
  public final void cancel(Collection<String> ids) {
    cancelWhere(IN_SCOPE + " AND id = ANY (?) AND NOT system", scope(), toArray(ids));
  }

  public final void cancelInAnyScope(Collection<String> ids) {
    cancelWhere("id = ANY (?)", (Object) toArray(ids));
  }

  /** Cancels the tasks of this kind and key, and ends their recurrence. */
  public final void cancelByKey(String kind, String key) {
    cancelWhere("kind = ? AND dedup_key = ?", kind, requireNonNull(storable(key)));
  }

  /**
   * Deletes the task of this kind and key that has yet to start, and says whether there was one.
   */
  public final boolean withdraw(String kind, String key) {
    return sql("DELETE FROM %s WHERE " + UNSTARTED).param(kind).param(storable(key)).update() > 0;
  }

  /** Ends the delay of the task of this kind and key that has yet to start, if there is one. */
  public final void startNow(String kind, String key) {
    sql("UPDATE %s SET not_before = now() WHERE " + UNSTARTED)
        .param(kind)
        .param(storable(key))
        .update();
    wakeAfter(Duration.ZERO);
  }

  private void cancelWhere(String condition, Object... values) {
    inTransaction(
        () -> {
          List<String> parents =
              sql("""
                      UPDATE %s t SET status = 'cancelled', lease_until = NULL, payload = NULL,
                        checkpoint = NULL, updated_at = now()
                      WHERE status = 'pending' AND
                      """
                      + condition
                      + " RETURNING id")
                  .params(values)
                  .query((row, _) -> row.getString("id"))
                  .list();
          // A statement of its own sees the children of a fork that the first one waited for.
          sql("DELETE FROM %s WHERE parent_id = ANY (?)").param(toArray(parents)).update();
        });
  }

  /** Forgets the tasks that ended before this time, and says how many. */
  public final int purge(Instant cutoff) {
    return sql("""
            DELETE FROM %s
            WHERE created_at < ? AND updated_at < ? AND status <> 'pending' AND parent_id IS NULL
            """)
        .params(Timestamp.from(cutoff), Timestamp.from(cutoff))
        .update();
  }

  /** Messages quote names from files, and PostgreSQL refuses a NUL. */
  public static @Nullable String storable(@Nullable String text) {
    return text == null ? null : text.replace('\0', '\uFFFD');
  }

  public static String[] toArray(Collection<String> texts) {
    return texts.stream().map(TaskQueue::storable).toArray(String[]::new);
  }

  /** The tasks {@code t} that meet a condition, which may go on to order and limit them. */
  protected final List<TaskState> select(String condition, Object... values) {
    return sql(TaskState.SELECT + "WHERE " + condition)
        .params(values)
        .query((row, _) -> TaskState.read(row))
        .list();
  }

  /** A statement in which {@code %1$s} stands for the table. */
  protected final JdbcClient.StatementSpec sql(String template) {
    return jdbc.sql(template.formatted(service + ".tasks"));
  }

  void insertChildren(String parentId, long storageId, String scope, List<Task> children) {
    for (int first = 0; first < children.size(); first += ROWS_PER_STATEMENT) {
      var part = children.subList(first, Math.min(children.size(), first + ROWS_PER_STATEMENT));
      insert(INSERT, part, first, storageId, parentId, scope).update();
    }
    wakeAfter(Duration.ZERO);
  }

  private JdbcClient.StatementSpec insert(
      String statement,
      List<Task> tasks,
      @Nullable Integer siblingsBefore,
      long storageId,
      @Nullable String parentId,
      String scope) {
    Caller caller = Caller.current();
    // Each run of a recurring task gets a trace of its own, as does a task that no call submitted.
    boolean traced = tasks.getFirst().interval == null && !caller.traceId().matches("0+");
    String trace = traced ? caller.traceId() : null;
    return sql(statement)
        .param(siblingsBefore)
        .param(storageId)
        .param(parentId)
        .param(caller.user())
        .param(scope)
        .param(trace)
        .param(texts(tasks, Task::id))
        .param(texts(tasks, Task::kind))
        .param(texts(tasks, Task::subject))
        .param(texts(tasks, task -> task.status().text()))
        .param(texts(tasks, Task::message))
        .param(tasks.stream().map(task -> task.payload().toByteArray()).toArray(byte[][]::new))
        .param(texts(tasks, task -> parentId == null ? task.key : null))
        .param(texts(tasks, Task::effectiveMutex))
        .param(tasks.stream().mapToLong(task -> task.delay.toMillis()).toArray())
        .param(
            tasks.stream()
                .map(task -> task.interval == null ? null : task.interval.toMillis())
                .toArray(Long[]::new))
        .param(tasks.stream().map(task -> task.system).toArray(Boolean[]::new))
        .param(tasks.stream().mapToLong(task -> task.weight).toArray());
  }

  private static String[] texts(List<Task> tasks, Function<Task, @Nullable String> value) {
    return tasks.stream().map(task -> storable(value.apply(task))).toArray(String[]::new);
  }

  void scheduleRoutines() {
    routines.forEach(Runnable::run);
  }

  void inTransaction(Runnable work) {
    transactions.executeWithoutResult(_ -> work.run());
  }

  void onWork(Runnable wakeRunner) {
    this.wakeRunner = wakeRunner;
  }

  /** Saves this replica's runner the wait for its next poll. */
  void wakeAfter(Duration delay) {
    if (delay.isZero()) {
      afterCommit(wakeRunner);
    } else if (delay.compareTo(TaskRunner.POLL_INTERVAL.multipliedBy(5)) < 0) {
      afterCommit(
          () ->
              CompletableFuture.delayedExecutor(delay.toMillis(), MILLISECONDS, Runnable::run)
                  .execute(wakeRunner));
    }
  }

  static void afterCommit(Runnable action) {
    if (!TransactionSynchronizationManager.isSynchronizationActive()) {
      action.run();
      return;
    }
    TransactionSynchronizationManager.registerSynchronization(
        new TransactionSynchronization() {
          @Override
          public void afterCommit() {
            action.run();
          }
        });
  }

  protected static String scope() {
    Caller caller = Caller.current();
    return caller.scope().isLimited() ? caller.scope().id() + ":" + caller.user() : ANY_SCOPE;
  }
}
