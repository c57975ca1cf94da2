package dev.reelhouse.signals.checks;

import dev.reelhouse.proto.checks.Anomaly;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** How one position of a column behaves over time. Places are indexes into its values. */
final class SignalShape {
  /** It holds a value for a while, for whatever reason. */
  static final int RESTS = 1;

  /** It has a sensor's noise, and so cannot hold a value by itself. */
  static final int NOISY = 2;

  static final int CONSTANT = 4;

  static final int LEAST_VALUES = 20;
  static final int LEAST_HOLD = 5;
  static final double LEAST_CLIPPED = 0.01;
  static final double LEAST_JUMP = 5;

  private static final int NEIGHBOURS = 10;

  private final double[] values;
  private final int size;
  private final List<Anomaly> holds = new ArrayList<>();
  private double min = Double.POSITIVE_INFINITY;
  private double max = Double.NEGATIVE_INFINITY;
  private double travel;
  private int rises;
  private int moves;
  private int briefTies;
  private int innerMoves;
  private final boolean isNoisy;

  /** Takes the first {@code size} values, which are finite and in the order of time. */
  SignalShape(double[] values, int size) {
    this.values = values;
    this.size = size;
    for (int i = 0; i < size; i++) {
      min = Math.min(min, values[i]);
      max = Math.max(max, values[i]);
    }
    for (int from = 0, to = 1; from < size; from = to++) {
      while (to < size && values[to] == values[from]) {
        to++;
      }
      if (to - from >= LEAST_HOLD) {
        holds.add(Cadence.anomaly(Anomaly.Kind.FROZEN, from, to - 1, to - from));
      } else if (!isAtLimit(from)) {
        briefTies += to - from - 1;
      }
      if (to < size) {
        moves++;
        innerMoves += isAtLimit(from) || isAtLimit(to) ? 0 : 1;
        rises += values[to] > values[from] ? 1 : 0;
        travel += step(to);
      }
    }
    isNoisy = isContinuous() && wobbles();
  }

  private double step(int to) {
    return Math.abs(values[to] - values[to - 1]);
  }

  private boolean isAtLimit(int place) {
    return values[place] == min || values[place] == max;
  }

  /** Unlike a switch, a setpoint or a coarse encoder, it seldom has the same value twice. */
  private boolean isContinuous() {
    return innerMoves >= LEAST_VALUES / 2
        && moves >= size / 5
        && briefTies <= moves / 20
        && holds.stream().filter(hold -> !isAtLimit((int) hold.getStart())).count()
            <= 3 + size / 1000;
  }

  /** Noise bends a curve this way and that from each value to the next. Rounding is too small. */
  private boolean wobbles() {
    int turns = 0;
    double before = 0;
    for (int i = 2; i < size; i++) {
      double bend = values[i] - 2 * values[i - 1] + values[i - 2];
      bend = Math.abs(bend) > 1e-3 * step(i) ? bend : 0;
      turns += bend * before < 0 ? 1 : 0;
      before = bend;
    }
    return turns > 0.4 * moves;
  }

  int traits() {
    return (holds.isEmpty() ? 0 : RESTS) | (isNoisy ? NOISY : 0) | (moves == 0 ? CONSTANT : 0);
  }

  List<Anomaly> anomalies() {
    List<Anomaly> found = new ArrayList<>();
    if (isContinuous()) {
      holds.stream().filter(this::isFrozen).forEach(found::add);
      addClipping(min, found);
      addClipping(max, found);
      addJumps(found);
    }
    return found;
  }

  /** A smooth signal that rests moves off gently. One that was stuck leaps to catch up. */
  private boolean isFrozen(Anomaly hold) {
    int first = (int) hold.getStart();
    int next = (int) hold.getEnd() + 1;
    if (values[first] == 0 || isAtLimit(first)) {
      return false;
    }
    return isNoisy
        || (next + 2 < size
            && step(next + 1) > 0
            && step(next) > 4 * Math.max(step(next + 1), step(next + 2)));
  }

  /** Zero is where speeds and forces rest, and a gripper spends most of its time at its ends. */
  private void addClipping(double limit, List<Anomaly> found) {
    int count = 0;
    int visits = 0;
    int first = -1;
    int last = -1;
    for (int i = 0; i < size; i++) {
      if (values[i] == limit) {
        visits += count == 0 || last < i - 1 ? 1 : 0;
        first = count++ == 0 ? i : first;
        last = i;
      }
    }
    double share = (double) count / size;
    boolean isCutOff = isNoisy || (visits >= 2 && count >= 3 * visits && moves >= 0.6 * size);
    if (limit != 0 && count >= LEAST_HOLD && share >= LEAST_CLIPPED && isCutOff) {
      found.add(Cadence.anomaly(Anomaly.Kind.CLIPPED, first, last, share));
    }
  }

  private void addJumps(List<Anomaly> found) {
    double usual = travel / moves;
    for (int i = 1; i < size; i++) {
      if (step(i) < LEAST_JUMP * usual || wrapsAround(i)) {
        continue;
      }
      double nearby = 0;
      int count = 0;
      for (int j = Math.max(1, i - NEIGHBOURS); j < Math.min(size, i + NEIGHBOURS + 1); j++) {
        // The step beside it may be a spike's way back.
        if (Math.abs(j - i) > 1) {
          nearby += step(j);
          count++;
        }
      }
      boolean isSpike = i + 1 < size && Math.abs(values[i + 1] - values[i - 1]) < step(i) / 2;
      double others = (travel - step(i) - (isSpike ? step(i + 1) : 0)) / moves;
      double ratio = step(i) / Math.max(nearby / count, others);
      if (nearby > 0 && ratio >= LEAST_JUMP) {
        found.add(Cadence.anomaly(Anomaly.Kind.JUMP, i - 1, isSpike ? i + 1 : i, ratio));
        i += isSpike ? 1 : 0;
      }
    }
  }

  /** An angle comes full circle, or a quaternion changes its sign. */
  private boolean wrapsAround(int to) {
    double step = step(to);
    boolean spansRange = step > 0.9 * (max - min);
    return Math.abs(values[to] + values[to - 1]) < 0.05 * step
        || (spansRange
            && (Math.abs(step / Math.TAU - 0.98) < 0.03 || Math.abs(step / 360 - 0.98) < 0.03));
  }

  /** Whether it goes somewhere. Noise does not, and a clock or a flag is no motion. */
  boolean showsMotion() {
    boolean goesFar = moves >= NEIGHBOURS && max - min > 10 * travel / size;
    return (goesFar || (isContinuous() && !isNoisy)) && rises < size - 1;
  }

  /** The last place, coming from the start or from the end, at which it has not yet moved. */
  int stillUntil(boolean fromStart) {
    int origin = fromStart ? 0 : size - 1;
    int direction = fromStart ? 1 : -1;
    double[] steps = new double[NEIGHBOURS];
    Arrays.setAll(steps, i -> step(fromStart ? i + 1 : size - 1 - i));
    double tolerance =
        Math.min(Math.max(0.02 * (max - min), 8 * Medians.of(steps)), (max - min) / 4);
    int place = origin;
    while (place != size - 1 - origin
        && Math.abs(values[place + direction] - values[origin]) <= tolerance) {
      place += direction;
    }
    return place;
  }
}
