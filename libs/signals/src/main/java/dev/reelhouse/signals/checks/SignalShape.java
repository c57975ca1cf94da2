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

  /** It holds its least or greatest value for a while, and that is not zero. */
  static final int SATURATES = 8;

  static final int LEAST_VALUES = 20;
  static final int LEAST_HOLD = 5;
  static final double LEAST_CLIPPED = 0.01;
  static final double LEAST_JUMP = 5;

  private static final int NEIGHBOURS = 10;

  /** Knows the other values of the cells. */
  interface Cells {
    /** Whether they may be a rotation that changes its sign from the place before to this one. */
    boolean mayFlipAt(int place, double tolerance);
  }

  private final double[] values;
  private final int size;
  private final List<Anomaly> holds = new ArrayList<>();
  private double min = Double.POSITIVE_INFINITY;
  private double max = Double.NEGATIVE_INFINITY;
  private double travel;
  private double leastStep = Double.POSITIVE_INFINITY;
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
        leastStep = Math.min(leastStep, step(to));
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
    boolean saturates =
        moves > 0
            && holds.stream()
                .mapToInt(hold -> (int) hold.getStart())
                .anyMatch(first -> values[first] != 0 && isAtLimit(first));
    return (holds.isEmpty() ? 0 : RESTS)
        | (isNoisy ? NOISY : 0)
        | (moves == 0 ? CONSTANT : 0)
        | (saturates ? SATURATES : 0);
  }

  List<Anomaly> anomalies(Cells cells) {
    List<Anomaly> found = new ArrayList<>();
    if (isContinuous()) {
      holds.stream().filter(this::isFrozen).forEach(found::add);
      addClipping(min, found);
      addClipping(max, found);
      addJumps(cells, found);
    }
    return found;
  }

  /** A smooth signal that rests moves off gently. One that was stuck leaps to catch up. */
  private boolean isFrozen(Anomaly hold) {
    int first = (int) hold.getStart();
    int next = (int) hold.getEnd() + 1;
    // An encoder at rest has too little noise to change its last digit.
    boolean creepsOn =
        briefTies >= 2 && step(next < size ? next : Math.max(first, 1)) <= 10 * leastStep;
    if (values[first] == 0 || isAtLimit(first) || creepsOn) {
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
    double approach = 0;
    int approaches = 0;
    for (int i = 0; i < size; i++) {
      if (values[i] == limit) {
        if (count == 0 || last < i - 1) {
          visits++;
          approach += i < 2 ? 0 : step(i - 1) + step(i);
          approaches += i < 2 ? 0 : 2;
        }
        first = count++ == 0 ? i : first;
        last = i;
      }
    }
    double share = (double) count / size;
    boolean isCutOff = isNoisy || (visits >= 2 && count >= 3 * visits && moves >= 0.6 * size);
    // A hand that opens fully slows down first, and an arm that waits at its start never arrives.
    boolean easesIn = approach <= approaches * travel / moves / 4;
    if (limit != 0 && !easesIn && count >= LEAST_HOLD && share >= LEAST_CLIPPED && isCutOff) {
      found.add(Cadence.anomaly(Anomaly.Kind.CLIPPED, first, last, share));
    }
  }

  private void addJumps(Cells cells, List<Anomaly> found) {
    double usual = travel / moves;
    for (int i = 1; i < size; i++) {
      if (step(i) < LEAST_JUMP * usual || wrapsAround(i, cells)) {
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
      boolean isSpike = isSpike(i);
      double others = (travel - step(i) - (isSpike ? step(i + 1) : 0)) / moves;
      // A quick movement takes several steps in one direction.
      double swing = isSpike ? 0 : Math.max(stepAlong(i, i - 1), stepAlong(i, i + 1)) / 2;
      double ratio = step(i) / Math.max(swing, Math.max(nearby / count, others));
      if (nearby > 0 && ratio >= LEAST_JUMP) {
        found.add(Cadence.anomaly(Anomaly.Kind.JUMP, i - 1, isSpike ? i + 1 : i, ratio));
        i += isSpike ? 1 : 0;
      }
    }
  }

  private boolean isSpike(int place) {
    return place > 0
        && place + 1 < size
        && Math.abs(values[place + 1] - values[place - 1]) < step(place) / 2;
  }

  /** How far another step goes in the direction of this one. */
  private double stepAlong(int to, int other) {
    return other < 1 || other >= size
        ? 0
        : Math.signum(values[to] - values[to - 1]) * (values[other] - values[other - 1]);
  }

  /** An angle comes full circle, or a quaternion changes its sign. */
  private boolean wrapsAround(int to, Cells cells) {
    double step = step(to);
    boolean isMirrored = Math.abs(values[to] + values[to - 1]) < 0.05 * step;
    boolean isCircle =
        Math.abs(step / Math.TAU - 0.98) < 0.03 || Math.abs(step / 360 - 0.98) < 0.03;
    return (step > 0.9 * (max - min) && (isCircle || (isMirrored && !isSpike(to))))
        || (isMirrored && cells.mayFlipAt(to, 0.1 * step));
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
