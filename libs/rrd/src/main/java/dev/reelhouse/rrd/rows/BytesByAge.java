package dev.reelhouse.rrd.rows;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How many bytes the rows up to each age take. Past a number of rows, neighbours are counted at the
 * youngest of them, so a cutoff may free a little more than was asked, and never less.
 */
final class BytesByAge {
  private record Point(RowAge age, long bytes) {}

  private final int maxPoints;
  private List<Point> points = new ArrayList<>();
  private long total;

  BytesByAge(int maxPoints) {
    this.maxPoints = maxPoints;
  }

  void add(RowAge age, long bytes) {
    points.add(new Point(age, bytes));
    total += bytes;
    mergeIfAtLeast(maxPoints);
  }

  /** The points, merged if there are {@code limit} or more. */
  byte[] toBytes(int limit) {
    mergeIfAtLeast(limit);
    ByteBuffer stored = ByteBuffer.allocate(points.size() * (RowAge.BYTES + Long.BYTES));
    points.forEach(point -> stored.put(point.age.toBytes()).putLong(point.bytes));
    return stored.array();
  }

  void addAll(ByteBuffer stored) {
    byte[] age = new byte[RowAge.BYTES];
    while (stored.hasRemaining()) {
      stored.get(age);
      add(RowAge.fromBytes(age), stored.getLong());
    }
  }

  private void mergeIfAtLeast(int limit) {
    if (points.size() >= limit) {
      points.sort(Comparator.comparing(Point::age));
      List<Point> merged = new ArrayList<>();
      long share = total / (limit / 2);
      long sum = 0;
      for (int i = 0; i < points.size(); i++) {
        sum += points.get(i).bytes;
        if (sum > share || i == points.size() - 1) {
          merged.add(new Point(points.get(i).age, sum));
          sum = 0;
        }
      }
      points = merged;
    }
  }

  /** The youngest age that must go to free this much, or all there is; null if none must. */
  @Nullable RowAge cutoff(long bytes) {
    points.sort(Comparator.comparing(Point::age));
    RowAge cutoff = null;
    long freed = 0;
    for (Iterator<Point> oldest = points.iterator(); freed < bytes && oldest.hasNext(); ) {
      Point point = oldest.next();
      freed += point.bytes;
      cutoff = point.age;
    }
    return cutoff;
  }
}
