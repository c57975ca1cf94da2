package dev.reelhouse.common.memory;

import org.jspecify.annotations.Nullable;

/** Heap that one piece of work may allocate until it closes this. Any thread may close it. */
public final class Reservation implements AutoCloseable {
  /** {@link MemoryAccount} describes each. */
  enum Queueing {
    USUAL,
    STANDING,
    URGENT
  }

  final MemoryAccount account;
  final Queueing queueing;
  private final WorkPool pool;

  // The pool's lock guards these.
  volatile long bytes;
  boolean closed;

  /** The thread that last enlarged it. While that thread waits, these bytes will not come free. */
  @Nullable Thread owner;

  /** When it asked for its first bytes, in the pool's count of requests. */
  long arrival;

  Reservation(MemoryAccount account, WorkPool pool, Queueing queueing) {
    this.queueing = queueing;
    this.account = account;
    this.pool = pool;
  }

  public long bytes() {
    return bytes;
  }

  /**
   * Sets the size, and waits for room if that is larger. A failure leaves the size as it was.
   *
   * @throws dev.reelhouse.common.ReelhouseException {@code BUSY} if no room came in time, or if
   *     waiting could deadlock; {@code LIMIT_EXCEEDED} if the size is past the account's limit;
   *     {@code CANCELLED} if the call was cancelled or the thread interrupted
   */
  public void resize(long newBytes) {
    resize(newBytes, () -> {});
  }

  /** The same, and runs {@code whileWaiting}, which must not block, a few times a second. */
  public void resize(long newBytes, Runnable whileWaiting) {
    if (newBytes != bytes) {
      pool.resize(this, newBytes, whileWaiting);
    }
  }

  /**
   * Sets the size, and if there is no room, queues for it empty. Unlike {@link #resize}, this is
   * not refused to avoid a deadlock. It suits work that holds little of its memory at this point.
   */
  public void exchange(long newBytes, Runnable whileWaiting) {
    if (!tryResize(newBytes)) {
      resize(0);
      resize(newBytes, whileWaiting);
    }
  }

  /** Sets the size if there is room now. */
  public boolean tryResize(long newBytes) {
    return newBytes == bytes || pool.tryResize(this, newBytes);
  }

  /** Gives the bytes back for good. Closing twice is harmless. */
  @Override
  public void close() {
    pool.close(this);
  }
}
