package dev.reelhouse.rrd.rows;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/** A dataframe's column in one segment, with the Clears that bear on it. */
final class SegmentColumn {
  final ComponentColumn column;
  private final Series cells;
  private final Series clears;
  private final List<Series> inheritedClears = new ArrayList<>(0);
  private final WorkingSet memory;
  private final boolean isRead;

  SegmentColumn(
      ComponentColumn column, SegmentSeries segment, ViewColumns view, WorkingSet memory) {
    this.column = column;
    this.memory = memory;
    isRead = view.isSelected(column) || column.equals(view.primary);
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

  boolean hasCells() {
    return !cells.isEmpty();
  }

  void forEachSeries(Consumer<Series> visitor) {
    visitor.accept(cells);
    visitor.accept(clears);
    inheritedClears.forEach(visitor);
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
      return picks;
    }
    if (clears.staticCell() == null) {
      pick(cells, times, fill, picks);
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
