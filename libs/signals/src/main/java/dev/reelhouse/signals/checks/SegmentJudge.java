package dev.reelhouse.signals.checks;

import dev.reelhouse.proto.checks.Anomaly;
import dev.reelhouse.proto.checks.TrackProfile;
import dev.reelhouse.signals.checks.DatasetNorms.ColumnNorms;
import dev.reelhouse.signals.checks.DatasetNorms.Measure;
import dev.reelhouse.signals.checks.SegmentProfile.Tracks;
import dev.reelhouse.video.VideoCodec;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Gives a segment's findings, from its profile and what is usual in its dataset. */
public final class SegmentJudge {
  /** With fewer segments, nothing is usual. */
  private static final int LEAST_SEGMENTS = 3;

  private static final int LEAST_SEGMENTS_FOR_LENGTH = 5;

  /** A stream may start this many periods after the others, or end as many before them. */
  private static final int EDGE_PERIODS = 10;

  private final SegmentProfile segment;
  private final DatasetNorms norms;
  private final List<Finding> findings = new ArrayList<>();
  private final long start;
  private final long end;

  private SegmentJudge(SegmentProfile segment, DatasetNorms norms) {
    this.segment = segment;
    this.norms = norms;
    start = segment.columns.isEmpty() ? 0 : segment.times.getMin();
    end = segment.columns.isEmpty() ? 0 : segment.times.getMax();
  }

  /** The findings, by their start. The norms must include the segment. */
  public static List<Finding> judge(SegmentProfile segment, DatasetNorms norms) {
    SegmentJudge judge = new SegmentJudge(segment, norms);
    if (segment.columns.isEmpty()) {
      judge.add(Check.MISSING, null, 0, 0, "Nothing is on this timeline");
    } else {
      segment.columns.forEach(judge::checkColumn);
      judge.checkWhole();
    }
    judge.findings.sort(Comparator.comparingLong(Finding::start).thenComparing(Finding::check));
    return List.copyOf(judge.findings);
  }

  private void add(Check check, @Nullable String column, long from, long to, String detail) {
    findings.add(new Finding(check, column, from, to, detail));
  }

  private static String number(double value) {
    return String.format(Locale.ROOT, "%.2f", value);
  }

  private void checkWhole() {
    int others = norms.segments - 1;
    norms.columns.forEach(
        (name, column) -> {
          if (!segment.columns.containsKey(name)
              && column.isStream()
              && column.segments >= Math.max(2, norms.threshold(Check.MISSING) * others)) {
            add(Check.MISSING, name, start, end, column.segments + " other segments have it");
          }
        });
    double logLength = Math.log1p(segment.length());
    double ratio = Math.exp(logLength - norms.logLength.median());
    if (norms.segments >= LEAST_SEGMENTS_FOR_LENGTH
        && Math.max(ratio, 1 / ratio) > norms.threshold(Check.LENGTH)
        && norms.logLength.isOutlier(logLength)) {
      add(Check.LENGTH, null, start, end, number(ratio) + " times the usual length");
    }
    if (segment.motion.getCount() > 0) {
      checkIdle(start, segment.motion.getMin(), norms.idleStart);
      checkIdle(segment.motion.getMax(), end, norms.idleEnd);
    } else if (norms.idleStart.count() >= Math.max(2, 0.9 * others)
        && segment.columns.values().stream().anyMatch(SegmentJudge::hasSignals)) {
      add(Check.IDLE, null, start, end, "Nothing moves");
    }
    String first = norms.firstWithDigest.getOrDefault(segment.digest, segment.id);
    if (!first.equals(segment.id)) {
      add(Check.DUPLICATE, null, start, end, "The same values as " + first);
    }
  }

  private static boolean hasSignals(Tracks tracks) {
    return tracks.longest().getFieldsCount() > 0
        && tracks.longest().getCells() >= SignalShape.LEAST_VALUES;
  }

  private void checkIdle(long from, long to, Measure usual) {
    double share = segment.shareBefore(to) - segment.shareBefore(from);
    if (share > norms.threshold(Check.IDLE)
        && (usual.count() < LEAST_SEGMENTS || usual.isOutlier(share))) {
      add(Check.IDLE, null, from, to, "Nothing moves for " + Math.round(100 * share) + "% of it");
    }
  }

  private void checkColumn(String name, Tracks tracks) {
    ColumnNorms usual = norms.of(name);
    if (usual.isStream() && tracks.longest().getPeriod() > 0) {
      checkRate(name, tracks, usual);
    } else if (usual.isStream() && usual.period.count() >= LEAST_SEGMENTS - 1) {
      checkBrokenStream(name, tracks, usual);
    }
    for (TrackProfile part : tracks.parts()) {
      part.getAnomaliesList().forEach(anomaly -> checkAnomaly(tracks, part, anomaly, usual));
      if (part.getLeastNans() > usual.leastNans.median()) {
        add(Check.NAN, name, part.getStart(), part.getEnd(), "NaN in every cell");
      }
    }
    tracks.forEachSignal(
        (field, position, traits) -> {
          if ((traits & SignalShape.CONSTANT) != 0
              && usual.of(field, position).noisy >= Math.max(2, 0.8 * (usual.segments - 1))
              && !isHabit(usual.of(field, position).resting, usual)
              && tracks.longest().getCells() >= norms.threshold(Check.FROZEN)) {
            add(
                Check.FROZEN,
                name,
                tracks.start(),
                tracks.end(),
                signal(field, position) + " never changes");
          }
        });
    if (segment.codecs.get(name) instanceof Integer codec
        && VideoCodec.ofFourcc(codec).isPresent()
        && !tracks.parts().getFirst().getKeyframeCodecsList().contains(codec)) {
      add(Check.KEYFRAME, name, tracks.start(), tracks.start(), "The first frame is no keyframe");
    }
  }

  private void checkRate(String name, Tracks tracks, ColumnNorms usual) {
    double period = tracks.longest().getPeriod();
    long reached = tracks.parts().getFirst().getEnd();
    for (TrackProfile part : tracks.parts()) {
      double periods = Cadence.distance(reached, part.getStart()) / period;
      // No neighbours tell jitter from loss here, so the step must be half a period longer.
      if (periods > norms.threshold(Check.GAP) + 0.49) {
        add(Check.GAP, name, reached, part.getStart(), number(periods) + " periods");
      }
      reached = Math.max(reached, part.getEnd());
    }
    if (usual.period.count() < LEAST_SEGMENTS) {
      return;
    }
    double ratio = usual.period.median() / period;
    if (Math.abs(ratio - 1) > norms.threshold(Check.RATE) && usual.period.isOutlier(period)) {
      add(Check.RATE, name, tracks.start(), tracks.end(), number(ratio) + " times the usual rate");
    }
    // Cadence takes many repeats for the way that a column is logged. The others may say it is not.
    if (tracks.cellsPerPeriod() > 1 + Cadence.HABIT_SHARE
        && usual.cellsPerPeriod.median() < 1 + Cadence.HABIT_SHARE / 4
        && usual.cellsPerPeriod.isOutlier(tracks.cellsPerPeriod())
        && tracks.longest().getAnomaliesList().stream()
            .noneMatch(anomaly -> anomaly.getKind() == Anomaly.Kind.REPEAT)) {
      String detail = number(tracks.cellsPerPeriod()) + " cells for each period";
      add(Check.REPEAT, name, tracks.start(), tracks.end(), detail);
    }
    checkEdges(name, tracks, period, usual);
  }

  /** A stream that lost so much, or ended so soon, that only the other segments show its rate. */
  private void checkBrokenStream(String name, Tracks tracks, ColumnNorms usual) {
    double spacing = tracks.spacing();
    if (spacing > 0 && usual.spacing.isOutlier(spacing)) {
      double ratio = usual.spacing.median() / spacing;
      if (ratio < 1 - norms.threshold(Check.RATE)) {
        String detail = "About " + Math.round(100 * (1 - ratio)) + "% of its cells are missing";
        add(Check.GAP, name, tracks.start(), tracks.end(), detail);
      } else if (ratio > 1 + norms.threshold(Check.RATE)) {
        add(
            Check.RATE,
            name,
            tracks.start(),
            tracks.end(),
            number(ratio) + " times the usual rate");
      }
    }
    checkEdges(name, tracks, usual.period.median(), usual);
  }

  private void checkEdges(String name, Tracks tracks, double period, ColumnNorms usual) {
    checkEdge(name, start, tracks.start(), period, usual.lateStart, "It starts late");
    checkEdge(name, tracks.end(), end, period, usual.earlyEnd, "It ends early");
  }

  private void checkEdge(
      String name, long from, long to, double period, Measure usual, String detail) {
    double share = segment.shareBefore(to) - segment.shareBefore(from);
    if (Cadence.distance(from, to) > Math.max(EDGE_PERIODS, norms.threshold(Check.GAP)) * period
        && share > usual.median() + 0.05
        && usual.isOutlier(share)) {
      add(Check.GAP, name, from, to, detail);
    }
  }

  private void checkAnomaly(Tracks tracks, TrackProfile part, Anomaly anomaly, ColumnNorms usual) {
    Check check = Check.valueOf(anomaly.getKind().name());
    double size = anomaly.getSize();
    String field = anomaly.getField();
    int position = anomaly.getPosition();
    boolean isFault =
        switch (check) {
          case GAP ->
              usual.isStream() && !sendsChanges(tracks, usual) && !isFilled(tracks, part, anomaly);
          case REPEAT, BACKWARDS -> usual.isStream();
          case FROZEN -> !isHabit(usual.of(field, position).resting, usual);
          case CLIPPED -> !isHabit(usual.of(field, position).clipping, usual);
          case JUMP ->
              part.getPeriod() > 0
                  && !isHabit(usual.of(field, position).jumping, usual)
                  && !isExplained(part, anomaly);
          default -> true;
        };
    if (isFault && size >= norms.threshold(check)) {
      String signal = signal(field, position);
      String detail =
          switch (check) {
            case GAP -> number(size) + " periods";
            case REPEAT -> (long) size + " cells have this time";
            case BACKWARDS -> "Time steps back from the end to the start";
            case FROZEN -> signal + " holds one value for " + (long) size + " cells";
            case CLIPPED -> signal + " is at its limit in " + Math.round(100 * size) + "% of cells";
            case JUMP -> signal + " moves " + Math.round(size) + " times its usual step";
            default -> "NaN in " + (long) size + " of the cells";
          };
      add(check, part.getColumn(), anomaly.getStart(), anomaly.getEnd(), detail);
    }
  }

  private static String signal(String field, int position) {
    return field + "[" + position + "]";
  }

  /** Whether a signal does the same in many other segments, as a gripper rests in most. */
  private static boolean isHabit(int segments, ColumnNorms usual) {
    return segments - 1 >= Math.max(2, 0.4 * (usual.segments - 1));
  }

  /** Messages that pause often are events, unless other segments show that they are steady. */
  private static boolean sendsChanges(Tracks tracks, ColumnNorms usual) {
    return isHabit(usual.pausing, usual)
        || (usual.segments - usual.pausing < LEAST_SEGMENTS - 1 && tracks.pausesOften());
  }

  /** Whether another layer, or another run of chunks, has cells in a gap. */
  private static boolean isFilled(Tracks tracks, TrackProfile part, Anomaly gap) {
    return tracks.parts().stream()
        .anyMatch(
            other ->
                other.getStart() < gap.getEnd()
                    && other.getEnd() > gap.getStart()
                    && !other.equals(part)
                    && other.getAnomaliesList().stream().noneMatch(gap::equals));
  }

  /** A signal moves on during a gap or a freeze, and is out of order where time is. */
  private static boolean isExplained(TrackProfile part, Anomaly jump) {
    return part.getAnomaliesList().stream()
        .anyMatch(
            other ->
                other.getStart() <= jump.getEnd()
                    && other.getEnd() >= jump.getStart()
                    && switch (other.getKind()) {
                      case GAP, BACKWARDS -> true;
                      case FROZEN ->
                          other.getField().equals(jump.getField())
                              && other.getPosition() == jump.getPosition();
                      default -> false;
                    });
  }
}
