package dev.reelhouse.signals.checks;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Suppliers;
import com.google.common.primitives.ImmutableDoubleArray;
import dev.reelhouse.proto.checks.Anomaly;
import dev.reelhouse.proto.checks.FieldTraits;
import dev.reelhouse.proto.checks.TrackProfile;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;

/** What is usual in a dataset. It is given every segment before any is judged, on any thread. */
public final class DatasetNorms {
  /** A number that each segment has. It is asked only after the last has been added. */
  static final class Measure {
    private final ImmutableDoubleArray.Builder values = ImmutableDoubleArray.builder();
    private int count;
    private final Supplier<Double> median =
        Suppliers.memoize(() -> Medians.of(values.build().toArray()));
    private final Supplier<Double> spread =
        Suppliers.memoize(() -> Medians.spread(values.build().toArray(), median()));

    void add(double value) {
      values.add(value);
      count++;
    }

    int count() {
      return count;
    }

    double median() {
      return median.get();
    }

    /** Whether a value is more than four standard deviations from the median. */
    boolean isOutlier(double value) {
      double distance = Math.abs(value - median());
      return distance > 4 * spread.get();
    }
  }

  /** In how many segments a signal does each of these. */
  static final class Habits {
    int resting;
    int noisy;
    int clipping;
    int jumping;
  }

  /** The norms of one column. */
  static final class ColumnNorms {
    int segments;
    final Measure period = new Measure();
    final Measure spacing = new Measure();
    final Measure cellsPerPeriod = new Measure();
    final Measure leastNans = new Measure();
    final Measure lateStart = new Measure();
    final Measure earlyEnd = new Measure();
    final Map<String, List<Habits>> signals = new HashMap<>();
    int pausing;

    /** Of a signal that some segment has. */
    Habits of(String field, int position) {
      return requireNonNull(signals.get(field)).get(position);
    }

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
    norms.pausing += tracks.pausesOften() ? 1 : 0;
    Set<Habits> clipping = new HashSet<>();
    Set<Habits> jumping = new HashSet<>();
    for (TrackProfile part : tracks.parts()) {
      for (FieldTraits field : part.getFieldsList()) {
        List<Habits> known = norms.signals.computeIfAbsent(field.getPath(), _ -> new ArrayList<>());
        while (known.size() < field.getTraits().size()) {
          known.add(new Habits());
        }
      }
      for (Anomaly anomaly : part.getAnomaliesList()) {
        if (anomaly.getKind() == Anomaly.Kind.CLIPPED) {
          clipping.add(norms.of(anomaly.getField(), anomaly.getPosition()));
        } else if (anomaly.getKind() == Anomaly.Kind.JUMP
            && anomaly.getSize() >= 0.8 * threshold(Check.JUMP)) {
          jumping.add(norms.of(anomaly.getField(), anomaly.getPosition()));
        }
      }
    }
    tracks.forEachSignal(
        (field, position, traits) -> {
          Habits habits = norms.of(field, position);
          habits.resting += (traits & SignalShape.RESTS) == 0 ? 0 : 1;
          habits.noisy += (traits & SignalShape.NOISY) == 0 ? 0 : 1;
          if ((traits & SignalShape.SATURATES) != 0) {
            clipping.add(habits);
          }
        });
    clipping.forEach(habits -> habits.clipping++);
    jumping.forEach(habits -> habits.jumping++);
  }
}
