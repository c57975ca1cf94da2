package dev.reelhouse.cli.relay;

import java.time.Duration;

/**
 * Keeps the relay's heap near what is in use. The heap's limit must leave room for the largest
 * messages, and the serial collector would fill all that room with garbage before it collects.
 */
final class SmallHeap {
  private static final long USUAL_BYTES = 40 << 20;
  private static final long LEAST_GARBAGE_BYTES = 12 << 20;

  /** A heap that large messages have blown up shrinks only in a collection. */
  private static final long BLOWN_UP_BYTES = 2 * USUAL_BYTES;

  private static final Duration SHRINK_PAUSE = Duration.ofSeconds(5);

  private long collectAtBytes = USUAL_BYTES;
  private long collectedAtNanos = System.nanoTime();

  /** Call it for each batch. */
  synchronized void collectIfGrown() {
    boolean mayShrink =
        Runtime.getRuntime().totalMemory() > BLOWN_UP_BYTES
            && System.nanoTime() - collectedAtNanos > SHRINK_PAUSE.toNanos();
    if (usedBytes() > collectAtBytes || mayShrink) {
      System.gc();
      collectedAtNanos = System.nanoTime();
      collectAtBytes = Math.max(USUAL_BYTES, usedBytes() + LEAST_GARBAGE_BYTES);
    }
  }

  private static long usedBytes() {
    return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
  }
}
