package dev.reelhouse.common.memory;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.reelhouse.common.ReelhouseException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.ToLongBiFunction;
import java.util.function.UnaryOperator;

/**
 * Divides the heap of one JVM between work, caches and headroom.
 *
 * <p>Work reserves from a {@link MemoryAccount} before it allocates. Caches have a share of their
 * own, and borrow what work leaves free until work asks for it. Nothing is counted against the
 * headroom: it is for small objects and for the garbage collector.
 */
public final class MemoryBudget {
  /**
   * Fractions of the heap.
   *
   * @param work what all reservations may add up to
   * @param caches what the caches keep even when work has taken all of its share
   */
  public record Shares(double work, double caches, double headroom) {
    public static final Shares DEFAULT = new Shares(0.6, 0.15, 0.25);

    public Shares {
      if (!(work > 0 && caches > 0 && headroom > 0) || work + caches + headroom > 1 + 1e-9) {
        throw ReelhouseException.invalid(
            ("The shares of the heap must each be above 0, and add up to at most 1:"
                    + " work has %s, caches %s and headroom %s")
                .formatted(work, caches, headroom));
      }
    }
  }

  /** Hears of each account and cache as it is made, to give it gauges. */
  public interface Observer {
    default void accountOpened(MemoryAccount account) {}

    default void cacheCreated(String name, Cache<?, ?> cache) {}
  }

  /** The part of the share for work that caches may borrow. The rest is always ready for use. */
  private static final double LENDABLE = 0.6;

  private final long heapBytes;
  private final Observer observer;
  private final WorkPool work;
  private final CachePool caches;
  private final Map<String, MemoryAccount> accounts = new ConcurrentHashMap<>();

  /**
   * @param maxWait how long a reservation waits for room before it is refused
   * @param cancelled whether the call on the current thread was cancelled, which ends its wait
   */
  public MemoryBudget(
      long heapBytes,
      Shares shares,
      Duration maxWait,
      BooleanSupplier cancelled,
      Observer observer) {
    this.heapBytes = heapBytes;
    this.observer = observer;
    long workBytes = (long) (heapBytes * shares.work());
    long cacheBytes = (long) (heapBytes * shares.caches());
    long lendable = (long) (workBytes * LENDABLE);
    work = new WorkPool(workBytes, maxWait, cancelled, this::reservationsChanged);
    caches =
        new CachePool(
            () -> Math.max(0, cacheBytes + Math.min(lendable, workBytes - work.reservedBytes())));
  }

  /** A budget with the default shares, for a command or a test. A service has a bean instead. */
  public static MemoryBudget of(long heapBytes) {
    return new MemoryBudget(
        heapBytes, Shares.DEFAULT, Duration.ofSeconds(30), () -> false, new Observer() {});
  }

  /** A budget that refuses nothing, for code that runs outside a server or under a reservation. */
  public static MemoryBudget unlimited() {
    return of(1L << 50);
  }

  /** The size to which this JVM's heap may grow. It is for making the one budget. */
  public static long jvmHeapBytes() {
    return Runtime.getRuntime().maxMemory();
  }

  /** The account of one kind of work, which may use the whole share for work. */
  public MemoryAccount account(String name) {
    return account(name, Long.MAX_VALUE);
  }

  /** The account of one kind of work, with a limit of its own. The first limit given holds. */
  public MemoryAccount account(String name, long limitBytes) {
    return accounts.computeIfAbsent(
        name,
        _ -> {
          var account = new MemoryAccount(name, Math.min(limitBytes, work.capacity()), work);
          observer.accountOpened(account);
          return account;
        });
  }

  /** A cache in the shared pool. {@code bytes} estimates what an entry takes on the heap. */
  public <K, V> Cache<K, V> cache(String name, ToLongBiFunction<K, V> bytes) {
    return cache(name, Long.MAX_VALUE, bytes, UnaryOperator.identity());
  }

  /**
   * A cache in the shared pool, with a limit of its own.
   *
   * @param options may add expiry or a listener, but no size and no executor
   */
  public <K, V> Cache<K, V> cache(
      String name,
      long limitBytes,
      ToLongBiFunction<K, V> bytes,
      UnaryOperator<Caffeine<K, V>> options) {
    Cache<K, V> cache = caches.create(limitBytes, bytes, options);
    observer.cacheCreated(name, cache);
    return cache;
  }

  /** For stating a limit, such as an account's. It grants no memory. */
  public long heapBytes() {
    return heapBytes;
  }

  /** What all reservations may add up to. */
  public long workBytes() {
    return work.capacity();
  }

  public long reservedBytes() {
    return work.reservedBytes();
  }

  /** How many reservations are waiting for room. */
  public int waiting() {
    return work.waiting();
  }

  /** What the caches may hold together right now. */
  public long cacheLimitBytes() {
    return caches.capacity();
  }

  public long cachedBytes() {
    return caches.usedBytes();
  }

  /** Empties every cache of the pool. */
  public void clearCaches() {
    caches.clear();
  }

  private void reservationsChanged(boolean mayBlock) {
    caches.capacityChanged(mayBlock);
  }
}
