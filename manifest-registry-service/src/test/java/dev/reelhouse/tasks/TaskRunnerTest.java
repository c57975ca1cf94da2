package dev.reelhouse.tasks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.google.common.util.concurrent.Uninterruptibles;
import com.google.protobuf.ByteString;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.tasks.Tasks;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.transaction.support.TransactionTemplate;

/** Runners of the test's own, with its own kind of task, on the registry's table. */
@Timeout(120)
class TaskRunnerTest {
  private final TestRegistry registry = TestRegistry.first();
  private final TaskQueue tasks = registry.bean(Tasks.class);
  private final String kind = "test-" + RandomIds.next();
  private final long dataset = RandomIds.next();
  private final MemoryBudget budget = MemoryBudget.of(1000);
  private final List<TaskRunner> runners = new ArrayList<>();
  private ConcurrencyClass concurrency = ConcurrencyClass.LIGHT;

  @AfterEach
  void stopRunners() {
    runners.forEach(TaskRunner::stop);
    tasks.onWork(registry.bean(TaskRunner.class)::wake);
  }

  @Test
  void aCallerGetsTheResultOrTheFailure() {
    start(
        lease -> {
          switch (lease.payload().toStringUtf8()) {
            case "known" -> throw ReelhouseException.notFound("No such thing");
            case "error" -> throw new StackOverflowError();
            default -> lease.succeed(lease.payload());
          }
        });
    assertThatThrownBy(() -> tasks.run(dataset, task("known")))
        .hasMessage("No such thing")
        .isInstanceOfSatisfying(
            ReelhouseException.class, e -> assertThat(e.code()).isEqualTo(ErrorCode.NOT_FOUND));
    assertThatThrownBy(() -> tasks.run(dataset, task("error"))).hasMessageContaining("trace");
    assertThat(tasks.run(dataset, task("echo")).toStringUtf8()).isEqualTo("echo");
  }

  @Test
  void aKeyJoinsOnlyATaskThatHasNotStarted() {
    String first = tasks.submit(dataset, task("").key("k").after(Duration.ofDays(1)));
    assertThat(claim()).isNull();
    assertThat(tasks.submit(dataset, task("").key("k"))).isEqualTo(first);
    Lease running = claim();
    assertThat(running.taskId()).isEqualTo(first);

    String second = tasks.submit(dataset, task("").key("k"));
    assertThat(second).isNotEqualTo(first);
    assertThat(claim()).isNull();
    running.succeed(ByteString.EMPTY);
    assertThat(claim().taskId()).isEqualTo(second);
  }

  @Test
  void aLaterAttemptResumesFromTheCheckpointAndFencesTheEarlierOne() {
    String id = tasks.submit(dataset, task(""));
    Lease first = claim();
    first.saveCheckpoint(bytes("kept"));
    registry
        .bean(TransactionTemplate.class)
        .executeWithoutResult(
            transaction -> {
              first.saveCheckpoint(bytes("rolled back"));
              transaction.setRollbackOnly();
            });
    assertThat(first.checkpoint()).isEqualTo(bytes("kept"));
    first.progress(3, 4);
    first.renew(Duration.ZERO);
    assertThat(tasks.findInAnyScope(id).done()).isEqualTo(3);

    Lease second = claim();
    assertThat(second.checkpoint()).isEqualTo(bytes("kept"));
    assertThatThrownBy(() -> first.succeed(bytes("first"))).hasMessageContaining("taken over");
    first.renew(Duration.ofDays(1));
    assertThatThrownBy(first::check).hasMessageContaining("taken over");
    second.succeed(bytes("second"));
    assertThat(tasks.await(id)).isEqualTo(bytes("second"));
  }

  @Test
  void cancellingAParentStopsItsChildren() {
    String id = tasks.submit(dataset, task(""));
    claim().fork(List.of(task("").weight(30), task("").weight(10), task("").weight(60)));
    claim().succeed(ByteString.EMPTY);
    Lease child = claim();
    child.progress(1, 2);
    child.renew(Duration.ofDays(1));
    assertThat(registry.bean(Tasks.class).newest(dataset, false, 10))
        .singleElement()
        .extracting(TaskState::id, TaskState::done, TaskState::total)
        .containsExactly(id, 35L, 100L);

    tasks.cancel(List.of(id));
    assertThatThrownBy(() -> child.succeed(ByteString.EMPTY)).hasMessageContaining("cancelled");
    assertThatThrownBy(() -> tasks.await(id)).hasMessageContaining("cancelled");
    assertThat(claim()).isNull();
    assertThat(rows()).isOne();
  }

  /** Each task sums a range, by itself or through children, and some share a mutex. */
  @Test
  void runnersFinishRandomTreesTogetherAndKeepToMutexes() {
    Set<Long> mutexesInUse = ConcurrentHashMap.newKeySet();
    Consumer<Lease> run =
        lease -> {
          long[] range = Stream.of(text(lease).split(" ")).mapToLong(Long::parseLong).toArray();
          if (range[0] == range[1]) {
            assertThat(mutexesInUse.add(range[0] % 3)).isTrue();
            Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(2));
            mutexesInUse.remove(range[0] % 3);
            lease.succeed(bytes(range[0]));
          } else {
            long cut = new Random(range[0] * 31 + range[1]).nextLong(range[0], range[1]);
            lease.fork(List.of(sum(range[0], cut), sum(cut + 1, range[1])));
          }
        };
    Consumer<Lease> finish =
        lease -> {
          lease.children().forEach(TaskState::checkSucceeded);
          lease.succeed(
              bytes(
                  lease.children().stream()
                      .mapToLong(child -> Long.parseLong(child.result().toStringUtf8()))
                      .sum()));
        };
    start(run, finish);
    start(run, finish);
    assertThat(tasks.run(dataset, sum(1, 40))).isEqualTo(bytes(820));
    assertThat(rows()).isOne();
  }

  @Test
  void aRecurringTaskOutlivesFailuresInOneRow() {
    AtomicInteger runs = new AtomicInteger();
    start(
        _ -> {
          runs.incrementAndGet();
          throw ReelhouseException.invalid("Not today");
        });
    tasks.schedule(dataset, task("").key("k"), Duration.ofMillis(5));
    await().until(() -> runs.get() > 5);
    assertThat(rows()).isOne();
    assertThat(registry.bean(Tasks.class).newest(dataset, false, 10)).isEmpty();
  }

  @Test
  void theHeapBoundsHowManyRunAndAStoppedRunnerHandsThemBack() {
    concurrency = new ConcurrencyClass("large", 140, 100);
    CountDownLatch never = new CountDownLatch(1);
    start(
        lease -> {
          while (!Uninterruptibles.awaitUninterruptibly(never, Duration.ofMillis(10))) {
            lease.check();
          }
        });
    List<Task> all = IntStream.range(0, 5).mapToObj(_ -> task("")).toList();
    List<String> ids = all.stream().map(Task::id).toList();
    tasks.submitAll(dataset, all);
    await().until(() -> budget.reservedBytes() == 280);
    assertThat(tasks.find(ids)).filteredOn(TaskState::running).hasSize(2);

    runners.getFirst().stop();
    start(_ -> {});
    ids.forEach(tasks::await);
    await().until(() -> budget.reservedBytes() == 0);
  }

  @Test
  void aSteadyFlowOfNewTasksLetsAJobsChildrenRun() {
    concurrency = new ConcurrencyClass(kind, 0, 1);
    AtomicBoolean flowing = new AtomicBoolean(true);
    start(
        lease -> {
          if (text(lease).equals("job")) {
            tasks.submit(dataset, task("flow"));
            lease.fork(List.of(task("part")));
          } else if (text(lease).equals("flow") && flowing.get()) {
            tasks.submit(dataset, task("flow"));
            Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(50));
          }
        },
        lease -> lease.succeed(bytes(lease.children().size())));

    assertThat(tasks.run(dataset, task("job"))).isEqualTo(bytes(1));
    flowing.set(false);
  }

  @Test
  void waitingNeverEndsQuietlyOnAPendingOrUnknownTask() {
    List<TaskState> ended = new ArrayList<>();
    List<String> ids = List.of(tasks.submit(dataset, task("")), "no\0such");
    assertThatThrownBy(() -> tasks.awaitAll(ids, Duration.ZERO, ended::addAll))
        .hasMessageContaining("1 tasks");
    assertThat(ended).map(TaskState::status).containsExactly(Task.Status.FAILED);
  }

  private Task task(String payload) {
    return Task.pending(kind, "test", bytes(payload));
  }

  private Task sum(long first, long last) {
    Task task = task(first + " " + last);
    return first == last ? task.mutex(kind + first % 3) : task;
  }

  private Lease claim() {
    return TaskClaims.claim(
            tasks, List.of(kind), TaskClaims.Order.TURNS, "test", Duration.ofDays(1))
        .orElse(null);
  }

  private long rows() {
    return tasks
        .sql("SELECT count(*) FROM %s WHERE kind = ?")
        .param(kind)
        .query(Long.class)
        .single();
  }

  private static String text(Lease lease) {
    return lease.payload().toStringUtf8();
  }

  private static ByteString bytes(Object value) {
    return ByteString.copyFromUtf8(value.toString());
  }

  private void start(Consumer<Lease> run) {
    start(run, _ -> {});
  }

  private void start(Consumer<Lease> run, Consumer<Lease> finish) {
    TaskHandler handler =
        new TaskHandler() {
          @Override
          public String kind() {
            return kind;
          }

          @Override
          public ConcurrencyClass concurrency() {
            return concurrency;
          }

          @Override
          public void run(Lease lease) {
            run.accept(lease);
          }

          @Override
          public void finish(Lease lease) {
            finish.accept(lease);
          }
        };
    var handlers =
        new ObjectProvider<TaskHandler>() {
          @Override
          public Stream<TaskHandler> stream() {
            return Stream.of(handler);
          }
        };
    runners.add(new TaskRunner(List.of(tasks), handlers, budget, new SimpleMeterRegistry()));
    runners.getLast().start();
  }
}
