package dev.reelhouse.arrow;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.ValueVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryEncoder;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.Types.MinorType;
import org.apache.arrow.vector.types.UnionMode;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class IpcTest {
  private static final Field POINT =
      new Field(
          "item",
          FieldType.nullable(ArrowType.Struct.INSTANCE),
          List.of(Fields.optional("x", Fields.INT64)));
  private static final Field NUMBER = Fields.optional("item", Fields.INT64);
  private static final Field TEXT = Fields.optional("item", Fields.UTF8);

  @SuppressWarnings("EnumOrdinal")
  static Stream<Field> layouts() {
    // How Rerun stores a tensor's buffer.
    Field dense =
        nested(
            new ArrowType.Union(UnionMode.Dense, new int[] {0, 1, 2}),
            Fields.optional("_null_markers", ArrowType.Null.INSTANCE),
            Fields.list("I64", NUMBER),
            Fields.optional("text", Fields.UTF8));
    // Arrow Java takes the type ids of a sparse union for its own numbers of the types.
    int[] sparseIds = {MinorType.BIGINT.ordinal(), MinorType.VARCHAR.ordinal()};
    Stream<Field> flat =
        Stream.of(
                ArrowType.Null.INSTANCE,
                Fields.BOOL,
                new ArrowType.Int(8, true),
                new ArrowType.Int(16, false),
                new ArrowType.Int(32, true),
                Fields.INT64,
                new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE),
                new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE),
                Fields.DURATION,
                Fields.TUID,
                Fields.UTF8,
                Fields.BINARY,
                ArrowType.LargeUtf8.INSTANCE,
                ArrowType.LargeBinary.INSTANCE,
                ArrowType.Utf8View.INSTANCE,
                ArrowType.BinaryView.INSTANCE)
            .map(type -> Fields.optional("item", type));
    return Stream.concat(
        flat,
        Stream.of(
            Fields.list("item", TEXT),
            Fields.list("item", Fields.list("item", POINT)),
            nested(ArrowType.LargeList.INSTANCE, TEXT),
            nested(ArrowType.ListView.INSTANCE, TEXT),
            nested(ArrowType.LargeListView.INSTANCE, NUMBER),
            nested(new ArrowType.FixedSizeList(3), NUMBER),
            nested(ArrowType.Struct.INSTANCE, Fields.list("words", TEXT), NUMBER),
            dense,
            Fields.list("item", nested(ArrowType.Struct.INSTANCE, dense)),
            nested(
                new ArrowType.Union(UnionMode.Sparse, sparseIds),
                Fields.optional("bigint", Fields.INT64),
                Fields.optional("varchar", Fields.UTF8))));
  }

  /** Arrow Java writes batches, which are read, sliced, joined and written here for it to read. */
  @ParameterizedTest
  @MethodSource("layouts")
  void everyLayoutAgreesWithArrowJava(Field field) throws IOException {
    Random random = new Random(3);
    for (int round = 0; round < 20; round++) {
      List<ColumnBuilder> joined = new ArrayList<>();
      List<Object> model = new ArrayList<>();
      for (int part = 0; part < 3; part++) {
        List<Object> values = new ArrayList<>();
        Column source = readHere(writeInArrowJava(field, random, values));
        assertThat(values(source)).isEqualTo(values);
        assertThat(readInArrowJava(source)).isEqualTo(values);
        if (part == 0) {
          joined.add(new ColumnBuilder(PlainTypes.of(source.field())));
          // List views are only ever read.
          if (source.layout.kind() != BufferLayout.Kind.LIST_VIEW) {
            joined.add(new ColumnBuilder(source.field()));
          }
        }
        int from = random.nextInt(values.size() + 1);
        int to = random.nextInt(from, values.size() + 1);
        joined.forEach(builder -> builder.append(source, from, to));
        model.addAll(values.subList(from, to));
      }
      for (ColumnBuilder builder : joined) {
        assertThat(readInArrowJava(builder.build())).isEqualTo(model);
      }
    }
  }

  @Test
  void aDictionaryAgreesWithArrowJava() throws IOException {
    ColumnBuilder words = new ColumnBuilder(Fields.dictionary("words", Fields.UTF8));
    List.of("b", "a", "b").forEach(words::addString);
    words.addNull();
    assertThat(readInArrowJava(words.build())).containsExactly("b", "a", "b", null);
  }

  @Test
  void structsMergeToTheUnionOfTheirMembersAndNumbersDoNot() {
    Field other = Fields.withChildren(POINT, List.of(Fields.required("y", Fields.UTF8)));
    assertThat(
            Fields.describeType(
                FieldMerger.merge(Fields.list("c", POINT), Fields.list("c", other))))
        .isEqualTo("List<Struct<x: Int64, y: Utf8>>");
    assertThat(
            FieldMerger.merge(
                Fields.optional("c", Fields.INT64), Fields.optional("c", Fields.UINT64)))
        .isNull();
  }

  @Test
  void aSecondBatchIsRefusedRatherThanDropped() {
    Batch batch = Batch.of(1, List.of(Column.ofLongs(NUMBER, new long[] {1}, null)));
    byte[] first = Ipc.write(batch);
    byte[] second = Ipc.write(new byte[0], batch);
    ByteBuffer both = ByteBuffer.allocate(first.length - 8 + second.length);
    both.put(first, 0, first.length - 8).put(second).flip();
    assertThatThrownBy(() -> Ipc.read(both)).hasMessageContaining("more than one record batch");
  }

  private static Field nested(ArrowType type, Field... children) {
    return new Field("item", FieldType.nullable(type), List.of(children));
  }

  private static byte[] writeInArrowJava(Field field, Random random, List<Object> values)
      throws IOException {
    var stream = new ByteArrayOutputStream();
    try (var memory = new RootAllocator();
        var root = VectorSchemaRoot.create(new Schema(List.of(field)), memory);
        var writer = new ArrowStreamWriter(root, null, stream)) {
      int rows = 1 + random.nextInt(20);
      new ArrowJavaVectors(random).fill(root.getVector(0), rows);
      root.setRowCount(rows);
      values.addAll(ArrowJavaVectors.values(root.getVector(0)));
      writer.writeBatch();
    }
    return stream.toByteArray();
  }

  private static List<Object> readInArrowJava(Column column) throws IOException {
    byte[] stream = Ipc.write(Batch.of(column.length(), List.of(column)));
    try (var memory = new RootAllocator();
        var reader = new ArrowStreamReader(new ByteArrayInputStream(stream), memory)) {
      assertThat(reader.loadNextBatch()).isTrue();
      ValueVector vector = reader.getVectorSchemaRoot().getVector(0);
      if (column.dictionary() == null) {
        return ArrowJavaVectors.values(vector);
      }
      try (ValueVector decoded = DictionaryEncoder.decode(vector, reader.lookup(0))) {
        return ArrowJavaVectors.values(decoded);
      }
    }
  }

  private static Column readHere(byte[] stream) {
    return Ipc.read(ByteBuffer.wrap(stream)).columns().getFirst();
  }

  private static List<Object> values(Column column) {
    return IntStream.range(0, column.length())
        .mapToObj(row -> ArrowJavaVectors.normalize(column.value(row)))
        .toList();
  }
}
