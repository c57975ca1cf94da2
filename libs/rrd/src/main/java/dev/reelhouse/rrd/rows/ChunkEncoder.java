package dev.reelhouse.rrd.rows;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.arrow.PlainTypes;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.StoreSchemaBuilder;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Turns the rows of a dataframe into chunks. A component column is named {@code /entity:component},
 * and a column that is not a list has one instance in each row.
 */
public final class ChunkEncoder {
  static final String SORBET_VERSION = "0.1.3";
  private static final long CHUNK_BYTES = 1 << 20;

  private record Target(int column, Field field) {}

  private record ColumnKey(String entityPath, String component) {}

  private final Map<ColumnKey, Field> datasetColumns = new HashMap<>();
  private final Map<Timeline, Integer> timelines = new LinkedHashMap<>();
  private final Map<String, List<Target>> entities = new LinkedHashMap<>();
  private final Tuid firstRowId = Tuid.next();
  private long rowsSoFar;

  /**
   * Takes as timelines the columns that {@code indexes} names, and those of the dataset. Without
   * any, the rows are static.
   *
   * @param dataset the dataset's schema, whose columns lend their descriptors
   */
  public ChunkEncoder(Schema rows, Set<String> indexes, List<Field> dataset) {
    Map<String, Field> known = new HashMap<>();
    for (Field field : dataset) {
      known.put(field.getName(), field);
      if (field.getMetadata().get(Sorbet.ENTITY_PATH) instanceof String path) {
        datasetColumns.put(new ColumnKey(path, Descriptor.of(field).component()), field);
      }
    }
    Set<String> names = new HashSet<>();
    for (Field field : rows.getFields()) {
      int column = names.size();
      String name = field.getName();
      if (name.isEmpty() || hasNul(field)) {
        // Rerun's clients would fail on the whole dataset.
        throw ReelhouseException.invalid(
            "Column " + column + " needs a name, and no NUL character in it or in its fields");
      }
      if (!names.add(name)) {
        throw ReelhouseException.invalid("Column '" + name + "' occurs twice");
      }
      Field described = known.getOrDefault(name, field);
      if (indexes.contains(name) || Sorbet.kind(described) == Sorbet.Kind.TIME) {
        timelines.put(timeline(field), column);
      } else if (!name.equals(ViewColumns.SEGMENT_ID.getName())) {
        addComponent(column, field, described);
      }
    }
    for (String index : indexes) {
      if (!names.contains(index)) {
        throw ReelhouseException.invalid("'index' names the missing column '" + index + "'");
      }
    }
    if (entities.isEmpty()) {
      throw ReelhouseException.invalid("The rows have no column such as '/labels:grasp'");
    }
  }

  private static boolean hasNul(Field field) {
    return (field.getName() + field.getMetadata().get(Sorbet.COMPONENT)).contains("\0")
        || field.getChildren().stream().anyMatch(ChunkEncoder::hasNul);
  }

  private static Timeline timeline(Field field) {
    try {
      return Timeline.of(field.getName(), field);
    } catch (ReelhouseException e) {
      throw new ReelhouseException(
          ErrorCode.INVALID_ARGUMENT,
          "An index must be int64, duration[ns] or timestamp[ns], but " + e.getMessage(),
          e);
    }
  }

  /**
   * The type that a column's instances are stored in. pandas and polars write large and view types
   * where the SDK writes plain ones, so those count as the same, and the dataset's own is kept.
   */
  private Field storedItem(Field column, String path, Descriptor descriptor) {
    Field plain = StoreSchemaBuilder.item(PlainTypes.of(column));
    Field present = datasetColumns.get(new ColumnKey(path, descriptor.component()));
    return present != null && StoreSchemaBuilder.item(PlainTypes.of(present)).equals(plain)
        ? StoreSchemaBuilder.item(present)
        : plain;
  }

  private void addComponent(int column, Field field, Field described) {
    String path = described.getMetadata().get(Sorbet.ENTITY_PATH);
    Descriptor descriptor = Descriptor.of(described);
    if (path == null) {
      String[] parts = field.getName().split("(?<!\\\\):", 2);
      if (parts.length < 2 || !parts[0].startsWith("/") || parts[1].isEmpty()) {
        throw ReelhouseException.invalid(
            "Column '%s' is neither a timeline (see 'index') nor named like '/labels:grasp'"
                .formatted(field.getName()));
      }
      path = parts[0];
      descriptor = new Descriptor(descriptor.archetype(), parts[1], descriptor.type());
    }
    path = EntityPaths.canonical(path);
    Field list =
        descriptor.field(
            descriptor.component(), path, storedItem(field, path, descriptor), List.of());
    List<Target> targets = entities.computeIfAbsent(path, _ -> new ArrayList<>());
    if (targets.stream().anyMatch(target -> target.field.getName().equals(list.getName()))) {
      throw ReelhouseException.invalid("Column '" + field.getName() + "' occurs twice");
    }
    targets.add(new Target(column, list));
  }

  /**
   * Gives the IPC stream of each chunk. Later rows get greater row ids, and so win ties.
   *
   * @return how many rows have a value
   */
  public int encode(Batch batch, String segmentId, Consumer<byte[]> chunks) {
    Map<Integer, Column> cells = new HashMap<>();
    for (List<Target> targets : entities.values()) {
      for (Target target : targets) {
        Column column = PlainTypes.convert(batch.columns().get(target.column));
        cells.put(target.column, Chunk.toLists(column));
      }
    }
    Column segments = batch.find(ViewColumns.SEGMENT_ID.getName());
    // A chunk's times cannot be null, so rows with other timelines go to other chunks.
    Map<List<Timeline>, List<Integer>> groups = new LinkedHashMap<>();
    for (int row = 0; row < batch.rows(); row++) {
      if (segments != null && !segmentId.equals(segments.value(row))) {
        throw ReelhouseException.invalid(
            "Row %d is of segment '%s', not '%s'"
                .formatted(rowsSoFar + row, segments.value(row), segmentId));
      }
      groups.computeIfAbsent(timelinesOf(batch, row), _ -> new ArrayList<>()).add(row);
    }
    entities.forEach(
        (path, targets) ->
            groups.forEach((own, rows) -> encode(batch, cells, path, targets, own, rows, chunks)));
    rowsSoFar += batch.rows();
    BitSet written = new BitSet();
    entities.values().stream()
        .flatMap(List::stream)
        .forEach(target -> written.or(batch.columns().get(target.column).present()));
    return written.cardinality();
  }

  private List<Timeline> timelinesOf(Batch batch, int row) {
    List<Timeline> own = new ArrayList<>();
    timelines.forEach(
        (timeline, column) -> {
          Column times = batch.columns().get(column);
          if (!times.isNull(row) && times.getLong(row) != Cell.STATIC) {
            own.add(timeline);
          }
        });
    if (own.isEmpty() && !timelines.isEmpty()) {
      throw ReelhouseException.invalid(
          "Row %d has no time. For static data, leave out the index columns"
              .formatted(rowsSoFar + row));
    }
    return own;
  }

  private void encode(
      Batch batch,
      Map<Integer, Column> cellsByColumn,
      String path,
      List<Target> targets,
      List<Timeline> own,
      List<Integer> rows,
      Consumer<byte[]> chunks) {
    List<Field> fields = new ArrayList<>(List.of(Sorbet.ROW_ID));
    own.forEach(timeline -> fields.add(timeline.field()));
    List<Column> sources = new ArrayList<>();
    own.forEach(
        timeline -> sources.add(batch.columns().get(requireNonNull(timelines.get(timeline)))));
    for (Target target : targets) {
      fields.add(target.field);
      sources.add(requireNonNull(cellsByColumn.get(target.column)));
    }
    List<Column> cells = sources.subList(own.size(), sources.size());
    var metadata = Map.of(Sorbet.VERSION, SORBET_VERSION, Sorbet.ENTITY_PATH, path);
    BatchEmitter output =
        new BatchEmitter(
            new Schema(fields, metadata),
            CHUNK_BYTES,
            QueryMemory.unlimited(),
            chunk -> chunks.accept(Ipc.write(ChunkBatches.withNewId(chunk))));
    for (int row : rows) {
      if (!cells.stream().allMatch(column -> column.isNull(row))) {
        output
            .batch
            .column(0)
            .addBytes(new Tuid(firstRowId.timeNanos(), rowCounter(row)).toBytes());
        long bytes = 16;
        for (int i = 0; i < sources.size(); i++) {
          output.batch.column(i + 1).append(sources.get(i), row, row + 1);
          bytes += sources.get(i).byteSize(row, row + 1);
        }
        output.added(bytes);
      }
    }
    output.flush();
  }

  /** Starts in the lower half, so that it cannot wrap. */
  private long rowCounter(int row) {
    return (firstRowId.counter() >>> 1) + rowsSoFar + row;
  }
}
