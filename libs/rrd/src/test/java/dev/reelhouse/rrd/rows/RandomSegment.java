package dev.reelhouse.rrd.rows;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.common.StoreKind;
import dev.reelhouse.rrd.IndexedFile;
import dev.reelhouse.rrd.IndexedStore;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.RrdFile;
import dev.reelhouse.rrd.RrdWriter;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.rrd.schema.MergedColumns;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** A random recording with ties, nulls, clears and static data, and a model that searches it. */
final class RandomSegment {
  static final List<String> ENTITIES = List.of("/a", "/a/b", "/a/b/c", "/d");
  static final List<String> TIMELINES = List.of("frame", "tick");
  static final String CLEAR = Descriptor.CLEAR.component();

  /** One cell. It is static if it has no times. */
  record Logged(String entity, String component, Map<String, Long> times, long id, Object value) {
    long rank(String timeline) {
      return times.isEmpty() ? Long.MAX_VALUE : requireNonNull(times.get(timeline));
    }

    boolean isRecursive() {
      return value.equals(List.of(true));
    }
  }

  final List<Logged> logged = new ArrayList<>();

  /** For each layer, the distinct sets of columns that its chunks have. */
  final List<Set<Object>> shapes = new ArrayList<>();

  final List<StoredLayer> layers = new ArrayList<>();
  final List<Field> fields;
  private MergedColumns columns = MergedColumns.EMPTY;
  private final Set<String> staticColumns = new HashSet<>();
  private final Random random;
  private final Path folder;

  RandomSegment(Random random, Path folder) {
    this.random = random;
    this.folder = folder;
    for (int layer = random.nextInt(3); layer >= 0; layer--) {
      shapes.add(new HashSet<>());
      layers.add(store(out -> IntStream.range(0, 20).forEach(_ -> out.accept(chunk()))));
    }
    fields = columns.fields();
  }

  /** Writes chunks to a file, and indexes it again from its footer. */
  StoredLayer store(Consumer<Consumer<byte[]>> chunks) {
    long id = RandomIds.next();
    Path file = folder.resolve(id + ".rrd");
    StoreId store =
        StoreId.newBuilder().setKind(StoreKind.STORE_KIND_RECORDING).setRecordingId("s").build();
    try (RrdWriter writer = new RrdWriter(file, store)) {
      List<byte[]> streams = new ArrayList<>();
      chunks.accept(streams::add);
      for (byte[] stream : streams) {
        writer.add(stream);
      }
      writer.finish();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    Storage storage = new Storage();
    IndexedFile indexed = RrdFile.index(storage, Location.parse(file.toUri().toString()));
    IndexedStore only = indexed.stores().getFirst();
    columns = columns.plus(only.schema(), 1);
    return new StoredLayer(id, only.index(), new LayerFile(indexed.locate(only)), storage);
  }

  /** The columns of everything that has been stored. */
  List<Field> storedFields() {
    return columns.fields();
  }

  private byte[] chunk() {
    String entity = ENTITIES.get(random.nextInt(ENTITIES.size()));
    boolean clear = random.nextInt(5) == 0;
    List<String> components =
        clear ? List.of(CLEAR) : List.of("x", "y").subList(0, 1 + random.nextInt(2));
    List<String> timelines =
        random.nextInt(20) == 0
            ? List.of()
            : List.of(TIMELINES, TIMELINES, List.of("frame"), List.of("tick"))
                .get(random.nextInt(4));
    // Static chunks are never merged, so each counts as a shape of its own.
    int alone = timelines.isEmpty() ? shapes.getLast().size() : -1;
    shapes.getLast().add(List.of(entity, components, timelines, alone));
    List<Field> schema = new ArrayList<>(List.of(Sorbet.ROW_ID));
    timelines.forEach(name -> schema.add(new Timeline(name, Timeline.Kind.SEQUENCE).field()));
    for (String component : components) {
      Descriptor descriptor = clear ? Descriptor.CLEAR : new Descriptor("", component, "");
      Field item = Fields.optional("item", clear ? Fields.BOOL : Fields.INT64);
      if (timelines.isEmpty()) {
        staticColumns.add(entity + ":" + component);
      }
      schema.add(descriptor.field(component, entity, item, List.of()));
    }
    var metadata = Map.of(Sorbet.VERSION, "0.1.3", Sorbet.ENTITY_PATH, entity);
    BatchBuilder batch = new BatchBuilder(new Schema(schema, metadata));
    long first = random.nextInt(30) - 5L;
    int spread = 1 + random.nextInt(random.nextBoolean() ? 3 : 20);
    for (int row = random.nextInt(clear ? 2 : 8); row >= 0; row--) {
      long id = random.nextLong(1L << 60);
      batch.column(0).addBytes(new Tuid(id, 0).toBytes());
      Map<String, Long> times = new HashMap<>();
      int column = 1;
      for (String timeline : timelines) {
        long time = first + random.nextInt(spread);
        times.put(timeline, time);
        batch.column(column++).addLong(time);
      }
      for (String component : components) {
        ColumnBuilder cells = batch.column(column++);
        if (random.nextInt(4) == 0) {
          cells.addNull();
          continue;
        }
        boolean recursive = random.nextBoolean();
        List<Long> numbers = random.longs(clear ? 0 : random.nextInt(3)).boxed().toList();
        numbers.forEach(cells.items()::addLong);
        if (clear) {
          cells.items().addBoolean(recursive);
        }
        cells.endList();
        logged.add(new Logged(entity, component, times, id, clear ? List.of(recursive) : numbers));
      }
    }
    return Ipc.write(ChunkBatches.withNewId(batch.build()));
  }

  static Comparator<Logged> order(String timeline) {
    return Comparator.<Logged>comparingLong(cell -> cell.rank(timeline))
        .thenComparingLong(Logged::id);
  }

  /** The one static cell, or else the cells on the timeline, in order. */
  List<Logged> cells(String entity, String component, String timeline) {
    List<Logged> all =
        logged.stream()
            .filter(cell -> cell.entity.equals(entity) && cell.component.equals(component))
            .filter(cell -> cell.times.isEmpty() || cell.times.containsKey(timeline))
            .sorted(order(timeline))
            .toList();
    return !all.isEmpty() && all.getLast().times.isEmpty() ? List.of(all.getLast()) : all;
  }

  /** Whether there is a cell, or a static chunk with the column. */
  boolean has(String entity, String component) {
    return staticColumns.contains(entity + ":" + component)
        || TIMELINES.stream().anyMatch(timeline -> !cells(entity, component, timeline).isEmpty());
  }

  Optional<Logged> latest(String entity, String component, String timeline, long time) {
    return cells(entity, component, timeline).stream()
        .filter(cell -> cell.times.isEmpty() || cell.rank(timeline) <= time)
        .max(order(timeline));
  }

  Optional<Logged> latestAt(String entity, String component, String timeline, long time) {
    return latest(entity, component, timeline, time)
        .filter(
            cell ->
                ENTITIES.stream()
                    .filter(other -> EntityPaths.isWithin(entity, other))
                    .flatMap(other -> latest(other, CLEAR, timeline, time).stream())
                    .filter(clear -> clear.entity.equals(entity) || clear.isRecursive())
                    .allMatch(clear -> order(timeline).compare(cell, clear) > 0));
  }

  /** A batch's blobs are views of memory that the next batch uses again. */
  private static @Nullable Object detach(@Nullable Object value) {
    return switch (value) {
      case ByteBuffer blob -> ByteBuffer.allocate(blob.remaining()).put(blob).flip();
      case List<?> items -> items.stream().map(RandomSegment::detach).toList();
      case null, default -> value;
    };
  }

  /** Runs a query, and gives each row's values that are not null by their column's name. */
  static List<Map<String, Object>> run(
      PreparedQuery query, List<StoredLayer> layers, long @Nullable [] values) {
    List<Map<String, Object>> rows = new ArrayList<>();
    query.read(
        List.of(new QuerySegment("s", layers, values)).iterator(),
        QueryMemory.unlimited(),
        batch -> {
          for (int row = 0; row < batch.rows(); row++) {
            rows.add(new HashMap<>());
            for (Column column : batch.columns()) {
              Object value = detach(column.value(row));
              if (value != null) {
                rows.getLast().put(column.field().getName(), value);
              }
            }
          }
        });
    return rows;
  }
}
