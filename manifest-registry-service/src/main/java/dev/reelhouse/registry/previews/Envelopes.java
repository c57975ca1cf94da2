package dev.reelhouse.registry.previews;

import com.google.common.math.LongMath;
import dev.reelhouse.proto.browse.Plot;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The least and greatest value of a column's series, in equal parts of a timeline. */
final class Envelopes {
  static final int PARTS = 400;
  static final int MAX_SERIES = 16;

  private record Key(String path, int position) {}

  private static final class Envelope {
    final double[] least = new double[PARTS];
    final double[] greatest = new double[PARTS];

    Envelope() {
      Arrays.fill(least, Double.POSITIVE_INFINITY);
      Arrays.fill(greatest, Double.NEGATIVE_INFINITY);
    }
  }

  private final long start;
  private final long end;
  private final Map<Key, Envelope> series =
      new TreeMap<>(Comparator.comparing(Key::path).thenComparingInt(Key::position));
  private boolean hasMore;

  Envelopes(long start, long end) {
    this.start = start;
    this.end = end;
  }

  int part(long time) {
    double fraction =
        (double) LongMath.saturatedSubtract(time, start)
            / Math.max(1, LongMath.saturatedSubtract(end, start));
    return Math.clamp((long) (fraction * PARTS), 0, PARTS - 1);
  }

  /** Notes that values from {@code min} to {@code max} occur in the parts between two times. */
  void add(String path, int position, long from, long to, double min, double max) {
    if (!Double.isFinite(min) || !Double.isFinite(max)) {
      return;
    }
    Key key = new Key(path, position);
    if (series.size() == MAX_SERIES && !series.containsKey(key)) {
      hasMore = true;
      return;
    }
    Envelope envelope = series.computeIfAbsent(key, _ -> new Envelope());
    for (int part = part(from), last = part(to); part <= last; part++) {
      envelope.least[part] = Math.min(envelope.least[part], min);
      envelope.greatest[part] = Math.max(envelope.greatest[part], max);
    }
  }

  /** {@code names} are those of the positions, where the recording has them. */
  Plot encode(String column, List<?> names) {
    Plot.Builder plot = Plot.newBuilder().setColumn(column).setMoreSeries(hasMore);
    series.forEach(
        (key, envelope) -> {
          String name =
              key.position < names.size() && names.get(key.position) instanceof String given
                  ? given
                  : key.path + "[" + key.position + "]";
          Plot.Series.Builder out = plot.addSeriesBuilder().setName(name);
          for (int part = 0; part < PARTS; part++) {
            if (envelope.least[part] <= envelope.greatest[part]) {
              out.addParts(part).addMin(envelope.least[part]).addMax(envelope.greatest[part]);
            }
          }
        });
    return plot.build();
  }
}
