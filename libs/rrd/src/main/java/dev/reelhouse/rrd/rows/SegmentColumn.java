package dev.reelhouse.rrd.rows;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A dataframe's column in one segment, with the Clears that bear on it. */
final class SegmentColumn {
  final ComponentColumn column;
  private final Series cells;
  private final Series clears;
  private final List<Series> inheritedClears = new ArrayList<>(0);
  private final WorkingSet memory;
  private final boolean isRead;

  private final long tolerance;
  private final @Nullable VideoSeries video;

  /** Whether the rows skip or repeat cells, so that each packet of a video needs its lead-in. */
  final boolean isSampled;

  private boolean awaitsFirstOfRange;

  SegmentColumn(
      ComponentColumn column,
      SegmentSeries segment,
      ViewColumns view,
      RowQuery query,
      boolean isSampled,
      WorkingSet memory) {
    this.isSampled = isSampled;
    awaitsFirstOfRange = query.start() != RowQuery.EARLIEST;
    tolerance = query.windows().toleranceOf(column);
    video = column.isVideo() ? new VideoSeries(segment, column.entityPath(), memory) : null;
    this.column = column;
    this.memory = memory;
    isRead = view.isSelected(column) || column.equals(view.primary) || view.hasWindow(column);
    cells = segment.of(column.entityPath(), column.component());
    clears = segment.of(column.entityPath(), column.isClear() ? "" : SegmentSeries.CLEAR);
    List<String> lineage = EntityFilter.lineage(column.entityPath());
    for (String ancestor : lineage.subList(1, column.isClear() ? 1 : lineage.size())) {
      Series inherited = segment.of(ancestor, SegmentSeries.CLEAR);
      if (!inherited.isEmpty() && view.seesClearsOf.test(ancestor)) {
        inheritedClears.add(inherited.onlyRecursive());
      }
    }
  }

  @Nullable VideoSeries video() {
    return video;
  }

  /** The row that has the column's first cell in a range with a start, or -1. */
  int takeFirstOfRange(WinningCells picks) {
    for (int at = 0; awaitsFirstOfRange && at < picks.rows.length; at++) {
      if (picks.chunks[at] != null) {
        awaitsFirstOfRange = false;
        return at;
      }
    }
    return -1;
  }

  boolean hasCells() {
    return !cells.isEmpty();
  }

  void forEachSeries(Consumer<Series> visitor) {
    visitor.accept(cells);
    visitor.accept(clears);
    inheritedClears.forEach(visitor);
    if (video != null) {
      visitor.accept(video.codecs);
      visitor.accept(video.markers);
    }
  }

  void addTimes(DistinctTimes times) {
    if (clears.staticCell() == null) {
      cells.addTimes(times);
      clears.addTimes(times);
    }
    inheritedClears.forEach(inherited -> inherited.addTimes(times));
  }

  /**
   * The cell of each row.
   *
   * @param clearRows takes the Clears that empty the column at exactly a row's time
   */
  WinningCells pick(long[] times, boolean fill, Consumer<WinningCells> clearRows) {
    WinningCells picks = new WinningCells(times.length, memory);
    Cell fixed = cells.staticCell();
    // Rerun's reader lets static data win over a Clear only in the columns that it returns.
    if (isRead && fixed != null && fixed.outlives(clears.staticCell())) {
      Arrays.fill(picks.chunks, fixed.chunk());
      Arrays.fill(picks.rows, fixed.row());
      Arrays.fill(picks.times, Cell.STATIC);
      return picks;
    }
    if (clears.staticCell() == null) {
      pick(cells, times, fill && !column.isKeyframeMarker(), picks);
    }
    for (int at = 0; tolerance != SampleWindows.UNLIMITED && at < times.length; at++) {
      // A difference of times needs all 64 bits.
      if (Long.compareUnsigned(times[at] - picks.times[at], tolerance) > 0) {
        picks.chunks[at] = null;
      }
    }
    if (!clears.isEmpty() || !inheritedClears.isEmpty()) {
      clearRows.accept(applyClears(times, fill, picks));
    }
    return picks;
  }

  private static void pick(Series series, long[] times, boolean fill, WinningCells picks) {
    if (fill) {
      series.pickLatestAt(times, picks);
    } else {
      series.pickAt(times, picks);
    }
  }

  /** As in Rerun's reader, an ancestor's Clear empties its own row and no later one. */
  private WinningCells applyClears(long[] times, boolean fill, WinningCells picks) {
    WinningCells cleared = new WinningCells(times.length, memory);
    pick(clears, times, fill, cleared);
    inheritedClears.forEach(inherited -> inherited.pickAt(times, cleared));
    for (int at = 0; at < times.length; at++) {
      ChunkRef cell = picks.chunks[at];
      boolean wins = cell == null || cleared.isAtLeast(at, cell, picks.rows[at], picks.times[at]);
      if (wins) {
        picks.chunks[at] = null;
      }
      if (!wins || cleared.times[at] != times[at]) {
        cleared.chunks[at] = null;
      }
    }
    return cleared;
  }
}
