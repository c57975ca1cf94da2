package dev.reelhouse.rrd.rows;

import com.google.common.math.LongMath;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.rrd.index.Window;
import java.util.Arrays;
import java.util.Collections;
import java.util.LongSummaryStatistics;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A window in one segment. A slot outside the segment is padding, and repeats the nearest end. */
final class SegmentWindow {
  final WindowColumn window;
  final SegmentColumn column;

  private final long[] offsets;
  private final WorkingSet memory;
  private final long segmentStart;
  private final long segmentEnd;

  /** The time that padding before the segment shows: that of the column's first cell. */
  private final long firstTime;

  SegmentWindow(
      WindowColumn window, SegmentColumn column, SegmentSeries segment, WorkingSet memory) {
    this.window = window;
    this.column = column;
    this.memory = memory;
    offsets = window.offsets().stream().mapToLong(Long::longValue).toArray();
    segmentStart = segment.extent().getMin();
    segmentEnd = segment.extent().getMax();
    LongSummaryStatistics own = new LongSummaryStatistics();
    segment.of(window.column().entityPath(), window.column().component()).addExtent(own);
    firstTime = own.getCount() == 0 ? segmentStart : own.getMin();
  }

  /** The time whose latest cell a slot shows. */
  private long timeOf(long rowTime, long offset) {
    long time = LongMath.saturatedAdd(rowTime, offset);
    return time < segmentStart ? firstTime : Math.min(time, segmentEnd);
  }

  /** The ascending times that the slots of these rows show. */
  long[] timesOf(long[] rowTimes) {
    long[] times = new long[rowTimes.length * offsets.length];
    Arrays.setAll(times, i -> timeOf(rowTimes[i / offsets.length], offsets[i % offsets.length]));
    Arrays.sort(times);
    int distinct = 0;
    for (long time : times) {
      if (distinct == 0 || time != times[distinct - 1]) {
        times[distinct++] = time;
      }
    }
    return Arrays.copyOf(times, distinct);
  }

  /** Visits the chunks that rows at these times need, or else the rows of the query's range. */
  void forEachChunk(
      RowQuery query,
      String timeline,
      long @Nullable [] rowTimes,
      BiConsumer<Series, ChunkRef> chunks) {
    Consumer<Window> search =
        times ->
            column.forEachSeries(one -> one.forEachChunk(times, ref -> chunks.accept(one, ref)));
    column.forEachSeries(one -> one.forEachStaticChunk(ref -> chunks.accept(one, ref)));
    if (rowTimes == null) {
      long start = LongMath.saturatedAdd(query.start(), Collections.min(window.offsets()));
      long end = LongMath.saturatedAdd(query.end(), Collections.max(window.offsets()));
      search.accept(new Window.Range(timeline, start, end));
      search.accept(new Window.LatestAt(timeline, new long[] {start}));
      return;
    }
    int rowsAtATime = Math.max(1, (1 << 16) / offsets.length);
    for (int from = 0; from < rowTimes.length; from += rowsAtATime) {
      int to = Math.min(from + rowsAtATime, rowTimes.length);
      search.accept(new Window.LatestAt(timeline, timesOf(Arrays.copyOfRange(rowTimes, from, to))));
    }
  }

  Slots pick(long[] rowTimes) {
    return new Slots(rowTimes);
  }

  /** The slots of some rows. */
  final class Slots {
    private final long[] rowTimes;
    private final long[] times;
    private final PickedCells cells;

    private Slots(long[] rowTimes) {
      this.rowTimes = rowTimes;
      times = timesOf(rowTimes);
      cells = new PickedCells(column, column.pick(times, true, _ -> {}), memory);
    }

    long measure(int row) {
      long bytes = 5L * offsets.length;
      for (long offset : offsets) {
        bytes += cells.measure(place(row, offset));
      }
      return bytes;
    }

    void copyCells(int row, ColumnBuilder target) {
      for (long offset : offsets) {
        cells.copy(place(row, offset), target.items());
      }
      target.endList();
    }

    void copyPadding(int row, ColumnBuilder target) {
      for (long offset : offsets) {
        long time = LongMath.saturatedAdd(rowTimes[row], offset);
        target.items().addBoolean(time < segmentStart || time > segmentEnd);
      }
      target.endList();
    }

    private int place(int row, long offset) {
      return Arrays.binarySearch(times, timeOf(rowTimes[row], offset));
    }
  }
}
