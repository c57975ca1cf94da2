package dev.reelhouse.signals.checks;

import static java.util.stream.Collectors.groupingBy;

import com.google.common.collect.Comparators;
import com.google.common.hash.Hashing;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.filter.CellValues;
import dev.reelhouse.proto.checks.Anomaly;
import dev.reelhouse.proto.checks.TrackProfile;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.ChunkHead;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.video.Keyframes;
import dev.reelhouse.video.VideoCodec;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** Gathers a column's cells from chunks, and profiles them on each of their timelines. */
final class TrackCells {
  /** Of each kind, the largest are kept. */
  static final int MAX_ANOMALIES = 100;

  /** The time of a cell that is not on a timeline. No real time has this value. */
  private static final long ABSENT = Long.MIN_VALUE;

  private final String column;
  private final boolean hasSignals;
  private final List<Tuid> rowIds = new ArrayList<>();
  private final Map<String, long[]> times = new TreeMap<>();
  private final TrackValues values = new TrackValues();

  /** For the cells that come first in their chunk: the codecs in which they are keyframes. */
  private final Map<Integer, List<Integer>> keyframes = new HashMap<>();

  TrackCells(String column, boolean hasSignals) {
    this.column = column;
    this.hasSignals = hasSignals;
  }

  /** About what it holds on the heap. */
  long bytes() {
    return 16 * values.size() + rowIds.size() * (48 + 16L * times.size());
  }

  void add(Chunk chunk, Column cells) {
    int[] rows = rows(cells.present());
    if (column.endsWith(Profiler.VIDEO_SAMPLE)) {
      for (Column source : chunk.times().values()) {
        int earliest = 0;
        for (int i = 0; i < rows.length; i++) {
          earliest = source.getLong(rows[i]) < source.getLong(rows[earliest]) ? i : earliest;
        }
        keyframes.put(rowIds.size() + earliest, keyframeCodecs(cells, rows[earliest]));
      }
    }
    addTimes(chunk.rowIds(), chunk.times(), rows);
    if (hasSignals) {
      values.add(cells, rows);
    }
  }

  /** Every row has a cell, of which only the times count. */
  void add(ChunkHead head) {
    addTimes(head.rowIds(), head.times(), IntStream.range(0, head.rows()).toArray());
  }

  private static int[] rows(BitSet present) {
    int[] rows = new int[present.cardinality()];
    for (int i = 0, row = -1; i < rows.length; i++) {
      rows[i] = row = present.nextSetBit(row + 1);
    }
    return rows;
  }

  private void addTimes(Column ids, Map<Timeline, Column> timelines, int[] rows) {
    int first = rowIds.size();
    ByteBuffer bytes = ids.values();
    for (int row : rows) {
      rowIds.add(Tuid.read(bytes, 16 * row));
    }
    timelines.forEach(
        (timeline, source) -> {
          long[] own = grown(timeline.name());
          for (int i = 0; i < rows.length; i++) {
            own[first + i] = source.getLong(rows[i]);
          }
        });
  }

  private long[] grown(String timeline) {
    long[] own = times.getOrDefault(timeline, new long[0]);
    if (own.length < rowIds.size()) {
      int known = own.length;
      own = Arrays.copyOf(own, 2 * rowIds.size());
      Arrays.fill(own, known, own.length, ABSENT);
      times.put(timeline, own);
    }
    return own;
  }

  /** The codec may be logged in a later chunk or in another layer, so each is tried. */
  private static List<Integer> keyframeCodecs(Column cells, int row) {
    Column samples = cells.items();
    int first = cells.offset(row);
    if (first == cells.offset(row + 1) || !CellValues.isList(samples.field())) {
      return List.of();
    }
    int start = samples.offset(first);
    ByteBuffer packet = samples.items().values().slice(start, samples.offset(first + 1) - start);
    return Arrays.stream(VideoCodec.values())
        .filter(codec -> Keyframes.isKeyframe(codec, packet.duplicate()))
        .map(VideoCodec::fourcc)
        .toList();
  }

  void profile(Consumer<TrackProfile> tracks) {
    int[] logged =
        sorted(IntStream.range(0, rowIds.size()).toArray(), Comparator.comparing(rowIds::get));
    int[] lastOrder = {};
    TrackProfile shapes = TrackProfile.getDefaultInstance();
    for (String timeline : List.copyOf(times.keySet())) {
      long[] own = grown(timeline);
      int[] present = Arrays.stream(logged).filter(cell -> own[cell] != ABSENT).toArray();
      if (present.length == 0) {
        continue;
      }
      int[] order = sorted(present, Comparator.comparingLong(cell -> own[cell]));
      if (!Arrays.equals(order, lastOrder)) {
        shapes = values.profile(order);
        lastOrder = order;
      }
      long[] sorted = Arrays.stream(order).mapToLong(cell -> own[cell]).toArray();
      int[] ranks = new int[own.length];
      for (int place = 0; place < order.length; place++) {
        ranks[order[place]] = place;
      }
      tracks.accept(
          inTime(shapes, sorted, Arrays.stream(present).map(cell -> ranks[cell]).toArray())
              .setTimeline(timeline)
              .addAllKeyframeCodecs(keyframes.getOrDefault(order[0], List.of()))
              .build());
    }
  }

  private static int[] sorted(int[] cells, Comparator<Integer> order) {
    return IntStream.range(1, cells.length)
            .allMatch(i -> order.compare(cells[i - 1], cells[i]) <= 0)
        ? cells
        : Arrays.stream(cells).boxed().sorted(order).mapToInt(Integer::intValue).toArray();
  }

  /** Gives the values' profile its times, and adds what the times themselves show. */
  private TrackProfile.Builder inTime(TrackProfile shapes, long[] sorted, int[] ranks) {
    long name = Hashing.farmHashFingerprint64().hashUnencodedChars(column).asLong();
    TrackProfile.Builder track =
        shapes.toBuilder()
            .clearAnomalies()
            .setColumn(column)
            .setDigest(shapes.getDigest() * (name | 1))
            .setCells(sorted.length)
            .setStart(sorted[0])
            .setEnd(sorted[sorted.length - 1]);
    if (shapes.hasMotionStart()) {
      track
          .setMotionStart(sorted[(int) shapes.getMotionStart()])
          .setMotionEnd(sorted[(int) shapes.getMotionEnd()]);
    }
    List<Anomaly> anomalies = new ArrayList<>();
    for (Anomaly anomaly : shapes.getAnomaliesList()) {
      anomalies.add(
          anomaly.toBuilder()
              .setStart(sorted[(int) anomaly.getStart()])
              .setEnd(sorted[(int) anomaly.getEnd()])
              .build());
    }
    Cadence cadence = new Cadence(sorted);
    // Log lines are events, however evenly they come.
    if (cadence.period() > 0 && !column.contains(":TextLog:")) {
      track.setPeriod(cadence.period());
      anomalies.addAll(cadence.gaps());
      anomalies.addAll(cadence.repeats());
      anomalies.addAll(cadence.stepsBack(ranks));
    }
    anomalies.stream()
        .collect(
            groupingBy(
                Anomaly::getKind,
                TreeMap::new,
                Comparators.greatest(MAX_ANOMALIES, Comparator.comparingDouble(Anomaly::getSize))))
        .values()
        .forEach(track::addAllAnomalies);
    return track;
  }
}
