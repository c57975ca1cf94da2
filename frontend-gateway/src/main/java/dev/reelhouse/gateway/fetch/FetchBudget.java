package dev.reelhouse.gateway.fetch;

import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.service.CallSettings;
import dev.reelhouse.service.OpenCalls;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;
import org.springframework.util.unit.DataSize;

/**
 * The memory that all fetches share.
 *
 * <p>A stream can always have one slice, so it never waits for another stream's client. Slices
 * shrink as streams grow in number. Reading ahead takes at most half of what is still free.
 */
@Component
final class FetchBudget {
  private static final int MAX_LOCAL_SLICE_BYTES = 1 << 20;

  /** A request to S3 costs more than a read. This is gRPC's usual limit on a message. */
  private static final int MAX_REMOTE_SLICE_BYTES = 4 << 20;

  private static final int MIN_SLICE_BYTES = 32 << 10;
  private static final int MAX_STREAMS = 10_000;

  private final long capacity;
  private final OpenCalls streams;
  private final AtomicLong used = new AtomicLong();

  FetchBudget(
      @Value("${reelhouse.fetch-budget:128MB}") DataSize limit,
      MemoryBudget budget,
      CallSettings calls,
      MeterRegistry meters) {
    streams = new OpenCalls(MAX_STREAMS, calls.stallTimeout());
    // Slices are in direct memory, of which the JVM allows as much as heap.
    capacity = Math.min(limit.toBytes(), budget.heapBytes() / 8);
    meters.gauge("reelhouse.fetch.streams", streams, OpenCalls::count);
    meters.gauge("reelhouse.fetch.buffered.bytes", used);
  }

  OpenCalls streams() {
    return streams;
  }

  int sliceBytes(boolean local) {
    return Math.clamp(
        capacity / 4 / Math.max(streams.count(), 1),
        MIN_SLICE_BYTES,
        local ? MAX_LOCAL_SLICE_BYTES : MAX_REMOTE_SLICE_BYTES);
  }

  /** Takes {@code bytes} for a stream that already has {@code held}, unless it has its share. */
  boolean tryTake(long bytes, long held) {
    if (held > 0 && held + bytes > (capacity - used.get()) / 2) {
      return false;
    }
    used.addAndGet(bytes);
    return true;
  }

  void giveBack(long bytes) {
    used.addAndGet(-bytes);
  }
}
