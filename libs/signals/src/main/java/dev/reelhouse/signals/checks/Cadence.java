package dev.reelhouse.signals.checks;

import dev.reelhouse.proto.checks.Anomaly;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** The rate of a column's cells on one timeline, and where they depart from it. */
final class Cadence {
  /** In periods. Smaller gaps are not kept. */
  static final double LEAST_GAP = 1.25;

  /** Fewer steps may look steady by chance. */
  private static final int LEAST_STEPS = 16;

  private static final double STEADY_SHARE = 0.75;

  /** More repeats or steps back than this are how the column is logged, as with /tf. */
  static final double HABIT_SHARE = 0.2;

  private static final int NEIGHBOURS = 7;
  private static final int SIGMAS = 5;

  private final long[] sorted;
  private final long[] distinct;
  private final double[] steps;
  private final double period;

  Cadence(long[] sorted) {
    this.sorted = sorted;
    distinct =
        IntStream.range(0, sorted.length)
            .filter(i -> i == 0 || sorted[i] != sorted[i - 1])
            .mapToLong(i -> sorted[i])
            .toArray();
    steps = new double[distinct.length - 1];
    Arrays.setAll(steps, i -> distance(distinct[i], distinct[i + 1]));
    period = steps.length < LEAST_STEPS ? 0 : steadyPeriod();
  }

  /** Subtracts first, as a double cannot hold a timestamp to the nanosecond. */
  static double distance(long from, long to) {
    return (from < 0) == (to < 0) ? (double) (to - from) : (double) to - (double) from;
  }

  /** 0 for events, which have no rate. */
  double period() {
    return period;
  }

  private double steadyPeriod() {
    double median = Medians.of(steps);
    var usual =
        Arrays.stream(steps).filter(s -> Math.abs(s - median) <= median / 2).summaryStatistics();
    double[] pauses = Arrays.stream(steps).filter(step -> step > 3 * median).toArray();
    boolean comesInBursts = pauses.length >= 3 && Arrays.stream(pauses).sum() > usual.getSum();
    return usual.getCount() < STEADY_SHARE * steps.length || comesInBursts ? 0 : usual.getAverage();
  }

  /**
   * A late cell is jitter if those after it are on time again. After a lost one they all stay late.
   */
  List<Anomaly> gaps() {
    List<Anomaly> gaps = new ArrayList<>();
    if (Arrays.stream(steps).allMatch(step -> step < LEAST_GAP * period)) {
      return gaps;
    }
    double stepNoise = Medians.spread(steps, period) / period;
    int stride = Math.max(1, steps.length / 200);
    double[] delays =
        IntStream.iterate(0, i -> i < steps.length, i -> i + stride)
            .mapToDouble(this::lastingDelay)
            .toArray();
    double delayNoise = Medians.spread(delays, 0);
    for (int i = 0; i < steps.length; i++) {
      double excess = steps[i] / period - 1;
      if (1 + excess >= LEAST_GAP) {
        double delay = lastingDelay(i);
        // At either end, too few cells show whether the delay lasts.
        double doubt = i < 2 || i >= steps.length - 2 ? 0.35 : 0;
        double size = 1 + Math.min(excess, delay) - doubt;
        if (size >= LEAST_GAP && (excess > SIGMAS * stepNoise || delay > SIGMAS * delayNoise)) {
          gaps.add(anomaly(Anomaly.Kind.GAP, distinct[i], distinct[i + 1], size));
        }
      }
    }
    return gaps;
  }

  /** By how many periods the cells after a step are later than those before it. */
  private double lastingDelay(int step) {
    return lateness(step, step + 1, Math.min(distinct.length, step + 1 + NEIGHBOURS))
        - lateness(step, Math.max(0, step + 1 - NEIGHBOURS), step + 1);
  }

  private double lateness(int origin, int from, int to) {
    double[] late = new double[to - from];
    Arrays.setAll(
        late, i -> distance(distinct[origin], distinct[from + i]) / period - (from + i - origin));
    return Medians.of(late);
  }

  List<Anomaly> repeats() {
    List<Anomaly> repeats = new ArrayList<>();
    for (int from = 0, to = 1; from < sorted.length; from = to++) {
      while (to < sorted.length && sorted[to] == sorted[from]) {
        to++;
      }
      if (to - from > 1) {
        repeats.add(anomaly(Anomaly.Kind.REPEAT, sorted[from], sorted[from], to - from));
      }
    }
    return repeats.size() > HABIT_SHARE * distinct.length ? List.of() : repeats;
  }

  /**
   * Where time runs back.
   *
   * @param ranks the place in time of each cell, in the order of logging
   */
  List<Anomaly> stepsBack(int[] ranks) {
    List<Anomaly> back = new ArrayList<>();
    for (int i = 1; i < ranks.length; i++) {
      if (sorted[ranks[i]] < sorted[ranks[i - 1]] && !fillsHole(ranks, i)) {
        back.add(anomaly(Anomaly.Kind.BACKWARDS, sorted[ranks[i]], sorted[ranks[i - 1]], 1));
      }
    }
    return back.size() > HABIT_SHARE * ranks.length ? List.of() : back;
  }

  /** A batch that was written out of turn, as by threads, fits between its neighbours. */
  private boolean fillsHole(int[] ranks, int first) {
    int last = first;
    while (last + 1 < ranks.length && ranks[last + 1] == ranks[last] + 1) {
      last++;
    }
    if (last - first < NEIGHBOURS || ranks[last] + 1 == sorted.length) {
      return false;
    }
    double toNext = distance(sorted[ranks[last]], sorted[ranks[last] + 1]);
    return toNext > 0 && toNext < 3 * period;
  }

  static Anomaly anomaly(Anomaly.Kind kind, long start, long end, double size) {
    return Anomaly.newBuilder().setKind(kind).setStart(start).setEnd(end).setSize(size).build();
  }
}
