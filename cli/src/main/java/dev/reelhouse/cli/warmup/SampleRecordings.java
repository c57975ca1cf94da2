package dev.reelhouse.cli.warmup;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.common.StoreKind;
import dev.reelhouse.rrd.RrdWriter;
import dev.reelhouse.rrd.rows.ChunkEncoder;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.EntityPaths;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/** Writes about 50 MB of recordings in the shapes that robots' data has, a folder for each. */
final class SampleRecordings {
  static final String TIMELINE = "frame";
  static final String JOINT = "/arm/joint0";
  static final String CAMERA = "/camera";

  /** Its segments, their frames, the rows of a chunk, and the bytes of an image, if it has any. */
  enum Shape {
    EPISODES(150, 210, 30, 0),
    SIGNALS(25, 240, 240, 0),
    LONG(1, 5000, 4, 0),
    SMALL_IMAGES(6, 60, 10, 12_000),
    LARGE_IMAGES(1, 20, 1, 700_000);

    final int segments;
    final int frames;
    private final int rows;
    private final int imageBytes;

    Shape(int segments, int frames, int rows, int imageBytes) {
      this.segments = segments;
      this.frames = frames;
      this.rows = rows;
      this.imageBytes = imageBytes;
    }
  }

  private static final int JOINTS = 7;
  private static final Field DOUBLE =
      item(new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE));
  private static final Field POINT =
      Fields.withChildren(
          item(new ArrowType.FixedSizeList(3)),
          List.of(
              Fields.required("item", new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE))));
  private static final Field BLOB =
      Fields.list("item", Fields.required("item", new ArrowType.Int(8, false)));

  private final SplittableRandom random = new SplittableRandom(0);
  private final Path root;

  SampleRecordings(Path root) {
    this.root = root;
  }

  static String segmentId(int number) {
    return "episode_" + number;
  }

  Path folder(Shape shape) {
    return root.resolve(shape.name());
  }

  /** A shape's segments differ only in their properties, which saves encoding the rest again. */
  void write(Runnable beforeEachStep) throws IOException {
    for (Shape shape : Shape.values()) {
      List<byte[]> chunks = new ArrayList<>();
      for (int start = 0; start < shape.frames; start += shape.rows) {
        beforeEachStep.run();
        encode(motion(shape, start), Set.of(TIMELINE), chunks::add);
      }
      Files.createDirectories(folder(shape));
      for (int number = 0; number < shape.segments; number++) {
        List<byte[]> all = new ArrayList<>();
        encode(properties(number), Set.of(), all::add);
        all.addAll(chunks);
        var id =
            StoreId.newBuilder()
                .setKind(StoreKind.STORE_KIND_RECORDING)
                .setRecordingId(segmentId(number));
        id.getApplicationIdBuilder().setId("warm_up");
        try (var file = new RrdWriter(folder(shape).resolve(number + ".rrd"), id.build())) {
          for (byte[] chunk : all) {
            beforeEachStep.run();
            file.add(chunk);
          }
          file.finish();
        }
      }
    }
  }

  private static void encode(Batch rows, Set<String> timelines, Consumer<byte[]> chunks) {
    new ChunkEncoder(rows.schema(), timelines, List.of()).encode(rows, "", chunks);
  }

  private Batch motion(Shape shape, int start) {
    long[] frames = LongStream.range(start, start + shape.rows).toArray();
    List<Column> columns = new ArrayList<>();
    columns.add(Column.ofLongs(Fields.required(TIMELINE, Fields.INT64), frames, null));
    for (int joint = 0; joint < JOINTS; joint++) {
      Field field = component("/arm/joint" + joint, "Scalars", "scalars", "Scalar", DOUBLE);
      columns.add(cells(field, shape.rows, value -> value.addDouble(random.nextDouble())));
    }
    Field points = component("/target", "Points3D", "positions", "Position3D", POINT);
    columns.add(cells(points, shape.rows, this::addPoint));
    if (shape.imageBytes > 0) {
      Field images = component(CAMERA, "EncodedImage", "blob", "Blob", BLOB);
      columns.add(cells(images, shape.rows, blob -> addImage(blob, shape.imageBytes)));
    }
    return Batch.of(shape.rows, columns);
  }

  private void addPoint(ColumnBuilder point) {
    random.doubles(3).forEach(point.items()::addDouble);
    point.endList();
  }

  private void addImage(ColumnBuilder blob, int bytes) {
    byte[] noise = new byte[bytes];
    random.nextBytes(noise);
    blob.items().addValues(ByteBuffer.wrap(noise));
    blob.endList();
  }

  private static Batch properties(int number) {
    String run = EntityPaths.PROPERTIES + "/run:";
    return Batch.of(
        1,
        List.of(
            cells(Fields.list(run + "score", item(Fields.INT64)), 1, v -> v.addLong(number % 10)),
            cells(
                Fields.list(run + "task", item(Fields.UTF8)),
                1,
                v -> v.addString("t" + number % 3)),
            cells(
                Fields.list(run + "done", item(Fields.BOOL)),
                1,
                v -> v.addBoolean(number % 2 == 0)),
            cells(Fields.list("/arm:gain", DOUBLE), 1, v -> v.addDouble(1))));
  }

  /** A column with one instance in each row. */
  private static Column cells(Field field, int rows, Consumer<ColumnBuilder> addInstance) {
    ColumnBuilder column = new ColumnBuilder(field);
    for (int row = 0; row < rows; row++) {
      addInstance.accept(column.items());
      column.endList();
    }
    return column.build();
  }

  private static Field component(
      String entity, String archetype, String name, String type, Field item) {
    var descriptor =
        new Descriptor(
            "rerun.archetypes." + archetype, archetype + ":" + name, "rerun.components." + type);
    return descriptor.field(descriptor.columnName(entity), entity, item, List.of());
  }

  private static Field item(ArrowType type) {
    return Fields.optional("item", type);
  }
}
