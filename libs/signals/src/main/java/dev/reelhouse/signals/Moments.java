package dev.reelhouse.signals;

import dev.reelhouse.proto.signals.PositionSummary;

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
    int count = 0;
    double min = Double.POSITIVE_INFINITY;
    double max = Double.NEGATIVE_INFINITY;
    double sum = 0;
    for (int i = 0; i < size; i++) {
      if (!Double.isNaN(values[i])) {
        count++;
        min = Math.min(min, values[i]);
        max = Math.max(max, values[i]);
        sum += values[i];
      }
    }
    double mean = count == 0 ? 0 : sum / count;
    double squares = 0;
    double drift = 0;
    for (int i = 0; i < size; i++) {
      double distance = Double.isNaN(values[i]) ? 0 : values[i] - mean;
      squares += distance * distance;
      drift += distance;
    }
    // The distances show what the sum lost to rounding.
    if (count > 0 && Double.isFinite(squares)) {
      mean += drift / count;
      squares = Math.max(0, squares - drift / count * drift);
    }
    return PositionSummary.newBuilder()
        .setCount(count)
        .setNans(size - count)
        .setMin(min)
        .setMax(max)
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
