package dev.reelhouse.signals;

import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.rrd.rows.RowQuery;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One run of a {@link SpanFinder} over many segments, within a memory account.
 *
 * <p>Segments are searched ahead of their turn for as many spans as the account has room for at
 * once. The rest of a segment is searched in its turn. So a search never waits for that room, and
 * holds no chunks while its spans are sent.
 */
public final class SpanSearch implements AutoCloseable {
  /** Takes a span's first and last time. */
  public interface Spans {
    void accept(long start, long end);
  }

  /** How many spans are held even without room: by a segment that waits, and in its turn. */
  private static final int FREE_AHEAD = 16;

  private static final int FREE_IN_TURN = 1 << 14;
  private static final int MAX_HELD = 1 << 20;

  private final SpanFinder finder;
  private final MemoryAccount account;
  private final Set<Reservation> reservations = ConcurrentHashMap.newKeySet();

  public SpanSearch(SpanFinder finder, MemoryAccount account) {
    this.finder = finder;
    this.account = account;
  }

  /** Threads may call it at the same time. */
  public Found start(SummarizedSegment segment) {
    return new Found(segment, RowQuery.EARLIEST, FREE_AHEAD);
  }

  @Override
  public void close() {
    reservations.forEach(Reservation::close);
  }

  /** Some of a segment's spans, and the place of the rest. */
  public final class Found {
    private final int freeSpans;
    private final Reservation memory = account.standing();
    private long[] times = {};
    private int size;
    private @Nullable Supplier<Found> rest;

    private Found(SummarizedSegment segment, long from, int freeSpans) {
      this.freeSpans = freeSpans;
      finder
          .find(segment, from, this::offer)
          .ifPresent(refused -> rest = () -> new Found(segment, refused, FREE_IN_TURN));
    }

    private boolean offer(SpanFinder.FoundSpan span) {
      if (size == times.length) {
        int capacity = Math.max(2, 2 * size);
        if (capacity > 2 * freeSpans) {
          reservations.add(memory);
          if (capacity > 2 * MAX_HELD || !memory.tryResize((long) Long.BYTES * capacity)) {
            return false;
          }
        }
        times = Arrays.copyOf(times, capacity);
      }
      times[size++] = span.start();
      times[size++] = span.end();
      return true;
    }

    /** Gives all the segment's spans in order. Call it once. */
    public void drain(Spans spans) {
      for (Found part = this; part != null; part = part.rest == null ? null : part.rest.get()) {
        for (int i = 0; i < part.size; i += 2) {
          spans.accept(part.times[i], part.times[i + 1]);
        }
        part.times = new long[0];
        if (reservations.remove(part.memory)) {
          part.memory.close();
        }
      }
    }
  }
}
