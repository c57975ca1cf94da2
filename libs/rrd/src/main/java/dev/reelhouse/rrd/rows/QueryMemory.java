package dev.reelhouse.rrd.rows;

import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;

/**
 * What one row query has reserved. The engine says what it is about to allocate, and waits here if
 * there is no room. While a query waits, for memory or for its client, it holds its chunks only
 * softly and gives back their reservation, so queries take turns and cannot deadlock.
 *
 * <p>Only the query's own thread may call it.
 */
public final class QueryMemory implements AutoCloseable {
  /** A chunk or a batch above this size is large. */
  static final long LARGE_BYTES = 16 << 20;

  private static final long STEP_BYTES = 1 << 20;

  /**
   * The accounts that all queries share. Their limits leave room for each other.
   *
   * @param open for what a query keeps from its start to its end: its plan and its batches
   * @param working for chunks of ordinary size
   * @param large for the work of queries that have a large chunk or batch
   */
  public record Accounts(MemoryAccount open, MemoryAccount working, MemoryAccount large) {
    public static Accounts in(MemoryBudget budget) {
      long work = budget.workBytes();
      return new Accounts(
          budget.account("open row queries", work * 2 / 5),
          budget.account("working row queries", work / 2),
          budget.account("large chunks", work * 5 / 6));
    }
  }

  private final Accounts accounts;
  private final long planBytes;
  private final Runnable whileWaiting;
  private final Reservation open;
  private final Reservation working;
  private final Reservation large;
  private long chunkBytes;
  private long largeChunkBytes;
  private long readBytes;
  private long cellBytes;
  private long batchBytes;

  /**
   * Waits for room to open a query.
   *
   * @param makeRoom called now and then while this query waits, if open queries fill their account
   */
  public QueryMemory(Accounts accounts, long planBytes, Runnable makeRoom) {
    this.accounts = accounts;
    this.planBytes = planBytes;
    working = accounts.working.empty();
    large = accounts.large.empty();
    open = accounts.open.standing();
    whileWaiting =
        () -> {
          long free = accounts.open.limitBytes() - accounts.open.reservedBytes();
          if (free < planBytes + accounts.open.limitBytes() / 10) {
            makeRoom.run();
          }
        };
    open.resize(planBytes + STEP_BYTES, whileWaiting);
  }

  /** For work that has made a reservation of its own. */
  public static QueryMemory unlimited() {
    return new QueryMemory(Accounts.in(MemoryBudget.unlimited()), 0, () -> {});
  }

  /**
   * Notes the chunks that the query works on, and those that it is about to read.
   *
   * @param largestReadBytes of the chunk that takes most to read, which must fit by itself
   */
  void useChunks(long ordinaryBytes, long largeBytes, long readingBytes, long largestReadBytes) {
    chunkBytes = ordinaryBytes;
    largeChunkBytes = largeBytes;
    readBytes = readingBytes;
    reserve(largestReadBytes);
  }

  void useCells(long bytes) {
    cellBytes = bytes;
    reserve(0);
  }

  /** A batch is held twice: as it is built, and as it is encoded. */
  void useBatch(long bytes) {
    batchBytes = 2 * bytes;
    reserve(batchBytes);
  }

  /** The next use takes back what {@link #pause} gave up. */
  void batchSent() {
    batchBytes = 0;
  }

  /** Whether the batch that is being sent stays reserved, until the client has taken it. */
  public boolean hasLargeBatch() {
    return batchBytes > 2 * LARGE_BYTES;
  }

  public boolean hasLargeChunks() {
    return largeChunkBytes > 0;
  }

  /**
   * Gives back what a query does not need while it sends a batch.
   *
   * @param keepLargeChunks for a client that keeps up: they would be slow to read again
   */
  public void pause(boolean keepLargeChunks) {
    long kept = cellBytes + (hasLargeBatch() ? 0 : batchBytes);
    if (open.tryResize(Math.max(open.bytes(), planBytes + roundUp(kept)))) {
      kept = 0;
    }
    kept += hasLargeBatch() ? batchBytes : keepLargeChunks ? largeChunkBytes : 0;
    working.resize(Math.min(working.bytes(), kept));
    large.resize(Math.min(large.bytes(), kept));
  }

  @Override
  public void close() {
    working.close();
    large.close();
    open.close();
  }

  /** An estimate past the account's limit takes all of it, unless {@code leastBytes} is past it. */
  private void reserve(long leastBytes) {
    long bytes = roundUp(chunkBytes + largeChunkBytes + readBytes + cellBytes + batchBytes);
    boolean isLarge =
        hasLargeChunks()
            || hasLargeBatch()
            || leastBytes > 2 * LARGE_BYTES
            || bytes > accounts.working.limitBytes();
    if (isLarge) {
      bytes = Math.max(leastBytes, Math.min(bytes, accounts.large.limitBytes()));
    }
    Reservation wanted = isLarge ? large : working;
    (isLarge ? working : large).resize(0);
    wanted.exchange(bytes, whileWaiting);
  }

  private static long roundUp(long bytes) {
    return Math.ceilDiv(bytes, STEP_BYTES) * STEP_BYTES;
  }
}
