package dev.reelhouse.signals.checks;

import com.google.common.math.Quantiles;
import java.util.Arrays;

/** Measures of centre and spread that a few faults do not move. */
final class Medians {
  /** Turns a median distance into the standard deviation of a normal distribution. */
  private static final double NORMAL_SCALE = 1.4826;

  private Medians() {}

  /** NaN if there are no values. */
  static double of(double... values) {
    return values.length == 0 ? Double.NaN : Quantiles.median().compute(values);
  }

  static double spread(double[] values, double centre) {
    return NORMAL_SCALE * of(Arrays.stream(values).map(v -> Math.abs(v - centre)).toArray());
  }
}
