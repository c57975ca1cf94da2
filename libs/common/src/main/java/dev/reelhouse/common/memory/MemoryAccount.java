package dev.reelhouse.common.memory;

import org.jspecify.annotations.Nullable;

/** One kind of work's use of the {@link MemoryBudget}. It has a gauge, and may have a limit. */
public final class MemoryAccount {
  private final String name;
  private final long limitBytes;
  private final WorkPool pool;

  /** Written under the pool's lock. */
  volatile long reservedBytes;

  MemoryAccount(String name, long limitBytes, WorkPool pool) {
    this.name = name;
    this.limitBytes = limitBytes;
    this.pool = pool;
  }

  /** Waits for room, and fails as {@link Reservation#resize} does. */
  public Reservation reserve(long bytes) {
    Reservation reservation = empty();
    reservation.resize(bytes);
    return reservation;
  }

  /** Never waits, so an event loop may call it. Null if there is no room now. */
  public @Nullable Reservation tryReserve(long bytes) {
    Reservation reservation = empty();
    return reservation.tryResize(bytes) ? reservation : null;
  }

  /** A reservation of nothing, to be resized as the work learns what it needs. */
  public Reservation empty() {
    return new Reservation(this, pool, Reservation.Queueing.USUAL);
  }

  /**
   * An empty reservation for a little memory that a call keeps while it queues for more. Unlike
   * others, it does not let its thread skip the queue. The account's limit must leave room for what
   * those threads queue for.
   */
  public Reservation standing() {
    return new Reservation(this, pool, Reservation.Queueing.STANDING);
  }

  /**
   * An empty reservation for short work that cannot wait, and so would lose to all that can. While
   * the account holds at most a sixteenth of the share for work, it grows even if that share is
   * full or others are queueing. The caches give up the difference.
   */
  public Reservation urgent() {
    return new Reservation(this, pool, Reservation.Queueing.URGENT);
  }

  public String name() {
    return name;
  }

  /** The most that this account's reservations can add up to, and so the largest one. */
  public long limitBytes() {
    return limitBytes;
  }

  public long reservedBytes() {
    return reservedBytes;
  }
}
