package dev.reelhouse.tasks;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Maps;
import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.Workers;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.service.Caller;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.MDC;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.context.SmartLifecycle;
import org.springframework.dao.DataAccessException;

/**
 * Claims tasks while it has slots for them, runs them, and renews their leases. A process has one,
 * for the queues of all its services, each of which imports this class.
 */
public final class TaskRunner implements SmartLifecycle {
  static final Duration POLL_INTERVAL = Duration.ofSeconds(1);

  private static final Logger LOG = LoggerFactory.getLogger(TaskRunner.class);
  private static final Duration LEASE = Duration.ofSeconds(10);
  private static final Duration RENEWAL_INTERVAL = Duration.ofMillis(500);
  private static final Duration TIDYING_INTERVAL = Duration.ofMinutes(1);

  private static final Duration OLDEST_INTERVAL = Duration.ofSeconds(5);

  private final List<TaskQueue> queues;
  private final ObjectProvider<TaskHandler> handlerBeans;
  private final MemoryBudget budget;
  private final MeterRegistry meters;
  private final String owner = RandomIds.toHex(RandomIds.next());
  private final Map<Lease, ConcurrencyClass> running = new ConcurrentHashMap<>();
  private final Semaphore wakeups = new Semaphore(0);
  private volatile Map<String, TaskHandler> handlers = Map.of();
  private volatile @Nullable Thread poller;

  /** When each class next takes its oldest task. Only the poller uses it. */
  private final Map<ConcurrencyClass, Long> oldestDueNanos = new HashMap<>();

  private long nextTidyingNanos = System.nanoTime();

  TaskRunner(
      List<TaskQueue> queues,
      ObjectProvider<TaskHandler> handlerBeans,
      MemoryBudget budget,
      MeterRegistry meters) {
    this.queues = queues;
    this.handlerBeans = handlerBeans;
    this.budget = budget;
    this.meters = meters;
    meters.gauge("reelhouse.tasks.running", running, Map::size);
    for (TaskQueue queue : queues) {
      queue.onWork(wakeups::release);
      Gauge.builder("reelhouse.tasks.waiting", queue, TaskClaims::countWaiting)
          .tag("service", queue.service)
          .register(meters);
    }
  }

  /** Looks for pending tasks now, rather than within a second. */
  public void wake() {
    wakeups.release();
  }

  @Override
  public void start() {
    handlers = Maps.uniqueIndex(handlerBeans, TaskHandler::kind);
    Thread thread = Thread.ofPlatform().daemon().name("task-claims").unstarted(this::poll);
    poller = thread;
    thread.start();
    Thread.ofPlatform().daemon().name("task-leases").start(() -> renewWhile(thread));
  }

  /** Running tasks are told to stop, and are handed back for the next replica to claim at once. */
  @Override
  public void stop() {
    poller = null;
    wake();
    List<Lease> leases = List.copyOf(running.keySet());
    leases.forEach(lease -> lease.context.cancel(null));
    survive("hand back tasks", () -> leases.forEach(Lease::handBack));
  }

  @Override
  public boolean isRunning() {
    return poller != null;
  }

  private void poll() {
    while (Thread.currentThread().equals(poller)) {
      survive("tidy the tasks", this::tidyIfDue);
      survive("claim tasks", this::claimAll);
      if (Uninterruptibles.tryAcquireUninterruptibly(wakeups, POLL_INTERVAL)) {
        wakeups.drainPermits();
      }
    }
  }

  private void renewWhile(Thread thread) {
    while (thread.equals(poller)) {
      for (Lease lease : running.keySet()) {
        survive("renew a lease", () -> lease.renew(LEASE));
      }
      Uninterruptibles.sleepUninterruptibly(RENEWAL_INTERVAL);
    }
  }

  /** If one of the runner's threads died, no task would ever run again. */
  private static void survive(String action, Runnable step) {
    try {
      try {
        step.run();
      } catch (DataAccessException e) {
        LOG.warn("Cannot {}: {}", action, e.getMessage());
      } catch (Throwable e) {
        LOG.error("Cannot {}", action, e);
      }
    } catch (Throwable _) {
      // Logging fails too when the heap is full.
    }
  }

  private void tidyIfDue() {
    if (System.nanoTime() - nextTidyingNanos >= 0) {
      nextTidyingNanos = System.nanoTime() + TIDYING_INTERVAL.toNanos();
      for (TaskQueue queue : queues) {
        queue.scheduleRoutines();
        TaskClaims.purgeSystemTasks(queue);
      }
    }
  }

  private void claimAll() {
    for (boolean found = true; found && isRunning(); ) {
      found = false;
      claimOldest();
      for (TaskQueue queue : queues) {
        if (claim(queue, _ -> true, TaskClaims.Order.TURNS) instanceof TaskHandler handler) {
          found = true;
          oldestDueNanos.putIfAbsent(
              handler.concurrency(), System.nanoTime() + OLDEST_INTERVAL.toNanos());
        }
      }
    }
  }

  /**
   * A steady flow of new tasks would keep a job's children waiting for ever. So now and then, but
   * never twice in a row, a class takes its oldest task.
   */
  private void claimOldest() {
    for (var due : Map.copyOf(oldestDueNanos).entrySet()) {
      if (System.nanoTime() - due.getValue() >= 0 && hasFreeSlot(due.getKey())) {
        oldestDueNanos.remove(due.getKey());
        for (TaskQueue queue : queues) {
          var _ = claim(queue, due.getKey()::equals, TaskClaims.Order.OLDEST);
        }
      }
    }
  }

  /** Starts a task in one of these classes, and returns its handler. Null if there is none. */
  private @Nullable TaskHandler claim(
      TaskQueue queue, Predicate<ConcurrencyClass> classes, TaskClaims.Order order) {
    List<String> kinds =
        handlers.values().stream()
            .filter(each -> classes.test(each.concurrency()) && hasFreeSlot(each.concurrency()))
            .map(TaskHandler::kind)
            .toList();
    Optional<Lease> lease = TaskClaims.claim(queue, kinds, order, owner, LEASE);
    lease.ifPresent(this::launch);
    return lease.map(claimed -> handlers.get(claimed.kind)).orElse(null);
  }

  private boolean hasFreeSlot(ConcurrencyClass concurrency) {
    return running.values().stream().filter(concurrency::equals).count()
        < concurrency.slots(budget);
  }

  private void launch(Lease lease) {
    TaskHandler handler = requireNonNull(handlers.get(lease.kind));
    running.put(lease, handler.concurrency());
    try {
      Workers.pool().execute(lease.context.wrap(() -> run(lease, handler)));
    } catch (Throwable noThread) {
      running.remove(lease);
      throw noThread;
    }
  }

  private void run(Lease lease, TaskHandler handler) {
    try (MDC.MDCCloseable _ = MDC.putCloseable("traceId", Caller.current().traceId())) {
      Timer.Sample time = Timer.start(meters);
      String outcome = TaskAttempt.run(lease, handler, budget).name().toLowerCase(Locale.ROOT);
      time.stop(meters.timer("reelhouse.tasks.duration", "kind", lease.kind));
      meters.counter("reelhouse.tasks", "kind", lease.kind, "outcome", outcome).increment();
    } finally {
      running.remove(lease);
      // As a call's context does, it ends with the work.
      lease.context.cancel(null);
      wake();
    }
  }
}
