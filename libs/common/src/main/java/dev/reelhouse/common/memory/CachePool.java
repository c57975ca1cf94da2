package dev.reelhouse.common.memory;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Policy;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;
import java.util.function.ToLongBiFunction;
import java.util.function.UnaryOperator;

/**
 * Keeps a set of caches within one capacity, by moving their limits.
 *
 * <p>The division is max-min fair. A cache may fill whatever the others leave, and when the pool is
 * full the largest ones shrink. So a scan that floods one cache cannot empty another.
 */
final class CachePool {
  private record Member(Policy.Eviction<?, ?> eviction, long limitBytes) {
    long usedBytes() {
      return eviction.weightedSize().orElseThrow();
    }
  }

  /** The limits move once this fraction of the pool has been added or lent. */
  private static final int STEPS = 64;

  private final LongSupplier capacity;
  private final List<Member> members = new CopyOnWriteArrayList<>();
  private final List<Cache<?, ?>> created = new CopyOnWriteArrayList<>();
  private final AtomicLong addedBytes = new AtomicLong();
  private volatile long dividedBytes;

  /** Evicts on a thread of its own, because a caller may be inside a cache's loader. */
  private final Executor evictor =
      new ThreadPoolExecutor(
          0,
          1,
          10,
          TimeUnit.SECONDS,
          new LinkedBlockingQueue<>(),
          Thread.ofPlatform().name("cache-evictor").daemon().factory());

  CachePool(LongSupplier capacity) {
    this.capacity = capacity;
    dividedBytes = capacity.getAsLong();
  }

  long capacity() {
    return capacity.getAsLong();
  }

  long usedBytes() {
    return members.stream().mapToLong(Member::usedBytes).sum();
  }

  <K, V> Cache<K, V> create(
      long limitBytes, ToLongBiFunction<K, V> bytes, UnaryOperator<Caffeine<K, V>> options) {
    Caffeine<K, V> builder =
        Caffeine.newBuilder()
            .maximumWeight(Math.min(limitBytes, capacity()))
            .recordStats()
            .executor(this::maintain)
            .weigher(
                (K key, V value) -> {
                  int weight = Math.clamp(bytes.applyAsLong(key, value), 1, Integer.MAX_VALUE);
                  addedBytes.addAndGet(weight);
                  return weight;
                });
    Cache<K, V> cache = options.apply(builder).build();
    members.add(new Member(cache.policy().eviction().orElseThrow(), limitBytes));
    created.add(cache);
    return cache;
  }

  void clear() {
    created.forEach(Cache::invalidateAll);
  }

  /** With {@code mayBlock}, gives a large eviction a moment to finish before work allocates. */
  void capacityChanged(boolean mayBlock) {
    long now = capacity();
    long lost = dividedBytes - now;
    if (Math.abs(lost) > now / STEPS) {
      dividedBytes = now;
      CompletableFuture<Void> done = CompletableFuture.runAsync(this::divide, evictor);
      if (mayBlock && lost > now / 4) {
        done.completeOnTimeout(null, 1, TimeUnit.SECONDS).join();
      }
    }
  }

  /** Caffeine runs its upkeep through this after each write. */
  private void maintain(Runnable upkeep) {
    upkeep.run();
    long added = addedBytes.get();
    if (added > dividedBytes / STEPS && addedBytes.compareAndSet(added, 0)) {
      evictor.execute(this::divide);
    }
  }

  private void divide() {
    List<Member> caches = List.copyOf(members);
    long[] used = caches.stream().mapToLong(Member::usedBytes).toArray();
    long total = capacity();
    for (int i = 0; i < used.length; i++) {
      long[] demands = used.clone();
      demands[i] = total;
      Member cache = caches.get(i);
      cache.eviction.setMaximum(Math.min(cache.limitBytes, fairShare(demands, total)));
    }
  }

  /** What the largest demand gets, when smaller ones are met first and the rest share evenly. */
  private static long fairShare(long[] demands, long total) {
    Arrays.sort(demands);
    long left = total;
    for (int i = 0; i < demands.length - 1; i++) {
      left -= Math.min(demands[i], left / (demands.length - i));
    }
    return left;
  }
}
