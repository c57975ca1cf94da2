package dev.reelhouse.rrd.rows;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntToLongFunction;
import java.util.function.ObjIntConsumer;
import org.apache.arrow.vector.types.pojo.Field;

/** Consecutive rows of a dataframe whose cells have been found but not yet copied. */
final class RowBlock {
  /** Cells up to this size count as the largest of their chunk, which saves measuring each. */
  private static final long SMALL_CELL_BYTES = 256;

  private record Picked(ComponentColumn column, WinningCells picks) {}

  private final ViewColumns view;
  private final WorkingSet memory;
  private final long[] times;
  private final long[] rowBytes;
  private final Map<String, long[]> otherTimes = new HashMap<>();
  private final Map<String, Picked> picked = new HashMap<>();

  /** Video and windows may be far larger than their rows' own cells, so they go row by row. */
  private final List<IntToLongFunction> rowMeasures = new ArrayList<>(0);

  private final Map<String, ObjIntConsumer<ColumnBuilder>> rowWriters = new HashMap<>();

  RowBlock(ViewColumns view, long[] times, WorkingSet memory) {
    this.view = view;
    this.times = times;
    this.memory = memory;
    rowBytes = new long[times.length];
    for (Field field : view.otherTimelines) {
      long[] none = new long[times.length];
      Arrays.fill(none, Cell.STATIC);
      otherTimes.put(field.getName(), none);
    }
  }

  void add(SegmentColumn column, boolean fill) {
    WinningCells picks = column.pick(times, fill, this::raiseOtherTimes);
    raiseOtherTimes(picks);
    if (view.isSelected(column.column) && column.video() != null) {
      PickedCells packets = new PickedCells(column, picks, memory);
      rowMeasures.add(packets::measure);
      rowWriters.put(column.column.field().getName(), (target, row) -> packets.copy(row, target));
    } else if (view.isSelected(column.column)) {
      picked.put(column.column.field().getName(), new Picked(column.column, picks));
      measure(column.column.component(), picks);
    }
  }

  void add(SegmentWindow window) {
    SegmentWindow.Slots slots = window.pick(times);
    rowMeasures.add(slots::measure);
    rowWriters.put(window.window.cells().getName(), (target, row) -> slots.copyCells(row, target));
    rowWriters.put(
        window.window.isPad().getName(), (target, row) -> slots.copyPadding(row, target));
  }

  /** Another timeline shows the largest time among the cells of the row. */
  private void raiseOtherTimes(WinningCells picks) {
    otherTimes.forEach(
        (timeline, largest) -> {
          for (int at = 0, end; at < times.length; at = end) {
            end = picks.endOfChunk(at, times.length);
            ChunkRef ref = picks.chunks[at];
            Column own = ref == null ? null : memory.get(ref).times(timeline);
            for (int i = at; own != null && i < end; i++) {
              largest[i] = Math.max(largest[i], own.getLong(picks.rows[i]));
            }
          }
        });
  }

  private void measure(String component, WinningCells picks) {
    for (int at = 0, end; at < times.length; at = end) {
      end = picks.endOfChunk(at, times.length);
      ChunkRef ref = picks.chunks[at];
      if (ref != null) {
        DecodedChunk chunk = memory.get(ref);
        Column cells = chunk.cells(component);
        long largest = ref.layer().checked(() -> chunk.largestCellBytes(component));
        for (int i = at; i < end; i++) {
          int row = picks.rows[i];
          rowBytes[i] += largest <= SMALL_CELL_BYTES ? largest : cells.byteSize(row, row + 1);
        }
      }
    }
  }

  void write(String segmentId, BatchEmitter output) {
    byte[] id = segmentId.getBytes(UTF_8);
    long leastRowBytes = id.length + 4L * view.selected.size();
    for (int from = 0, to; from < times.length; from = to) {
      long bytes = 0;
      for (to = from; to < times.length && bytes < output.room(); to++) {
        bytes += leastRowBytes + rowBytes[to];
        for (int i = 0; i < rowMeasures.size(); i++) {
          bytes += rowMeasures.get(i).applyAsLong(to);
        }
      }
      output.expect(bytes);
      for (int i = 0; i < view.selected.size(); i++) {
        write(view.selected.get(i), id, from, to, output.batch.column(i));
      }
      output.added(bytes);
    }
  }

  private void write(Field field, byte[] segmentId, int from, int to, ColumnBuilder target) {
    Picked cells = picked.get(field.getName());
    long[] timeline = field.equals(view.index) ? times : otherTimes.get(field.getName());
    if (cells != null) {
      copy(cells, from, to, target);
    } else if (rowWriters.get(field.getName()) instanceof ObjIntConsumer<ColumnBuilder> writer) {
      for (int at = from; at < to; at++) {
        writer.accept(target, at);
      }
    } else if (timeline != null) {
      for (int at = from; at < to; at++) {
        if (timeline[at] == Cell.STATIC) {
          target.addNull();
        } else {
          target.addLong(timeline[at]);
        }
      }
    } else if (field.equals(ViewColumns.SEGMENT_ID)) {
      ByteBuffer id = ByteBuffer.wrap(segmentId);
      for (int at = from; at < to; at++) {
        target.addBytes(id, 0, segmentId.length);
      }
    } else {
      target.addNulls(to - from);
    }
  }

  private void copy(Picked picked, int from, int to, ColumnBuilder target) {
    WinningCells picks = picked.picks;
    for (int at = from, end; at < to; at = end) {
      end = picks.endOfChunk(at, to);
      ChunkRef ref = picks.chunks[at];
      if (ref == null) {
        target.addNulls(end - at);
      } else {
        target.take(picked.column.cellsIn(memory.get(ref)), picks.rows, at, end);
      }
    }
  }
}
