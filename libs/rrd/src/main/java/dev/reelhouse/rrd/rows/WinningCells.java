package dev.reelhouse.rrd.rows;

import org.jspecify.annotations.Nullable;

/** For each of some rows, the winning cell so far, if any. It keeps no chunk in memory. */
final class WinningCells {
  final @Nullable ChunkRef[] chunks;
  final int[] rows;
  final long[] times;
  private final WorkingSet memory;

  WinningCells(int size, WorkingSet memory) {
    chunks = new ChunkRef[size];
    rows = new int[size];
    times = new long[size];
    this.memory = memory;
  }

  void offer(int at, ChunkRef chunk, int row, long time) {
    if (!isAtLeast(at, chunk, row, time)) {
      chunks[at] = chunk;
      rows[at] = row;
      times[at] = time;
    }
  }

  /** Whether there is a cell at {@code at} that the given one does not beat. */
  boolean isAtLeast(int at, ChunkRef chunk, int row, long time) {
    ChunkRef own = chunks[at];
    if (own == null || times[at] != time) {
      return own != null && times[at] > time;
    }
    return memory.get(own).rowId(rows[at]).compareTo(memory.get(chunk).rowId(row)) >= 0;
  }

  /** Fills forward: a row takes the cell of the row before it, unless its own wins. */
  void carryForward() {
    for (int at = 1; at < rows.length; at++) {
      ChunkRef earlier = chunks[at - 1];
      if (earlier != null) {
        offer(at, earlier, rows[at - 1], times[at - 1]);
      }
    }
  }

  /** The end of the rows from {@code from} whose cells are in one chunk, or that have none. */
  @SuppressWarnings("ReferenceEquality")
  int endOfChunk(int from, int to) {
    int end = from + 1;
    while (end < to && chunks[end] == chunks[from]) {
      end++;
    }
    return end;
  }
}
