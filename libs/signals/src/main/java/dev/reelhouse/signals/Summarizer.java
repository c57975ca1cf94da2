package dev.reelhouse.signals;

import static java.util.Objects.requireNonNull;

import com.google.common.math.LongMath;
import com.google.common.primitives.ImmutableLongArray;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.filter.OperandValues;
import dev.reelhouse.proto.signals.BlockSummary;
import dev.reelhouse.proto.signals.ColumnSummary;
import dev.reelhouse.proto.signals.LayerSummary;
import dev.reelhouse.proto.signals.SeriesName;
import dev.reelhouse.proto.signals.TimeSummary;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Spans;
import dev.reelhouse.rrd.index.Window;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.arrow.vector.types.pojo.Field;

/** Makes the summary of a layer, from the chunks that hold numbers or series names. */
public final class Summarizer {
  /** Of the stored {@link LayerSummary}. */
  public static final int VERSION = 2;

  /** Small chunks share a block until it has this many cells. */
  private static final int BLOCK_CELLS = 1000;

  private record Key(String column, List<String> timelines) {}

  private final Map<String, List<List<String>>> paths = new HashMap<>();
  private final Map<String, ColumnSummary.Builder> columns = new TreeMap<>();
  private final Map<String, Set<SeriesName>> seriesNames = new TreeMap<>();
  private final Map<Key, Block> open = new LinkedHashMap<>();
  private final SplittableRandom random;
  private final int blockCells;

  private Summarizer(long seed, int blockCells) {
    this.random = new SplittableRandom(seed);
    this.blockCells = blockCells;
  }

  /** Whether a layer with this column has anything to summarize. */
  public static boolean reads(Field field) {
    return !NumericFields.of(field).isEmpty()
        || OperandValues.namesSeries(field.getName())
        || isClear(field);
  }

  private static boolean isClear(Field field) {
    return Descriptor.of(field).component().equals(Descriptor.CLEAR.component());
  }

  /** The numbers of the chunks that are read, ascending. {@code fields} is the layer's schema. */
  public static List<Integer> chunks(ChunkIndex index, List<Field> fields) {
    Set<Integer> chunks = new TreeSet<>();
    for (Field field : fields) {
      if (reads(field) && !isClear(field)) {
        String component = Descriptor.of(field).component();
        for (Spans spans :
            Spans.of(index, field.getMetadata().getOrDefault(Sorbet.ENTITY_PATH, "/"))) {
          if (spans.component().equals(component)) {
            spans.search(new Window.Everything(), chunks::add);
          }
        }
      }
    }
    return List.copyOf(chunks);
  }

  public static LayerSummary summarize(StoredLayer layer, List<Field> fields) {
    return summarize(layer, fields, BLOCK_CELLS);
  }

  static LayerSummary summarize(StoredLayer layer, List<Field> fields, int blockCells) {
    // Each layer has its own seed, so that the errors of their samples cancel.
    Summarizer summarizer = new Summarizer(layer.id(), blockCells);
    fields.forEach(field -> summarizer.paths.put(field.getName(), NumericFields.of(field)));
    layer.forEachChunk(chunks(layer.index(), fields), summarizer::add);
    List.copyOf(summarizer.open.keySet()).forEach(summarizer::close);
    var summary =
        LayerSummary.newBuilder().setHasClears(fields.stream().anyMatch(Summarizer::isClear));
    summarizer.columns.values().forEach(summary::addColumns);
    summarizer.seriesNames.forEach(
        (name, series) -> summary.addColumnsBuilder().setName(name).addAllSeries(series));
    return summary.build();
  }

  private void add(Chunk chunk) {
    Map<String, Column> times = new TreeMap<>();
    chunk.times().forEach((timeline, column) -> times.put(timeline.name(), column));
    for (Map.Entry<Descriptor, Column> component : chunk.components().entrySet()) {
      String name = component.getKey().columnName(chunk.entityPath());
      Column cells = component.getValue();
      if (OperandValues.namesSeries(name)) {
        addNames(cells, seriesNames.computeIfAbsent(name, _ -> new LinkedHashSet<>()));
      } else if (!paths.getOrDefault(name, List.of()).isEmpty()
          && cells.nullCount() < cells.length()) {
        Key key = new Key(name, List.copyOf(times.keySet()));
        Block block = open.computeIfAbsent(key, _ -> new Block());
        block.add(cells, times);
        if (block.cells >= blockCells) {
          close(key);
        }
      }
    }
  }

  private static void addNames(Column cells, Set<SeriesName> found) {
    Object previous = null;
    for (int row = 0; row < cells.length(); row++) {
      if (cells.value(row) instanceof List<?> names && !names.equals(previous)) {
        previous = names;
        for (int position = 0; position < names.size(); position++) {
          if (names.get(position) instanceof String name) {
            found.add(SeriesName.newBuilder().setName(name).setPosition(position).build());
          }
        }
      }
    }
  }

  private void close(Key key) {
    Block block = requireNonNull(open.remove(key));
    BlockSummary.Builder summary = BlockSummary.newBuilder().setCells(block.cells);
    block.times.forEach(
        (name, times) -> summary.addTimes(summarize(name, times.build().toArray())));
    block.fields.forEach((path, values) -> summary.addFields(values.summarize(path, random)));
    columns
        .computeIfAbsent(key.column, name -> ColumnSummary.newBuilder().setName(name))
        .addBlocks(summary.build().toByteString());
  }

  private static TimeSummary summarize(String timeline, long[] times) {
    Arrays.sort(times);
    long least = times.length == 1 ? 0 : Long.MAX_VALUE;
    long greatest = 0;
    for (int i = 1; i < times.length; i++) {
      long gap = LongMath.saturatedSubtract(times[i], times[i - 1]);
      least = Math.min(least, gap);
      greatest = Math.max(greatest, gap);
    }
    return TimeSummary.newBuilder()
        .setTimeline(timeline)
        .setStart(times[0])
        .setEnd(times[times.length - 1])
        .setLeastGap(least)
        .setGreatestGap(greatest)
        .build();
  }

  private static final class Block {
    final Map<String, ImmutableLongArray.Builder> times = new TreeMap<>();
    final Map<String, PositionValues> fields = new LinkedHashMap<>();
    int cells;

    void add(Column column, Map<String, Column> timelines) {
      cells += column.length() - column.nullCount();
      timelines.forEach(
          (name, own) -> {
            var kept =
                times.computeIfAbsent(name, _ -> ImmutableLongArray.builder(column.length()));
            for (int row = 0; row < column.length(); row++) {
              if (!column.isNull(row)) {
                kept.add(own.getLong(row));
              }
            }
          });
      // By the chunk's own type, as a struct may lack fields that the layer's other chunks have.
      for (List<String> path : NumericFields.inCells(column.field())) {
        fields
            .computeIfAbsent(NumericFields.name(path), _ -> new PositionValues())
            .add(column, path);
      }
    }
  }
}
