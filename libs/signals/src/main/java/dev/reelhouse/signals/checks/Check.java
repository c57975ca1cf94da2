package dev.reelhouse.signals.checks;

import dev.reelhouse.common.ReelhouseException;
import java.util.Arrays;
import java.util.Locale;

/** The quality checks, each with its default threshold and the range that it may be set in. */
public enum Check {
  GAP(1.5, Cadence.LEAST_GAP, Double.MAX_VALUE),
  REPEAT,
  BACKWARDS,
  RATE(0.2, 0, Double.MAX_VALUE),
  NAN,
  FROZEN(10, SignalShape.LEAST_HOLD, Double.MAX_VALUE),
  CLIPPED(0.05, SignalShape.LEAST_CLIPPED, 1),
  JUMP(10, SignalShape.LEAST_JUMP, Double.MAX_VALUE),
  MISSING(0.8, 0, 1),
  LENGTH(2, 1, Double.MAX_VALUE),
  IDLE(0.2, 0, 1),
  KEYFRAME,
  DUPLICATE;

  private final double standard;
  private final double least;
  private final double most;

  Check() {
    this(0, 0, 0);
  }

  Check(double standard, double least, double most) {
    this.standard = standard;
    this.least = least;
    this.most = most;
  }

  public static Check named(String name) {
    return Arrays.stream(values())
        .filter(check -> check.toString().equals(name))
        .findFirst()
        .orElseThrow(
            () ->
                ReelhouseException.invalid(
                    "There is no check '%s'. The checks are %s"
                        .formatted(name, Arrays.toString(values()))));
  }

  double defaultThreshold() {
    return standard;
  }

  /** Returns a threshold, or fails if this check cannot have it. */
  public double validate(double threshold) {
    if (most == 0) {
      throw ReelhouseException.invalid("The check '" + this + "' has no threshold");
    }
    if (!(threshold >= least && threshold <= most)) {
      throw ReelhouseException.invalid(
          "The threshold of '%s' must be a number from %s%s"
              .formatted(this, least, most == 1 ? " to 1" : ""));
    }
    return threshold;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
