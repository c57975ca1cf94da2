package dev.reelhouse.rrd.rows;

import java.util.Arrays;

/** The earliest distinct times in a range, collected from ascending runs. */
final class DistinctTimes {
  private final long start;
  private final int limit;
  private long end;
  private long[] times = new long[16];
  private int size;

  /** How many of the times are sorted and distinct. */
  private int settled;

  DistinctTimes(long start, long end, int limit) {
    this.start = start;
    this.end = end;
    this.limit = limit;
  }

  /** How many of the ascending {@code times} are at or before {@code time}. */
  static int countUpTo(long[] times, int from, long time) {
    int low = from;
    int high = times.length;
    while (low < high) {
      int middle = (low + high) >>> 1;
      if (times[middle] <= time) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  static int countBefore(long[] times, long time) {
    return time == Long.MIN_VALUE ? 0 : countUpTo(times, 0, time - 1);
  }

  long start() {
    return start;
  }

  /** The end of the range, which moves down once the limit is reached. */
  long end() {
    return end;
  }

  void add(long[] run) {
    int from = countBefore(run, start);
    for (int to = countUpTo(run, from, end); from < to; to = countUpTo(run, from, end)) {
      int count = Math.min(to - from, limit);
      if (!isSettled(run, from, count)) {
        if (size + count > times.length) {
          times = Arrays.copyOf(times, Math.max(size + count, 2 * size));
        }
        System.arraycopy(run, from, times, size, count);
        size += count;
      }
      from += count;
      if (size >= 2 * limit) {
        settle();
      }
    }
  }

  /** Columns that were logged together bring the same times, which then need no sorting. */
  private boolean isSettled(long[] run, int from, int count) {
    int at = Arrays.binarySearch(times, 0, settled, run[from]);
    return at >= 0
        && at + count <= settled
        && Arrays.equals(times, at, at + count, run, from, from + count);
  }

  /** Sorts what was added, if that is enough to be worth it. */
  void endOfColumn() {
    if (size - settled > settled / 4) {
      settle();
    }
  }

  private void settle() {
    Arrays.sort(times, 0, size);
    int kept = 0;
    for (int i = 0; i < size && kept < limit; i++) {
      if (kept == 0 || times[i] != times[kept - 1]) {
        times[kept++] = times[i];
      }
    }
    size = kept;
    settled = kept;
    end = kept == limit ? times[kept - 1] : end;
  }

  long[] toArray() {
    settle();
    return Arrays.copyOf(times, size);
  }
}
