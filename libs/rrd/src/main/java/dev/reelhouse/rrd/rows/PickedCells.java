package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The winning cells of one column, to be measured and copied one at a time. */
final class PickedCells {
  private final ComponentColumn column;
  private final WinningCells picks;
  private final WorkingSet memory;
  private final @Nullable VideoSeries video;
  private final boolean allNeedLeadIn;

  /** The row whose packet is the first of a range, or -1. */
  private final int firstOfRange;

  /** Lead-ins that have been measured and not yet copied. */
  private final Map<Integer, List<Cell>> measured = new HashMap<>();

  /** {@code picks} are the column's next rows, as the first cell of a range is special. */
  PickedCells(SegmentColumn source, WinningCells picks, WorkingSet memory) {
    column = source.column;
    this.picks = picks;
    this.memory = memory;
    video = source.video();
    allNeedLeadIn = source.isSampled;
    firstOfRange = source.takeFirstOfRange(picks);
  }

  long measure(int at) {
    List<Cell> cells = measured.computeIfAbsent(at, this::cells);
    return byteSize(column, cells, memory);
  }

  void copy(int at, ColumnBuilder target) {
    List<Cell> cells = measured.remove(at);
    join(column, cells == null ? cells(at) : cells, memory, target);
  }

  private List<Cell> cells(int at) {
    ChunkRef ref = picks.chunks[at];
    if (ref == null) {
      return List.of();
    }
    Cell cell =
        new Cell(ref, picks.rows[at], picks.times[at], memory.get(ref).rowId(picks.rows[at]));
    return video != null && (allNeedLeadIn || at == firstOfRange)
        ? video.withLeadIn(cell)
        : List.of(cell);
  }

  static long byteSize(ComponentColumn column, List<Cell> cells, WorkingSet memory) {
    long bytes = 0;
    for (Cell cell : cells) {
      Column own = memory.get(cell.chunk()).cells(column.component());
      bytes += cell.chunk().layer().checked(() -> own.byteSize(cell.row(), cell.row() + 1));
    }
    return bytes;
  }

  /** Adds one cell that has the instances of all these, or null if there are none. */
  static void join(
      ComponentColumn column, List<Cell> cells, WorkingSet memory, ColumnBuilder target) {
    if (cells.isEmpty()) {
      target.addNull();
    } else if (cells.size() == 1) {
      Cell only = cells.getFirst();
      target.append(column.cellsIn(memory.get(only.chunk())), only.row(), only.row() + 1);
    } else {
      for (Cell cell : cells) {
        Column own = column.cellsIn(memory.get(cell.chunk()));
        target.items().append(own.items(), own.offset(cell.row()), own.offset(cell.row() + 1));
      }
      target.endList();
    }
  }
}
