package dev.reelhouse.signals.checks;

import com.google.common.hash.Hashing;
import dev.reelhouse.proto.checks.LayerProfile;
import dev.reelhouse.proto.checks.TrackProfile;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ObjIntConsumer;

/** The profiles of a segment's layers, on one timeline. */
public final class SegmentProfile {
  private static final int LEAST_CELLS_FOR_SPACING = 8;

  /** A column's tracks, by their start. Most have one. */
  record Tracks(List<TrackProfile> parts) {
    TrackProfile longest() {
      return parts.stream().max(Comparator.comparingInt(TrackProfile::getCells)).orElseThrow();
    }

    long start() {
      return parts.getFirst().getStart();
    }

    long end() {
      return parts.stream().mapToLong(TrackProfile::getEnd).max().orElseThrow();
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

    /** Gives each signal's name and its {@link SignalShape} bits. */
    void forEachSignal(ObjIntConsumer<String> visitor) {
      for (var field : longest().getFieldsList()) {
        for (int i = 0; i < field.getTraits().size(); i++) {
          visitor.accept(TrackValues.signal(field.getPath(), i), field.getTraits().byteAt(i));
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
          long name =
              Hashing.farmHashFingerprint64().hashUnencodedChars(track.getColumn()).asLong();
          sum += track.getDigest() * (name | 1);
        }
      }
    }
    digest = sum;
    columns.values().forEach(c -> c.parts.sort(Comparator.comparingLong(TrackProfile::getStart)));
    // A calibration that was logged at time 0 must not stretch the episode.
    boolean hasStreams = columns.values().stream().anyMatch(c -> c.longest().getPeriod() > 0);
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
