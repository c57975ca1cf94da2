package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.rrd.index.Spans;
import dev.reelhouse.rrd.index.Window;
import java.util.ArrayList;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** The cells of one component of one entity in a segment: static, and on one timeline. */
final class Series {
  private record Part(StoredLayer layer, Spans spans) {}

  private final WorkingSet memory;
  private final String timeline;
  private final String component;
  private final boolean onlyTrue;
  private final List<Part> statics;
  private final List<Part> temporal;
  private boolean hasReadStatics;
  private @Nullable Cell staticCell;

  Series(WorkingSet memory, String timeline, String component) {
    this(memory, timeline, component, false, new ArrayList<>(0), new ArrayList<>(1));
  }

  private Series(
      WorkingSet memory,
      String timeline,
      String component,
      boolean onlyTrue,
      List<Part> statics,
      List<Part> temporal) {
    this.memory = memory;
    this.timeline = timeline;
    this.component = component;
    this.onlyTrue = onlyTrue;
    this.statics = statics;
    this.temporal = temporal;
  }

  void add(StoredLayer layer, Spans spans) {
    (spans.isStatic() ? statics : temporal).add(new Part(layer, spans));
  }

  /**
   * For a series of Clears: a view that skips the temporal ones which are not recursive. It suits
   * lookups at exact times only, as the index cannot tell which chunk has the latest such Clear.
   */
  Series onlyRecursive() {
    return new Series(memory, timeline, component, true, statics, temporal);
  }

  boolean isEmpty() {
    return statics.isEmpty() && temporal.isEmpty();
  }

  /** Adds the first and last times on the timeline. */
  void addExtent(LongConsumer times) {
    for (Part part : temporal) {
      times.accept(part.spans.start());
      times.accept(part.spans.end());
    }
  }

  void forEachStaticChunk(Consumer<ChunkRef> chunks) {
    search(statics, new Window.Static(), chunks);
  }

  void forEachChunk(Window window, Consumer<ChunkRef> chunks) {
    search(temporal, window, chunks);
  }

  private static void search(List<Part> parts, Window window, Consumer<ChunkRef> chunks) {
    for (Part part : parts) {
      part.spans.search(window, chunk -> chunks.accept(new ChunkRef(part.layer, chunk)));
    }
  }

  /** The static cell with the greatest row id. It hides the temporal cells. */
  @Nullable Cell staticCell() {
    if (!hasReadStatics) {
      forEachStaticChunk(this::offerStaticCells);
      hasReadStatics = true;
    }
    return staticCell;
  }

  private void offerStaticCells(ChunkRef ref) {
    DecodedChunk chunk = memory.get(ref);
    Column cells = chunk.cells(component);
    for (int row = 0; row < cells.length(); row++) {
      Cell cell = new Cell(ref, row, Cell.STATIC, chunk.rowId(row));
      if (!cells.isNull(row) && cell.outlives(staticCell)) {
        staticCell = cell;
      }
    }
  }

  private void forEachRun(Window window, BiConsumer<ChunkRef, SortedCells> runs) {
    if (staticCell() == null) {
      forEachChunk(
          window, ref -> runs.accept(ref, memory.get(ref).sorted(timeline, component, onlyTrue)));
    }
  }

  void addTimes(DistinctTimes times) {
    forEachRun(
        new Window.Range(timeline, times.start(), times.end()), (_, run) -> times.add(run.times));
    times.endOfColumn();
  }

  /** Enters the temporal cells at exactly each row's time as candidates for that row. */
  void pickAt(long[] times, WinningCells picks) {
    forEachRun(new Window.At(timeline, times), (ref, run) -> pick(ref, run, times, false, picks));
  }

  /** Enters the temporal cells at or before each row's time as candidates for that row. */
  void pickLatestAt(long[] times, WinningCells picks) {
    forEachRun(
        new Window.LatestAt(timeline, times), (ref, run) -> pick(ref, run, times, true, picks));
    picks.carryForward();
  }

  private static void pick(
      ChunkRef ref, SortedCells run, long[] times, boolean older, WinningCells picks) {
    long[] own = run.times;
    int seen = 0;
    int at = own.length == 0 ? 0 : DistinctTimes.countBefore(times, own[0]);
    for (; at < times.length && seen < own.length; at++) {
      if (own[seen] <= times[at]) {
        boolean onlyOne = seen + 1 == own.length || own[seen + 1] > times[at];
        seen = onlyOne ? seen + 1 : DistinctTimes.countUpTo(own, seen, times[at]);
        if (older || own[seen - 1] == times[at]) {
          picks.offer(at, ref, run.rows[seen - 1], own[seen - 1]);
        }
      }
    }
  }

  /** The answer to latest-at before any Clear is applied. */
  @Nullable Cell latestAt(long time) {
    WinningCells picks = new WinningCells(1, memory);
    pickLatestAt(new long[] {time}, picks);
    ChunkRef ref = picks.chunks[0];
    return ref == null
        ? staticCell()
        : new Cell(ref, picks.rows[0], picks.times[0], memory.get(ref).rowId(picks.rows[0]));
  }

  /** The last temporal cells up to a time, in order: about {@code count}, and all of each time. */
  SortedSet<Cell> lastCells(long end, int count) {
    LongSummaryStatistics starts = new LongSummaryStatistics();
    forEachRun(
        new Window.LatestAt(timeline, new long[] {end}),
        (_, run) -> {
          int upTo = DistinctTimes.countUpTo(run.times, 0, end);
          if (upTo > 0) {
            starts.accept(run.times[Math.max(0, upTo - count)]);
          }
        });
    return starts.getCount() == 0 ? new TreeSet<>() : range(starts.getMax(), end);
  }

  /** The temporal cells from {@code start} to {@code end}, in order. */
  SortedSet<Cell> range(long start, long end) {
    SortedSet<Cell> cells = new TreeSet<>();
    forEachRun(
        new Window.Range(timeline, start, end),
        (ref, run) -> {
          DecodedChunk chunk = memory.get(ref);
          int to = DistinctTimes.countUpTo(run.times, 0, end);
          for (int i = DistinctTimes.countBefore(run.times, start); i < to; i++) {
            cells.add(new Cell(ref, run.rows[i], run.times[i], chunk.rowId(run.rows[i])));
          }
        });
    return cells;
  }
}
