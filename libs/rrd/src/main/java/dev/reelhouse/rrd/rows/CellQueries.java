package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.rrd.index.Window;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Latest-at and range: one row for each cell, with its entity, component, data time and row id. Of
 * the component columns, only the cell's own has a value.
 */
public final class CellQueries implements PreparedQuery {
  private static final List<Field> LEADING =
      List.of(
          ViewColumns.SEGMENT_ID,
          Fields.required("rerun_entity_path", Fields.UTF8),
          Fields.required("rerun_component", Fields.UTF8),
          Fields.required("rerun_row_id", Fields.UTF8));
  private static final int ROW_BYTES = 128;
  private static final int RANGE_BLOCK_TIMES = 4096;

  /** What is asked. Latest-at looks at the end of the query's range. */
  public enum Kind {
    LATEST_AT,
    /** For each component, the answer of the entity, or else of its closest ancestor with one. */
    LATEST_AT_ANCESTOR,
    RANGE,
    /** For each component, the first cell of the range that has the time of the one before it. */
    REPEATS
  }

  private final Kind kind;
  private final RowQuery query;
  private final ChunkCache cache;
  private final QueryLimits limits;
  private final List<ComponentColumn> columns;
  private final Schema schema;

  /** {@code fields} is the dataset's schema. */
  public CellQueries(
      Kind kind, List<Field> fields, RowQuery query, ChunkCache cache, QueryLimits limits) {
    this.kind = kind;
    this.query = query;
    this.cache = cache;
    this.limits = limits;
    boolean upwards = kind == Kind.LATEST_AT_ANCESTOR;
    List<String> lineage = upwards ? EntityFilter.lineage(query.entities().only()) : List.of();
    ViewColumns view =
        new ViewColumns(fields, query, upwards ? lineage::contains : query.entities());
    columns = new ArrayList<>(view.selectedComponents());
    columns.sort(Comparator.comparingInt(column -> lineage.indexOf(column.entityPath())));
    List<Field> all = new ArrayList<>(LEADING);
    if (view.index != null) {
      all.add(view.index);
    }
    columns.forEach(column -> all.add(column.field()));
    schema = new Schema(all);
  }

  @Override
  public Schema schema() {
    return schema;
  }

  @Override
  public void read(Iterator<QuerySegment> segments, QueryMemory reserved, Consumer<Batch> batches) {
    WorkingSet memory = new WorkingSet(cache, limits, reserved);
    BatchEmitter output = new BatchEmitter(schema, limits.batchBytes(), reserved, batches);
    segments.forEachRemaining(
        segment -> {
          read(segment, memory, output);
          memory.releaseAll();
        });
    output.flush();
  }

  private void read(QuerySegment segment, WorkingSet memory, BatchEmitter output) {
    SegmentSeries found = new SegmentSeries(segment.layers(), query.index(), memory);
    Set<String> answered = new HashSet<>();
    for (int i = 0; i < columns.size(); i++) {
      int place = i;
      ComponentColumn column = columns.get(i);
      Series series = found.of(column.entityPath(), column.component());
      VideoSeries video =
          column.isVideo() ? new VideoSeries(found, column.entityPath(), memory) : null;
      AtomicBoolean isFirst = new AtomicBoolean(true);
      Consumer<Cell> answer =
          cell -> {
            boolean needsLeadIn = isFirst.getAndSet(false);
            List<Cell> cells =
                video != null && needsLeadIn ? video.withLeadIn(cell) : List.of(cell);
            write(segment.id(), place, cells, memory, output);
          };
      if (kind == Kind.RANGE) {
        range(series, memory, answer);
      } else if (kind == Kind.REPEATS) {
        long[] previous = {Long.MIN_VALUE};
        range(
            series,
            memory,
            cell -> {
              if (isFirst.get() && !cell.isStatic() && cell.time() == previous[0]) {
                answer.accept(cell);
              }
              previous[0] = cell.time();
            });
      } else if (kind == Kind.LATEST_AT || !answered.contains(column.component())) {
        Cell cell = series.latestAt(query.end());
        if (cell != null
            && !isStaleMarker(cell, column, found)
            && (column.isClear() || survives(cell, column, found, memory))) {
          answered.add(column.component());
          answer.accept(cell);
        }
      }
    }
  }

  /** Whether the cell is an {@code is_keyframe} of an earlier packet than the latest. */
  private boolean isStaleMarker(Cell cell, ComponentColumn column, SegmentSeries found) {
    return column.isKeyframeMarker()
        && !cell.isStatic()
        && found.of(column.entityPath(), VideoPackets.SAMPLE).latestAt(query.end())
            instanceof Cell packet
        && packet.time() > cell.time();
  }

  private boolean survives(
      Cell cell, ComponentColumn column, SegmentSeries found, WorkingSet memory) {
    for (String path : EntityFilter.lineage(column.entityPath())) {
      Cell clear = found.of(path, SegmentSeries.CLEAR).latestAt(query.end());
      if (clear != null
          && !cell.outlives(clear)
          && (path.equals(column.entityPath())
              || memory.get(clear.chunk()).isTrue(SegmentSeries.CLEAR, clear.row()))) {
        return false;
      }
    }
    return true;
  }

  private void range(Series series, WorkingSet memory, Consumer<Cell> answers) {
    Cell fixed = series.staticCell();
    String timeline = query.index();
    if (fixed != null) {
      answers.accept(fixed);
    } else if (timeline != null) {
      Window window = new Window.Range(timeline, query.start(), query.end());
      new ReadAhead(List.of(series), timeline, List.of(window), limits)
          .forEachBlock(
              query,
              Math.min(RANGE_BLOCK_TIMES, limits.windowCells()),
              memory,
              series::addTimes,
              times -> series.range(times[0], times[times.length - 1]).forEach(answers));
    }
  }

  /** Writes the row of the last cell, with the instances of all. */
  private void write(
      String segmentId, int place, List<Cell> cells, WorkingSet memory, BatchEmitter output) {
    Cell cell = cells.getLast();
    ComponentColumn column = columns.get(place);
    int width = schema.getFields().size();
    long bytes = ROW_BYTES + 4L * width + PickedCells.byteSize(column, cells, memory);
    output.expect(bytes);
    BatchBuilder batch = output.batch;
    batch.column(0).addString(segmentId);
    batch.column(1).addString(column.entityPath());
    batch.column(2).addString(column.component());
    batch.column(3).addString(cell.rowId().toString());
    int own = width - columns.size() + place;
    for (int i = LEADING.size(); i < width; i++) {
      if (i == own) {
        PickedCells.join(column, cells, memory, batch.column(i));
      } else if (i == LEADING.size() && !cell.isStatic()) {
        batch.column(i).addLong(cell.time());
      } else {
        batch.column(i).addNull();
      }
    }
    output.added(bytes);
  }
}
