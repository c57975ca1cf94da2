package dev.reelhouse.cli.warmup;

import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.locks.LockSupport;

/**
 * Makes the warm-up give way to the real server, whose meters tell when it is at work.
 *
 * <p>A low thread priority would not do. The warm-up's calls run on the threads that real calls run
 * on, and Linux lets no thread take its priority back.
 */
final class Pace {
  private static final Duration QUIET = Duration.ofSeconds(1);
  private static final Duration LOOK_INTERVAL = Duration.ofMillis(5);
  private static final Set<String> ENDED_CALLS = Set.of("reelhouse.requests", "grpc.server");
  private static final Set<String> OPEN_WORK =
      Set.of("reelhouse.calls.open", "reelhouse.fetch.streams", "reelhouse.tasks.running");

  private final MeterRegistry meters;
  private final long deadlineNanos;
  private long quietFromNanos = System.nanoTime();
  private long nextLookNanos = System.nanoTime();
  private long endedCalls;
  private volatile boolean stopped;

  Pace(MeterRegistry meters, Duration limit) {
    this.meters = meters;
    deadlineNanos = System.nanoTime() + limit.toNanos();
  }

  /**
   * Returns once the real server has had nothing to do for a second.
   *
   * @throws CancellationException if the time is up, or {@link #stop} was called
   */
  void awaitTurn() {
    while (!isOver()) {
      if (isQuiet()) {
        return;
      }
      LockSupport.parkNanos(QUIET.toNanos() / 10);
    }
    throw new CancellationException();
  }

  synchronized boolean isQuiet() {
    long now = System.nanoTime();
    if (now - nextLookNanos >= 0) {
      nextLookNanos = now + LOOK_INTERVAL.toNanos();
      if (hasWorked()) {
        quietFromNanos = now + QUIET.toNanos();
      }
    }
    return now - quietFromNanos >= 0;
  }

  void stop() {
    stopped = true;
  }

  boolean isStopped() {
    return stopped;
  }

  boolean isOver() {
    return stopped || System.nanoTime() - deadlineNanos >= 0;
  }

  boolean isOverdueBy(Duration time) {
    return System.nanoTime() - deadlineNanos >= time.toNanos();
  }

  private boolean hasWorked() {
    long ended = 0;
    boolean open = false;
    for (Meter meter : meters.getMeters()) {
      String name = meter.getId().getName();
      if (meter instanceof Timer timer && ENDED_CALLS.contains(name)) {
        ended += timer.count();
      } else if (meter instanceof Gauge gauge && OPEN_WORK.contains(name)) {
        open |= gauge.value() > 0;
      }
    }
    boolean worked = open || ended != endedCalls;
    endedCalls = ended;
    return worked;
  }
}
