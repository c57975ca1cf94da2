package dev.reelhouse.signals;

import dev.reelhouse.proto.signals.PositionSummary;
import java.util.Arrays;

/** The count, extremes, mean and spread of some numbers. NaNs are only counted. */
public final class Moments {
  private long count;
  private long nans;
  private double min = Double.POSITIVE_INFINITY;
  private double max = Double.NEGATIVE_INFINITY;
  private double mean;
  private double squares;

  /** Summarizes the first {@code size} values, but takes no sample. */
  static PositionSummary.Builder of(double[] values, int size) {
    var kept =
        Arrays.stream(values, 0, size).filter(value -> !Double.isNaN(value)).summaryStatistics();
    double mean = kept.getAverage();
    double squares = 0;
    for (int i = 0; i < size; i++) {
      squares += Double.isNaN(values[i]) ? 0 : (values[i] - mean) * (values[i] - mean);
    }
    return PositionSummary.newBuilder()
        .setCount(kept.getCount())
        .setNans(size - kept.getCount())
        .setMin(kept.getMin())
        .setMax(kept.getMax())
        .setMean(mean)
        .setSquares(squares);
  }

  /** Merges by the formula of Chan, Golub and LeVeque, which a large offset does not upset. */
  public void add(PositionSummary part) {
    nans += part.getNans();
    if (part.getCount() == 0) {
      return;
    }
    double share = (double) part.getCount() / (count + part.getCount());
    double distance = part.getMean() - mean;
    squares += part.getSquares() + (count == 0 ? 0 : distance * distance * count * share);
    mean = Double.isFinite(distance) ? mean + distance * share : mean + part.getMean();
    count += part.getCount();
    min = Math.min(min, part.getMin());
    max = Math.max(max, part.getMax());
  }

  public long count() {
    return count;
  }

  public long nans() {
    return nans;
  }

  /** NaN if there is no number, as are the others. */
  public double min() {
    return count == 0 ? Double.NaN : min;
  }

  public double max() {
    return count == 0 ? Double.NaN : max;
  }

  public double mean() {
    return count == 0 ? Double.NaN : mean;
  }

  /** The standard deviation of the population. */
  public double std() {
    return Math.sqrt(squares / count);
  }
}
