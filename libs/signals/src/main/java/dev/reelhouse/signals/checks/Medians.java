package dev.reelhouse.signals.checks;

import java.util.Arrays;

/** Measures of centre and spread that a few faults do not move. */
final class Medians {
  /** Turns a median distance into the standard deviation of a normal distribution. */
  private static final double NORMAL_SCALE = 1.4826;

  private Medians() {}

  /**
   * NaN if there are no values, or one is NaN. It sorts, since Guava's selection takes quadratic
   * time on equal values, such as the periods of a steady signal.
   */
  static double of(double... values) {
    double[] sorted = values.clone();
    Arrays.sort(sorted);
    int count = sorted.length;
    return count == 0 || Double.isNaN(sorted[count - 1])
        ? Double.NaN
        : sorted[(count - 1) / 2] / 2 + sorted[count / 2] / 2;
  }

  static double spread(double[] values, double centre) {
    return NORMAL_SCALE * of(Arrays.stream(values).map(v -> Math.abs(v - centre)).toArray());
  }
}
