package dev.reelhouse.cli.export;

import com.google.common.math.Stats;
import com.google.common.math.StatsAccumulator;
import dev.reelhouse.arrow.Column;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.apache.arrow.vector.types.pojo.ArrowType;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** LeRobot's statistics of a column, for each position. Values that are not finite do not count. */
final class FeatureStatistics {
  static final List<Integer> PERCENTILES = List.of(1, 10, 50, 90, 99);

  /** Past this many values, quantiles come from a random sample of the rows. */
  private static final int SAMPLED_VALUES = 4 << 20;

  private final StatsAccumulator[] moments;
  private final double[][] samples;
  private final SplittableRandom random = new SplittableRandom(0);
  private long rows;

  /** As in LeRobot, the positions of a matrix are those of its last axis. */
  FeatureStatistics(TabularFeature feature, long rowCount) {
    var shape = feature.description().path("shape");
    int width = Math.max(1, shape.path(shape.size() - 1).asInt(1));
    long expectedRows = rowCount * (feature.width() / width);
    moments = new StatsAccumulator[width];
    Arrays.setAll(moments, _ -> new StatsAccumulator());
    samples = new double[width][Math.clamp(expectedRows, 1, Math.max(1, SAMPLED_VALUES / width))];
  }

  static String quantileName(int percent) {
    return (percent < 10 ? "q0" : "q") + percent;
  }

  FeatureStatistics add(Column column) {
    Column values = column;
    while (values.field().getType() instanceof ArrowType.FixedSizeList) {
      values = values.items();
    }
    rows += column.length();
    for (int row = 0; row < values.length() / moments.length; row++) {
      for (int position = 0; position < moments.length; position++) {
        Object cell = values.value(row * moments.length + position);
        double value =
            cell instanceof Number n ? n.doubleValue() : Boolean.TRUE.equals(cell) ? 1 : 0;
        if (Double.isFinite(value)) {
          long seen = moments[position].count();
          long slot = seen < samples[position].length ? seen : random.nextLong(seen + 1);
          if (slot < samples[position].length) {
            samples[position][(int) slot] = value;
          }
          moments[position].add(value);
        }
      }
    }
    return this;
  }

  ObjectNode toJson() {
    ObjectNode json = JsonMapper.shared().createObjectNode();
    for (int position = 0; position < moments.length; position++) {
      Stats all = moments[position].count() == 0 ? Stats.of(0.0) : moments[position].snapshot();
      json.withArrayProperty("min").add(all.min());
      json.withArrayProperty("max").add(all.max());
      json.withArrayProperty("mean").add(all.mean());
      json.withArrayProperty("std").add(all.populationStandardDeviation());
      double[] sorted =
          Arrays.copyOf(samples[position], (int) Math.min(all.count(), samples[position].length));
      Arrays.sort(sorted);
      for (int percent : PERCENTILES) {
        json.withArrayProperty(quantileName(percent)).add(percentile(sorted, percent));
      }
    }
    json.putArray("count").add(rows);
    return json;
  }

  /** As NumPy's. Guava's takes quadratic time on equal values, such as those of a flag. */
  private static double percentile(double[] sorted, int percent) {
    double rank = (sorted.length - 1.0) * percent / 100;
    double below = sorted[(int) rank];
    return below + (rank % 1) * (sorted[(int) Math.ceil(rank)] - below);
  }
}
