package dev.reelhouse.signals.checks;

import dev.reelhouse.proto.checks.Anomaly;
import dev.reelhouse.proto.checks.LayerProfile;
import dev.reelhouse.proto.checks.TrackProfile;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.TreeMap;

/** The profiles of a segment's layers, on one timeline. */
public final class SegmentProfile {
  private static final int LEAST_CELLS_FOR_SPACING = 8;

  private static final int LEAST_PAUSES = 5;
  private static final double PAUSING_SHARE = 0.02;

  /** Takes a signal's {@link SignalShape} bits. */
  interface SignalVisitor {
    void accept(String field, int position, int traits);
  }

  /** A column's tracks, by their start. Most have one. */
  record Tracks(List<TrackProfile> parts) {
    TrackProfile longest() {
      TrackProfile longest = parts.getFirst();
      for (int i = 1; i < parts.size(); i++) {
        longest = parts.get(i).getCells() > longest.getCells() ? parts.get(i) : longest;
      }
      return longest;
    }

    long start() {
      return parts.getFirst().getStart();
    }

    long end() {
      long end = Long.MIN_VALUE;
      for (int i = 0; i < parts.size(); i++) {
        end = Math.max(end, parts.get(i).getEnd());
      }
      return end;
    }

    /** The mean time from one cell to the next, or 0 if there are too few to tell. */
    double spacing() {
      TrackProfile track = longest();
      return track.getCells() < LEAST_CELLS_FOR_SPACING
          ? 0
          : Cadence.distance(track.getStart(), track.getEnd()) / (track.getCells() - 1);
    }

    /** Above 1 if cells share their times. It needs a period. */
    double cellsPerPeriod() {
      return longest().getPeriod() / spacing();
    }

    /**
     * Whether it may be messages that are sent only while something changes, as a mouse's are.
     * Their times are those of a sensor that loses many cells, so this is never said of a known
     * sensor.
     */
    boolean pausesOften() {
      TrackProfile track = longest();
      String column = track.getColumn();
      if (track.getAnomaliesCount() < LEAST_PAUSES
          || !(column.endsWith(":McapMessage:data") || column.endsWith(":message"))) {
        return false;
      }
      long pauses =
          track.getAnomaliesList().stream().filter(a -> a.getKind() == Anomaly.Kind.GAP).count();
      return pauses
          >= Math.clamp(PAUSING_SHARE * track.getCells(), LEAST_PAUSES, TrackCells.MAX_ANOMALIES);
    }

    void forEachSignal(SignalVisitor visitor) {
      for (var field : longest().getFieldsList()) {
        for (int i = 0; i < field.getTraits().size(); i++) {
          visitor.accept(field.getPath(), i, field.getTraits().byteAt(i));
        }
      }
    }
  }

  final String id;
  final Map<String, Tracks> columns = new TreeMap<>();
  final Map<String, Integer> codecs = new HashMap<>();
  final LongSummaryStatistics times = new LongSummaryStatistics();
  final LongSummaryStatistics motion = new LongSummaryStatistics();

  /** Of all its changing signals, or 0 if it has none. */
  final long digest;

  public SegmentProfile(String id, List<LayerProfile> layers, String timeline) {
    this.id = id;
    long sum = 0;
    for (LayerProfile layer : layers) {
      codecs.putAll(layer.getCodecsMap());
      for (TrackProfile track : layer.getTracksList()) {
        if (track.getTimeline().equals(timeline)) {
          add(track);
          sum += track.getDigest();
        }
      }
    }
    digest = sum;
    columns.values().forEach(c -> c.parts.sort(Comparator.comparingLong(TrackProfile::getStart)));
    // A calibration that was logged at time 0 must not stretch the episode.
    boolean hasStreams = false;
    for (Tracks column : columns.values()) {
      hasStreams |= column.longest().getPeriod() > 0;
    }
    for (Tracks column : columns.values()) {
      if (!hasStreams || column.longest().getPeriod() > 0) {
        times.accept(column.start());
        times.accept(column.end());
      }
    }
  }

  private void add(TrackProfile track) {
    columns.computeIfAbsent(track.getColumn(), _ -> new Tracks(new ArrayList<>())).parts.add(track);
    if (track.hasMotionStart()) {
      motion.accept(track.getMotionStart());
      motion.accept(track.getMotionEnd());
    }
  }

  double length() {
    return columns.isEmpty() ? 0 : Cadence.distance(times.getMin(), times.getMax());
  }

  /** The share of its length that lies before a time. */
  double shareBefore(long time) {
    return length() == 0 ? 0 : Cadence.distance(times.getMin(), time) / length();
  }
}
