package dev.reelhouse.signals;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.filter.OperandValues;
import dev.reelhouse.proto.signals.BlockSummary;
import dev.reelhouse.rrd.rows.ChunkCache;
import dev.reelhouse.rrd.rows.Dataframe;
import dev.reelhouse.rrd.rows.EntityFilter;
import dev.reelhouse.rrd.rows.QueryLimits;
import dev.reelhouse.rrd.rows.QueryMemory;
import dev.reelhouse.rrd.rows.QuerySegment;
import dev.reelhouse.rrd.rows.RowQuery;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** Reads a few columns of a segment through the row engine. Threads may share it. */
public final class SignalRows {
  private final Map<String, Field> fields = new LinkedHashMap<>();
  private final ChunkCache cache;
  private final QueryMemory.Accounts accounts;

  /** {@code schema} is the dataset's. */
  public SignalRows(List<Field> schema, ChunkCache cache, QueryMemory.Accounts accounts) {
    schema.forEach(field -> fields.put(field.getName(), field));
    this.cache = cache;
    this.accounts = accounts;
  }

  public Field field(String name) {
    Field field = fields.get(name);
    if (field == null) {
      throw ReelhouseException.invalid("The dataset has no column '" + name + "'");
    }
    return field;
  }

  /** The columns that paths read, with those that name their series. */
  List<String> columns(Collection<Operand> inputs) {
    Set<String> names = new LinkedHashSet<>();
    for (Operand input : inputs) {
      if (!(input instanceof Operand.ValuePath path)) {
        throw ReelhouseException.invalid(
            input + " is about a whole segment, so it belongs in the filter on segments (--where)");
      }
      Field field = field(path.column());
      names.add(path.column());
      if (path.position() instanceof String) {
        OperandValues.seriesNameColumns(field).stream()
            .filter(fields::containsKey)
            .forEach(names::add);
      }
    }
    return List.copyOf(names);
  }

  /** No rows of these columns, on which a filter shows its mistakes. */
  Batch empty(List<String> columns) {
    return new BatchBuilder(new Schema(columns.stream().map(this::field).toList())).build();
  }

  /** A row for each time at which one of the columns has a cell, filled by latest-at. */
  void readFilled(
      SummarizedSegment segment,
      List<String> columns,
      String timeline,
      long start,
      long end,
      Consumer<Batch> batches) {
    read(
        segment,
        new RowQuery(timeline, EntityFilter.ALL, null, columns, start, end, 0, true, null),
        batches);
  }

  /**
   * The cells of the first column, with the others by latest-at. No timeline means static cells.
   */
  void readCells(
      SummarizedSegment segment,
      List<String> columns,
      @Nullable String timeline,
      Consumer<Batch> batches) {
    boolean fill = columns.size() > 1 && timeline != null;
    read(
        segment,
        new RowQuery(
            timeline,
            EntityFilter.ALL,
            null,
            columns,
            RowQuery.EARLIEST,
            Long.MAX_VALUE,
            0,
            fill,
            fill ? columns.getFirst() : null),
        batches);
  }

  private void read(SummarizedSegment segment, RowQuery query, Consumer<Batch> batches) {
    // The engine is told of no other columns, since their times would make rows too.
    List<Field> known =
        Stream.concat(Stream.ofNullable(query.index()), requireNonNull(query.columns()).stream())
            .distinct()
            .map(this::field)
            .toList();
    try (QueryMemory memory = new QueryMemory(accounts, 0, () -> {})) {
      var only = new QuerySegment(segment.id(), segment.layers(), null);
      new Dataframe(known, query, cache, QueryLimits.DEFAULT)
          .read(List.of(only).iterator(), memory, batches);
    }
  }

  /** Summaries of the cells that the row engine gives: the stored ones if they are the same. */
  List<BlockSummary> visibleBlocks(
      SummarizedSegment segment, String column, @Nullable String wantedTimeline) {
    List<BlockSummary> stored = segment.blocks(column);
    String timeline = SummarizedSegment.timeline(stored, wantedTimeline);
    List<BlockSummary> visible = stored.isEmpty() ? stored : segment.visible(stored, timeline);
    if (visible != null) {
      return visible;
    }
    List<BlockSummary> blocks = new ArrayList<>();
    var random = new SplittableRandom(segment.id().hashCode());
    summarize(segment, column, timeline, random, blocks::add);
    return blocks;
  }

  /**
   * Reads a column, and gives a block for each batch, which without {@code random} has every value.
   */
  void summarize(
      SummarizedSegment segment,
      String column,
      @Nullable String timeline,
      @Nullable SplittableRandom random,
      Consumer<BlockSummary> blocks) {
    readCells(
        segment,
        List.of(column),
        timeline,
        batch -> {
          BlockSummary.Builder block = BlockSummary.newBuilder();
          for (List<String> path : NumericFields.of(field(column))) {
            PositionValues values = new PositionValues();
            values.add(requireNonNull(batch.find(column)), path);
            block.addFields(values.summarize(NumericFields.name(path), random));
          }
          blocks.accept(block.build());
        });
  }
}
