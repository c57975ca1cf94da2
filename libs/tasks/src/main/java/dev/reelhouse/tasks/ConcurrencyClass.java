package dev.reelhouse.tasks;

import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;

/**
 * Kinds of tasks that share a number of slots in each process. Work that must not queue behind long
 * tasks declares a class of its own.
 *
 * @param bytesEach the heap that one task usually takes
 * @param maxSlots how many may run at once, if the heap has room for them
 */
public record ConcurrencyClass(String name, long bytesEach, int maxSlots) {
  private static final int CORES = Runtime.getRuntime().availableProcessors();

  /** Tasks that mostly wait for the database or another service, and hold little. */
  public static final ConcurrencyClass LIGHT = new ConcurrencyClass("light", 0, 4);

  /** Tasks that read a new file through, while a user waits for its registration. */
  public static final ConcurrencyClass INGEST =
      new ConcurrencyClass("ingest", 32 << 20, Math.max(2, CORES));

  /** Tasks that decode or rewrite stored data, and keep a core busy. */
  public static final ConcurrencyClass HEAVY = new ConcurrencyClass("heavy", 64 << 20, CORES);

  /** A class takes at most half of the heap for work, so that requests find room beside it. */
  MemoryAccount account(MemoryBudget budget) {
    return budget.account(name + " tasks", budget.workBytes() / 2);
  }

  int slots(MemoryBudget budget) {
    return bytesEach == 0
        ? maxSlots
        : Math.clamp(account(budget).limitBytes() / bytesEach, 1, maxSlots);
  }
}
