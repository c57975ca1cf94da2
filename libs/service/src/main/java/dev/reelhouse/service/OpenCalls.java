package dev.reelhouse.service;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import io.grpc.Context;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;

/** A cap on calls. At the cap, a new call ends the longest stalled one and takes its place. */
public final class OpenCalls {
  private static final Context.Key<OpenCalls> KEY =
      Context.keyWithDefault("open calls", new OpenCalls(Integer.MAX_VALUE, Duration.ofHours(1)));

  private final int limit;
  private final ClientWaits waits;
  private final AtomicInteger open = new AtomicInteger();

  public OpenCalls(int limit, Duration stallTimeout) {
    this.limit = limit;
    waits = new ClientWaits(stallTimeout);
  }

  /** The cap on threads of the port at which the call of this context arrived. */
  public static OpenCalls in(Context context) {
    return KEY.get(context);
  }

  public Context addTo(Context context) {
    return context.withValue(KEY, this);
  }

  /** Those of these calls that are waiting for their clients. */
  public ClientWaits waits() {
    return waits;
  }

  public int count() {
    return open.get();
  }

  /** Counts a call until {@link #leave}, or throws {@code BUSY}. */
  public void enter() {
    if (open.incrementAndGet() > limit && waits.endLongest("its place", _ -> true) == null) {
      leave();
      throw new ReelhouseException(
          ErrorCode.BUSY, "The server has its limit of " + limit + " such calls open; try again");
    }
  }

  public void leave() {
    open.decrementAndGet();
  }
}
