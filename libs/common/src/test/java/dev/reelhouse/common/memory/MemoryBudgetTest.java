package dev.reelhouse.common.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.github.benmanes.caffeine.cache.Cache;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.common.memory.MemoryBudget.Shares;
import java.time.Duration;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The heap is 1,000 bytes: 600 for work, and from 150 to 510 for caches. */
@Timeout(60)
class MemoryBudgetTest {
  private final AtomicBoolean cancelled = new AtomicBoolean();
  private final MemoryBudget budget = budget(Duration.ofHours(1));
  private final MemoryAccount account = budget.account("tests");

  @Test
  void sharesThatPassTheHeapAreRefused() {
    assertThatThrownBy(() -> new Shares(0.7, 0.15, 0.25)).hasMessageContaining("work has 0.7");
    assertThatThrownBy(() -> new Shares(Double.NaN, 0.1, 0.1)).hasMessageContaining("above 0");
  }

  @Test
  void whatCanNeverFitIsRefusedAtOnce() {
    assertFails(ErrorCode.LIMIT_EXCEEDED, () -> account.reserve(601));
    assertFails(ErrorCode.LIMIT_EXCEEDED, () -> budget.account("small", 100).reserve(101));
    assertThat(account.tryReserve(Long.MAX_VALUE)).isNull();
  }

  @Test
  void aWaitEndsWithRoomWithTimeOrWithCancellation() {
    Reservation all = account.reserve(600);
    var waiter = waiting(() -> account.reserve(1));
    cancelled.set(true);
    assertFails(ErrorCode.CANCELLED, () -> Workers.await(waiter));
    cancelled.set(false);

    var served = waiting(() -> account.reserve(500));
    all.resize(100);
    assertThat(served.join().bytes()).isEqualTo(500);

    MemoryAccount hasty = budget(Duration.ofMillis(10)).account("tests");
    elsewhere(() -> hasty.reserve(600)).join();
    assertFails(ErrorCode.BUSY, () -> hasty.reserve(1));
  }

  @Test
  void smallRequestsPassALargeOneOnlyWhileTheyLeaveItRoom() {
    Reservation running = elsewhere(() -> account.reserve(200)).join();
    var large = waiting(() -> account.reserve(500));

    assertThat(elsewhere(() -> account.tryReserve(100)).join()).isNotNull();
    assertThat(elsewhere(() -> account.tryReserve(1)).join()).isNull();
    running.close();
    assertThat(large.join().bytes()).isEqualTo(500);
  }

  @Test
  void urgentWorkAlwaysGetsASixteenthAtTheCostOfTheCaches() {
    Reservation all = elsewhere(() -> account.reserve(600)).join();
    var queued = waiting(() -> account.reserve(500));
    MemoryAccount requests = budget.account("requests");

    assertThat(requests.urgent().tryResize(30)).isTrue();
    assertThat(requests.urgent().tryResize(8)).isFalse();
    assertThat(requests.urgent().tryResize(7)).isTrue();
    assertThat(budget.cacheLimitBytes()).isEqualTo(150 - 37);

    all.close();
    assertThat(queued.join().bytes()).isEqualTo(500);
  }

  @Test
  void ofTwoThatWouldWaitForEachOtherTheSecondIsRefused() {
    Reservation mine = account.reserve(250);
    var other =
        waiting(
            () -> {
              account.reserve(250);
              return account.reserve(250);
            });

    assertFails(ErrorCode.BUSY, () -> account.reserve(250));
    assertFails(ErrorCode.BUSY, () -> mine.resize(500));
    mine.close();
    mine.close();
    other.join();
    assertThat(budget.reservedBytes()).isEqualTo(500);
  }

  @Test
  void randomNestedWorkNeverPassesALimitAndAlwaysEnds() {
    MemoryAccount limited = budget.account("limited", 300);
    AtomicLong allocated = new AtomicLong();
    Workers.forEach(
        IntStream.range(0, 12).boxed().toList(),
        12,
        seed -> {
          Random random = new Random(seed);
          for (int i = 0; i < 300; i++) {
            try (Reservation outer = limited.reserve(random.nextInt(150));
                Reservation inner = account.reserve(random.nextInt(400))) {
              outer.resize(random.nextInt(200));
              long bytes = outer.bytes() + inner.bytes();
              assertThat(allocated.addAndGet(bytes)).isLessThanOrEqualTo(600);
              assertThat(limited.reservedBytes()).isLessThanOrEqualTo(300);
              LockSupport.parkNanos(50_000);
              allocated.addAndGet(-bytes);
            } catch (ReelhouseException e) {
              assertThat(e.code()).isEqualTo(ErrorCode.BUSY);
            }
          }
        });
    assertThat(budget.reservedBytes()).isZero();
  }

  @Test
  void aFloodedCacheSparesASmallOneAndYieldsToWork() {
    Cache<Integer, Integer> small = budget.cache("small", (_, bytes) -> bytes);
    Cache<Integer, Integer> flooded = budget.cache("flooded", (_, bytes) -> bytes);
    small.put(0, 60);
    IntStream.range(0, 1000).forEach(key -> flooded.put(key, 10));
    await(() -> budget.cachedBytes() <= 510);
    assertThat(budget.cachedBytes()).isGreaterThan(400);

    try (Reservation _ = account.reserve(600)) {
      await(() -> budget.cachedBytes() <= 150);
    }
    assertThat(small.getIfPresent(0)).isEqualTo(60);
    await(() -> flooded.policy().eviction().orElseThrow().getMaximum() == 450);
  }

  private MemoryBudget budget(Duration maxWait) {
    return new MemoryBudget(
        1000, Shares.DEFAULT, maxWait, cancelled::get, new MemoryBudget.Observer() {});
  }

  private static CompletableFuture<Reservation> elsewhere(Supplier<Reservation> work) {
    return CompletableFuture.supplyAsync(work, Thread.ofPlatform().daemon()::start);
  }

  private CompletableFuture<Reservation> waiting(Supplier<Reservation> work) {
    CompletableFuture<Reservation> result = elsewhere(work);
    await(() -> budget.waiting() == 1);
    return result;
  }

  private static void await(BooleanSupplier condition) {
    while (!condition.getAsBoolean()) {
      assertThat(Thread.interrupted()).as("timed out").isFalse();
      LockSupport.parkNanos(50_000);
    }
  }

  private static void assertFails(ErrorCode code, ThrowingCallable call) {
    assertThatThrownBy(call)
        .isInstanceOfSatisfying(
            ReelhouseException.class, e -> assertThat(e.code()).isEqualTo(code));
  }
}
