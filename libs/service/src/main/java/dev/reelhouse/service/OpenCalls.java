package dev.reelhouse.service;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import io.grpc.Context;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.SequencedSet;
import java.util.function.Consumer;

/**
 * A cap on calls. While there is room, a call may wait for a slow client up to the stall timeout.
 * Once there is none, a new call ends the one that has waited longest, and takes its place.
 */
public final class OpenCalls {
  /** A shorter wait for a client is ordinary flow control, and no reason to end a call. */
  private static final Duration MIN_STALL = Duration.ofSeconds(2);

  private static final Context.Key<OpenCalls> KEY =
      Context.keyWithDefault("open calls", new OpenCalls(Integer.MAX_VALUE, Duration.ofHours(1)));

  private final int limit;
  private final Duration stallTimeout;

  /** The longest first. */
  private final SequencedSet<ClientWait> waits = new LinkedHashSet<>();

  private int open;

  public OpenCalls(int limit, Duration stallTimeout) {
    this.limit = limit;
    this.stallTimeout = stallTimeout;
  }

  /** The cap of the port on which the call of this context arrived. */
  public static OpenCalls in(Context context) {
    return KEY.get(context);
  }

  public Context addTo(Context context) {
    return context.withValue(KEY, this);
  }

  public Duration stallTimeout() {
    return stallTimeout;
  }

  public synchronized int count() {
    return open;
  }

  /** Counts a call until {@link #leave}, or throws {@code BUSY}. */
  public void enter() {
    ClientWait stalled = null;
    synchronized (this) {
      if (open >= limit) {
        if (waits.isEmpty() || waits.getFirst().elapsed().compareTo(MIN_STALL) < 0) {
          throw new ReelhouseException(
              ErrorCode.BUSY, "The server has its limit of " + limit + " open calls; try again");
        }
        stalled = waits.removeFirst();
      }
      open++;
    }
    if (stalled != null) {
      stalled.end.accept(
          new ReelhouseException(
              ErrorCode.BUSY,
              "The client kept this call waiting for %d s, and the server needed its place among %d"
                  .formatted(stalled.elapsed().toSeconds(), limit)));
    }
  }

  public synchronized void leave() {
    open--;
  }

  /**
   * Notes that a call waits for its client, until the result is closed.
   *
   * @param end makes the call fail with the given error, without blocking
   */
  public synchronized ClientWait waitForClient(Consumer<ReelhouseException> end) {
    ClientWait wait = new ClientWait(end);
    waits.add(wait);
    return wait;
  }

  /** The error of a call that has waited for the whole stall timeout. */
  public ReelhouseException stalled() {
    return new ReelhouseException(
        ErrorCode.DEADLINE_EXCEEDED,
        "The client neither sent nor took a message for " + stallTimeout.toSeconds() + " s");
  }

  /** One wait of one call. */
  public final class ClientWait implements AutoCloseable {
    private final long startNanos = System.nanoTime();
    private final Consumer<ReelhouseException> end;

    private ClientWait(Consumer<ReelhouseException> end) {
      this.end = end;
    }

    private Duration elapsed() {
      return Duration.ofNanos(System.nanoTime() - startNanos);
    }

    @Override
    public void close() {
      synchronized (OpenCalls.this) {
        waits.remove(this);
      }
    }
  }
}
