package dev.reelhouse.rrd;

import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.Reservation;

/** The reservation for decoding one footer or message. A small one takes nothing. */
final class DecodingMemory implements AutoCloseable {
  private static final long FREE_BYTES = 2 << 20;

  private final Reservation reservation;

  DecodingMemory(MemoryAccount account) {
    reservation = account.empty();
  }

  /** Waits for room for this much in all. */
  void need(long bytes) {
    if (bytes > Math.max(FREE_BYTES, reservation.bytes())) {
      reservation.exchange(bytes, () -> {});
    }
  }

  @Override
  public void close() {
    reservation.close();
  }
}
