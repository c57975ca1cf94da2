package dev.reelhouse.common.memory;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;

/**
 * Grants reservations from the share for work.
 *
 * <p>No starvation: a request passes an earlier one only if it leaves that one room, once the work
 * that was running before it has ended.
 *
 * <p>No deadlock: a thread that already holds memory skips the queue, and waits only if its request
 * fits beside all that waiting threads hold. So the last one to wait can always go on.
 */
final class WorkPool {
  /** Told, outside the lock, that the reserved bytes have changed. */
  interface Listener {
    void changed(boolean mayBlock);
  }

  private record Request(Reservation reservation, long moreBytes, Thread thread, long arrival) {}

  private static final long CANCELLATION_CHECK_NANOS = Duration.ofMillis(100).toNanos();

  private static final int URGENT_SHARE = 16;

  private final long capacity;
  private final Duration maxWait;
  private final BooleanSupplier cancelled;
  private final Listener listener;

  private final Lock lock = new ReentrantLock();
  private final Condition released = lock.newCondition();
  private final Set<Reservation> granted = new HashSet<>();
  private final List<Request> queue = new ArrayList<>();
  private long arrivals;
  private volatile long reservedBytes;
  private volatile int waiting;

  WorkPool(long capacity, Duration maxWait, BooleanSupplier cancelled, Listener listener) {
    this.capacity = capacity;
    this.maxWait = maxWait;
    this.cancelled = cancelled;
    this.listener = listener;
  }

  long capacity() {
    return capacity;
  }

  long reservedBytes() {
    return reservedBytes;
  }

  int waiting() {
    return waiting;
  }

  boolean tryResize(Reservation reservation, long bytes) {
    lock.lock();
    try {
      Request request = request(reservation, bytes);
      if (!mayGrant(request)) {
        return false;
      }
      grant(request);
    } finally {
      lock.unlock();
    }
    listener.changed(false);
    return true;
  }

  void resize(Reservation reservation, long bytes, Runnable whileWaiting) {
    MemoryAccount account = reservation.account;
    if (bytes > account.limitBytes()) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "This needs %d MiB of memory, and the server has %d MiB for %s. It needs a larger heap"
              .formatted(mebibytes(bytes), account.limitBytes() >> 20, account.name()));
    }
    Request request;
    lock.lock();
    try {
      request = request(reservation, bytes);
      if (!mayGrant(request)) {
        awaitRoom(request, whileWaiting);
      }
      grant(request);
    } finally {
      lock.unlock();
    }
    listener.changed(request.moreBytes > 0);
  }

  void close(Reservation reservation) {
    lock.lock();
    try {
      grant(request(reservation, 0));
      reservation.closed = true;
    } finally {
      lock.unlock();
    }
    listener.changed(false);
  }

  private Request request(Reservation reservation, long bytes) {
    if (bytes < 0) {
      throw new IllegalArgumentException("A reservation of " + bytes + " bytes");
    }
    return new Request(reservation, bytes - reservation.bytes, Thread.currentThread(), ++arrivals);
  }

  private void awaitRoom(Request request, Runnable whileWaiting) {
    queue.add(request);
    waiting = queue.size();
    try {
      Set<Thread> blocked = new HashSet<>();
      queue.forEach(other -> blocked.add(other.thread));
      if (holdsMemory(request)
          && !fitsBeside(
              request, held -> held == request.reservation || blocked.contains(held.owner))) {
        throw busy(request);
      }
      long deadline = System.nanoTime() + maxWait.toNanos();
      long nextTick = System.nanoTime();
      while (!mayGrant(request)) {
        long left = deadline - System.nanoTime();
        if (cancelled.getAsBoolean()) {
          throw cancellation();
        }
        if (left <= 0) {
          throw busy(request);
        }
        if (System.nanoTime() - nextTick >= 0) {
          nextTick = System.nanoTime() + CANCELLATION_CHECK_NANOS;
          whileWaiting.run();
        }
        var _ = released.awaitNanos(Math.min(left, CANCELLATION_CHECK_NANOS));
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw cancellation();
    } finally {
      queue.remove(request);
      waiting = queue.size();
      released.signalAll();
    }
  }

  private boolean mayGrant(Request request) {
    if (request.moreBytes <= 0 || request.reservation.closed) {
      return true;
    }
    MemoryAccount account = request.reservation.account;
    if (request.moreBytes > account.limitBytes() - account.reservedBytes) {
      return false;
    }
    if (request.reservation.queueing == Reservation.Queueing.URGENT
        && request.moreBytes <= capacity / URGENT_SHARE - account.reservedBytes) {
      return true;
    }
    if (request.moreBytes > capacity - reservedBytes) {
      return false;
    }
    if (queue.isEmpty() || holdsMemory(request)) {
      return true;
    }
    for (Request earlier : queue) {
      if (earlier.arrival < request.arrival && !leavesRoom(request, earlier)) {
        return false;
      }
    }
    return true;
  }

  private boolean holdsMemory(Request request) {
    return request.reservation.bytes > 0
        || granted.stream().anyMatch(held -> held.owner == request.thread);
  }

  /** Whether {@code earlier} still fits beside {@code later}, and all others that passed it. */
  private boolean leavesRoom(Request later, Request earlier) {
    Predicate<Reservation> stays =
        held -> held.arrival > earlier.arrival || held.owner == earlier.thread;
    MemoryAccount account = earlier.reservation.account;
    long both = earlier.moreBytes + later.moreBytes;
    return both + sum(stays) <= capacity
        && (later.reservation.account != account
            || both + sum(stays.and(held -> held.account == account)) <= account.limitBytes());
  }

  private boolean fitsBeside(Request request, Predicate<Reservation> stays) {
    MemoryAccount account = request.reservation.account;
    return request.moreBytes + sum(stays) <= capacity
        && request.moreBytes + sum(stays.and(held -> held.account == account))
            <= account.limitBytes();
  }

  private long sum(Predicate<Reservation> which) {
    return granted.stream().filter(which).mapToLong(held -> held.bytes).sum();
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // Every writer holds the lock.
  private void grant(Request request) {
    Reservation reservation = request.reservation;
    if (reservation.closed || request.moreBytes == 0) {
      return;
    }
    if (reservation.bytes == 0) {
      reservation.arrival = request.arrival;
      granted.add(reservation);
    }
    reservation.bytes += request.moreBytes;
    reservation.account.reservedBytes += request.moreBytes;
    reservedBytes += request.moreBytes;
    if (request.moreBytes > 0) {
      reservation.owner =
          reservation.queueing == Reservation.Queueing.STANDING ? null : request.thread;
      return;
    }
    if (reservation.bytes == 0) {
      granted.remove(reservation);
    }
    released.signalAll();
  }

  private ReelhouseException busy(Request request) {
    return new ReelhouseException(
        ErrorCode.BUSY,
        "The server has no room for %d MiB of %s: other work holds %d of its %d MiB. Try again"
            .formatted(
                mebibytes(request.moreBytes),
                request.reservation.account.name(),
                reservedBytes >> 20,
                capacity >> 20));
  }

  private static ReelhouseException cancellation() {
    return new ReelhouseException(
        ErrorCode.CANCELLED, "The call was cancelled while it waited for memory");
  }

  private static long mebibytes(long bytes) {
    return Math.ceilDiv(bytes, 1 << 20);
  }
}
