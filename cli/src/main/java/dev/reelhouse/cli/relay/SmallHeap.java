package dev.reelhouse.cli.relay;

/**
 * Keeps the relay's heap near what is in use. The heap's limit must leave room for the largest
 * messages, and the serial collector would fill all that room with garbage before it collects.
 */
final class SmallHeap {
  private static final long USUAL_BYTES = 40 << 20;
  private static final long LEAST_GARBAGE_BYTES = 12 << 20;

  private long collectAtBytes = USUAL_BYTES;

  /** Call it for each batch. */
  synchronized void collectIfGrown() {
    if (usedBytes() > collectAtBytes) {
      System.gc();
      collectAtBytes = Math.max(USUAL_BYTES, usedBytes() + LEAST_GARBAGE_BYTES);
    }
  }

  private static long usedBytes() {
    return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
  }
}
