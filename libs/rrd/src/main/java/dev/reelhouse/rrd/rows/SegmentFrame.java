package dev.reelhouse.rrd.rows;

import static java.util.Objects.requireNonNullElse;

import dev.reelhouse.rrd.index.Window;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.ObjLongConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The dataframe of one segment, read a window of time at a time. */
final class SegmentFrame {
  private static final int MAX_BLOCK_ROWS = 1 << 14;
  private static final int FIRST_ROWS = 64;

  /** What {@link WinningCells} keeps for a cell. */
  private static final int CELL_BYTES = 16;

  private final ViewColumns view;
  private final RowQuery query;
  private final String segmentId;
  private final long @Nullable [] values;
  private final WorkingSet memory;
  private final List<SegmentColumn> columns = new ArrayList<>();
  private final @Nullable SegmentColumn primary;
  private final Set<Series> series = new LinkedHashSet<>();
  private final List<SegmentWindow> sampleWindows = new ArrayList<>(0);
  private final int cellsInRow;
  private final int blockRows;
  final ReadAhead readAhead;

  SegmentFrame(
      ViewColumns view,
      RowQuery query,
      QuerySegment segment,
      WorkingSet memory,
      QueryLimits limits) {
    this.view = view;
    this.query = query;
    this.memory = memory;
    segmentId = segment.id();
    values = segment.values();
    SegmentSeries found = new SegmentSeries(segment.layers(), query.index(), memory);
    primary =
        view.primary == null
            ? null
            : new SegmentColumn(view.primary, found, view, query, false, memory);
    // A column that is not returned matters only for the rows and the times that it brings.
    boolean needsAll = (values == null && primary == null) || !view.otherTimelines.isEmpty();
    for (ComponentColumn column : view.components) {
      if ((needsAll || view.isSelected(column)) && found.has(column)) {
        boolean isSampled =
            values != null
                || query.fillLatestAt()
                || (primary != null && !primary.column.equals(column));
        columns.add(new SegmentColumn(column, found, view, query, isSampled, memory));
      }
    }
    for (WindowColumn window : view.windows) {
      SegmentColumn column = new SegmentColumn(window.column(), found, view, query, true, memory);
      sampleWindows.add(new SegmentWindow(window, column, found, memory));
    }
    columns.forEach(column -> column.forEachSeries(series::add));
    if (primary != null) {
      primary.forEachSeries(series::add);
    }
    int slots = view.windows.stream().mapToInt(window -> window.offsets().size()).sum();
    cellsInRow = 1 + columns.size() + view.otherTimelines.size() + 2 * slots;
    blockRows = Math.clamp(limits.windowCells() / cellsInRow, 2, MAX_BLOCK_ROWS);
    String timeline = requireNonNullElse(query.index(), "");
    readAhead =
        new ReadAhead(
            series,
            timeline,
            windows(timeline),
            plan ->
                sampleWindows.forEach(window -> window.forEachChunk(query, timeline, values, plan)),
            limits);
  }

  /** Visits each video with each time at which the first rows of {@code values} sample it. */
  void forEachFirstVideoSample(ObjLongConsumer<VideoSeries> visitor) {
    if (values == null) {
      return;
    }
    long[] times = Arrays.copyOf(values, Math.min(values.length, FIRST_ROWS));
    for (SegmentColumn column : columns) {
      if (column.video() instanceof VideoSeries video && view.isSelected(column.column)) {
        Arrays.stream(times).forEach(time -> visitor.accept(video, time));
      }
    }
    for (SegmentWindow window : sampleWindows) {
      if (window.column.video() instanceof VideoSeries video) {
        Arrays.stream(window.timesOf(times)).forEach(time -> visitor.accept(video, time));
      }
    }
  }

  private List<Window> windows(String timeline) {
    if (values != null) {
      return List.of(
          query.fillLatestAt()
              ? new Window.LatestAt(timeline, values)
              : new Window.At(timeline, values));
    }
    long[] filledFrom = query.fillLatestAt() ? new long[] {query.start()} : new long[0];
    return List.of(
        new Window.Range(timeline, query.start(), query.end()),
        new Window.LatestAt(timeline, filledFrom));
  }

  void write(BatchEmitter output) {
    if (query.index() == null) {
      write(new long[columns.stream().anyMatch(SegmentColumn::hasCells) ? 1 : 0], output);
    } else if (values != null) {
      for (int from = 0, to; from < values.length; from = to) {
        long covered = readAhead.advanceTo(values[from], memory);
        to = Math.min(DistinctTimes.countUpTo(values, from, covered), from + blockRows);
        write(Arrays.copyOfRange(values, from, to), output);
      }
    } else {
      List<SegmentColumn> sources = primary == null ? columns : List.of(primary);
      readAhead.forEachBlock(
          query,
          blockRows,
          memory,
          times -> sources.forEach(column -> column.addTimes(times)),
          times -> write(times, output));
    }
  }

  private void write(long[] times, BatchEmitter output) {
    memory.reserved.useCells((long) CELL_BYTES * times.length * cellsInRow);
    RowBlock block = new RowBlock(view, withPrimary(times), memory);
    columns.forEach(column -> block.add(column, query.fillLatestAt()));
    sampleWindows.forEach(block::add);
    block.write(segmentId, output);
  }

  private long[] withPrimary(long[] times) {
    if (primary == null) {
      return times;
    }
    WinningCells picks = primary.pick(times, query.fillLatestAt(), _ -> {});
    return IntStream.range(0, times.length)
        .filter(at -> picks.chunks[at] != null)
        .mapToLong(at -> times[at])
        .toArray();
  }
}
