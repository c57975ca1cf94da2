package dev.reelhouse.signals.checks;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import com.google.common.primitives.ImmutableDoubleArray;
import dev.reelhouse.proto.checks.Anomaly;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** What is usual in a dataset. It is given every segment before any is judged. */
public final class DatasetNorms {
  /** A number that each segment has. It is asked only after the last has been added. */
  static final class Measure {
    private final ImmutableDoubleArray.Builder values = ImmutableDoubleArray.builder();
    private int count;
    private double median = Double.NaN;
    private double spread = Double.NaN;

    void add(double value) {
      values.add(value);
      count++;
    }

    int count() {
      return count;
    }

    double median() {
      if (Double.isNaN(median)) {
        double[] all = values.build().toArray();
        median = Medians.of(all);
        spread = Medians.spread(all, median);
      }
      return median;
    }

    /** Whether a value is more than four standard deviations from the median. */
    boolean isOutlier(double value) {
      double distance = Math.abs(value - median());
      return distance > 4 * spread;
    }
  }

  /** The norms of one column. The multisets count segments, by signal. */
  static final class ColumnNorms {
    int segments;
    final Measure period = new Measure();
    final Measure spacing = new Measure();
    final Measure cellsPerPeriod = new Measure();
    final Measure leastNans = new Measure();
    final Measure lateStart = new Measure();
    final Measure earlyEnd = new Measure();
    final Multiset<String> resting = HashMultiset.create();
    final Multiset<String> noisy = HashMultiset.create();
    final Multiset<String> clipping = HashMultiset.create();
    final Multiset<String> jumping = HashMultiset.create();

    /** Whether it has a rate, unlike a topic of events. */
    boolean isStream() {
      return 2 * period.count() >= segments;
    }
  }

  private final Map<Check, Double> thresholds;
  final Map<String, ColumnNorms> columns = new TreeMap<>();
  final Map<Long, String> firstWithDigest = new HashMap<>();
  final Measure logLength = new Measure();
  final Measure idleStart = new Measure();
  final Measure idleEnd = new Measure();
  int segments;

  /** A check that is not in {@code thresholds} has its default. */
  public DatasetNorms(Map<Check, Double> thresholds) {
    this.thresholds = thresholds;
  }

  double threshold(Check check) {
    return thresholds.getOrDefault(check, check.defaultThreshold());
  }

  ColumnNorms of(String column) {
    return requireNonNull(columns.get(column));
  }

  public void add(SegmentProfile segment) {
    if (segment.columns.isEmpty()) {
      return;
    }
    segments++;
    if (segment.digest != 0) {
      firstWithDigest.putIfAbsent(segment.digest, segment.id);
    }
    logLength.add(Math.log1p(segment.length()));
    if (segment.motion.getCount() > 0) {
      idleStart.add(segment.shareBefore(segment.motion.getMin()));
      idleEnd.add(1 - segment.shareBefore(segment.motion.getMax()));
    }
    segment.columns.forEach(
        (name, tracks) ->
            add(segment, tracks, columns.computeIfAbsent(name, _ -> new ColumnNorms())));
  }

  private void add(SegmentProfile segment, SegmentProfile.Tracks tracks, ColumnNorms norms) {
    norms.segments++;
    if (tracks.longest().getPeriod() > 0) {
      norms.period.add(tracks.longest().getPeriod());
      norms.cellsPerPeriod.add(tracks.cellsPerPeriod());
    }
    if (tracks.spacing() > 0) {
      norms.spacing.add(tracks.spacing());
    }
    norms.leastNans.add(tracks.longest().getLeastNans());
    norms.lateStart.add(segment.shareBefore(tracks.start()));
    norms.earlyEnd.add(1 - segment.shareBefore(tracks.end()));
    tracks.forEachSignal(
        (signal, traits) -> {
          norms.resting.add(signal, (traits & SignalShape.RESTS) == 0 ? 0 : 1);
          norms.noisy.add(signal, (traits & SignalShape.NOISY) == 0 ? 0 : 1);
        });
    Set<String> clipping = new HashSet<>();
    Set<String> jumping = new HashSet<>();
    for (var part : tracks.parts()) {
      for (Anomaly anomaly : part.getAnomaliesList()) {
        if (anomaly.getKind() == Anomaly.Kind.CLIPPED) {
          clipping.add(anomaly.getSignal());
        } else if (anomaly.getKind() == Anomaly.Kind.JUMP
            && anomaly.getSize() >= 0.8 * threshold(Check.JUMP)) {
          jumping.add(anomaly.getSignal());
        }
      }
    }
    norms.clipping.addAll(clipping);
    norms.jumping.addAll(jumping);
  }
}
