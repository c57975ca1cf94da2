package dev.reelhouse.service;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import io.grpc.Context;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.SequencedSet;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Calls that are waiting for their clients to send or to take something.
 *
 * <p>A training job may pause between two batches for a long time, so the timeout is long. A wait
 * ends sooner only when another call needs what this one holds: see {@link #endLongest}.
 */
public final class ClientWaits {
  /** A shorter wait is ordinary flow control, and no reason to end a call. */
  private static final Duration STALLED = Duration.ofSeconds(5);

  private final Duration timeout;

  /** The longest first. */
  private final SequencedSet<Wait> waits = new LinkedHashSet<>();

  private boolean timerSet;

  public ClientWaits(Duration timeout) {
    this.timeout = timeout;
  }

  /**
   * Notes that the call of this context waits, until the result is closed.
   *
   * @param end makes the call fail with the given error. It must not block
   */
  public synchronized Wait begin(Context call, Consumer<ReelhouseException> end) {
    Wait wait = new Wait(call, end);
    waits.add(wait);
    if (!timerSet) {
      setTimer();
    }
    return wait;
  }

  /**
   * Ends the call that has been stalled longest, of those that {@code holdsIt} accepts.
   *
   * @param needed what other calls need, such as "its memory"
   * @return the context of that call, or null if none is stalled
   */
  public @Nullable Context endLongest(String needed, Predicate<Context> holdsIt) {
    Wait wait = removeLongest(STALLED, holdsIt);
    if (wait == null) {
      return null;
    }
    String message = "The client kept this call waiting for %d s, and other calls needed %s";
    wait.end.accept(
        new ReelhouseException(
            ErrorCode.BUSY, message.formatted(wait.elapsed().toSeconds(), needed)));
    return wait.call;
  }

  private void endOverdue() {
    try {
      for (Wait wait; (wait = removeLongest(timeout, _ -> true)) != null; ) {
        wait.end.accept(
            new ReelhouseException(
                ErrorCode.DEADLINE_EXCEEDED,
                "The client neither sent nor took anything for " + timeout.toSeconds() + " s"));
      }
    } finally {
      setTimer();
    }
  }

  /** One timer serves all, since the first wait is the first to run out. */
  private synchronized void setTimer() {
    timerSet = !waits.isEmpty();
    if (timerSet) {
      long nanos = timeout.minus(waits.getFirst().elapsed()).toNanos();
      var _ = ForkJoinPool.commonPool().schedule(this::endOverdue, nanos, TimeUnit.NANOSECONDS);
    }
  }

  private synchronized @Nullable Wait removeLongest(Duration atLeast, Predicate<Context> among) {
    Wait longest =
        waits.stream()
            .takeWhile(wait -> wait.elapsed().compareTo(atLeast) >= 0)
            .filter(wait -> among.test(wait.call))
            .findFirst()
            .orElse(null);
    waits.remove(longest);
    return longest;
  }

  /** One wait of one call. */
  public final class Wait implements AutoCloseable {
    private final Context call;
    private final Consumer<ReelhouseException> end;
    private volatile long startNanos = System.nanoTime();

    private Wait(Context call, Consumer<ReelhouseException> end) {
      this.call = call;
      this.end = end;
    }

    /** The client has made progress, and the call waits for more. Does nothing once it is over. */
    public void restart() {
      synchronized (ClientWaits.this) {
        if (waits.remove(this)) {
          startNanos = System.nanoTime();
          waits.add(this);
        }
      }
    }

    @Override
    public void close() {
      synchronized (ClientWaits.this) {
        waits.remove(this);
      }
    }

    private Duration elapsed() {
      return Duration.ofNanos(System.nanoTime() - startNanos);
    }
  }
}
