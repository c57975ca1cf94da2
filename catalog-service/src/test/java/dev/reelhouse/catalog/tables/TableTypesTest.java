package dev.reelhouse.catalog.tables;

import static dev.reelhouse.catalog.TestCatalog.assertFails;
import static dev.reelhouse.catalog.tables.TestTable.KEY;
import static dev.reelhouse.catalog.tables.TestTable.keys;
import static dev.reelhouse.catalog.tables.TestTable.rowsOf;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_APPEND;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_OVERWRITE;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_REPLACE;
import static io.grpc.Status.Code.INVALID_ARGUMENT;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.catalog.TestCatalog;
import dev.reelhouse.proto.cloud.TableInsertMode;
import dev.reelhouse.storage.Location;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.UnionMode;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class TableTypesTest {
  private static final Field FLOAT =
      Fields.required("x", new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE));
  private static final Field VECTOR = nested("vector", new ArrowType.FixedSizeList(3), FLOAT);
  private static final Field TEXT =
      Fields.withMetadata(Fields.optional("text", Fields.UTF8), Map.of("unit", "é"));

  private final TestCatalog catalog = TestCatalog.onDisk();

  static Stream<Field> storable() {
    return Stream.of(
        VECTOR,
        nested("texts", new ArrowType.FixedSizeList(2), TEXT),
        Fields.list("points", VECTOR),
        Fields.list("lists", Fields.list("inner", TEXT)),
        Fields.dictionary("label", Fields.UTF8),
        Fields.list("labels", Fields.dictionary("label", Fields.UTF8)),
        Fields.optional("price", new ArrowType.Decimal(30, 2, 128)),
        Fields.optional("local time", new ArrowType.Timestamp(TimeUnit.MICROSECOND, "+02:00")),
        Fields.withMetadata(TEXT, Map.of("lance-encoding:compression", "unknown")));
  }

  static Stream<Field> unstorable() {
    return Stream.of(
        nested("union", new ArrowType.Union(UnionMode.Dense, new int[] {0}), FLOAT),
        nested("empty", ArrowType.Struct.INSTANCE),
        Fields.optional("short time", new ArrowType.Time(TimeUnit.NANOSECOND, 32)),
        Fields.optional("a.b", Fields.BOOL),
        Fields.optional("_rowid", Fields.BOOL),
        Fields.withMetadata(
            Fields.optional("blob", Fields.BINARY), Map.of("lance-encoding:blob", "true")),
        KEY);
  }

  @ParameterizedTest
  @MethodSource("storable")
  void typesAndMetadataSurviveEveryMode(Field field) {
    Schema schema =
        new Schema(List.of(KEY, field), Map.of("owner", "lab", "sorbet:version", "0.1.3"));
    TestTable table = TestTable.managed(catalog, schema);
    Random random = new Random(3);
    int count = 3;
    for (TableInsertMode mode :
        List.of(TABLE_INSERT_MODE_APPEND, TABLE_INSERT_MODE_OVERWRITE, TABLE_INSERT_MODE_REPLACE)) {
      BatchBuilder rows = new BatchBuilder(schema);
      for (int key = 0; key < count; key++) {
        rows.column(0).addLong(key);
        addValue(rows.column(1), field, random);
      }
      count += 7;
      table.write(mode, rows.build());
      assertThat(table.rows()).containsExactlyInAnyOrderElementsOf(rowsOf(rows.build()));
    }
    assertThat(table.schema()).isEqualTo(schema);
    assertThat(table.batches()).allMatch(batch -> batch.schema().equals(schema));
  }

  @ParameterizedTest
  @MethodSource("unstorable")
  void otherColumnsAreRefusedByName(Field field) {
    assertFails(
        INVALID_ARGUMENT,
        field.getName(),
        () -> TestTable.managed(catalog, new Schema(List.of(KEY, field))));
  }

  @Test
  void stringsOfAnyLayoutFitAStringColumn() {
    TestTable table =
        TestTable.managed(
            catalog, new Schema(List.of(Fields.optional("s", ArrowType.Utf8View.INSTANCE))));
    for (ArrowType type :
        List.of(Fields.UTF8, ArrowType.LargeUtf8.INSTANCE, ArrowType.Utf8View.INSTANCE)) {
      table.write(
          TABLE_INSERT_MODE_APPEND,
          TestTable.batch(
              List.of(Fields.optional("s", type)),
              List.of(TestTable.row("more than twelve bytes"))));
    }
    assertThat(table.firstColumn()).hasSize(3).containsOnly("more than twelve bytes");
  }

  @Test
  void aForeignTableWithATypeFromANewerLanceIsRefused() throws IOException {
    Field time = Fields.optional("when", new ArrowType.Timestamp(TimeUnit.SECOND, "Africa"));
    TestTable table = TestTable.at(catalog, TestTable.newLocalUrl(), new Schema(List.of(time)));
    Path manifest =
        ((Location.File) table.stored().location())
            .path()
            .resolve("_versions/" + Long.toUnsignedString(~1L) + ".manifest");
    Files.writeString(
        manifest, Files.readString(manifest, ISO_8859_1).replace("Africa", "+02:00"), ISO_8859_1);
    assertFails(INVALID_ARGUMENT, "'when' has the type timestamp:s:+02:00", table::rows);
    assertFails(
        INVALID_ARGUMENT,
        "'when' has the type",
        () -> table.write(TABLE_INSERT_MODE_OVERWRITE, keys(1)));
  }

  private static Field nested(String name, ArrowType type, Field... children) {
    return new Field(name, FieldType.nullable(type), List.of(children));
  }

  private static void addValue(ColumnBuilder column, Field field, Random random) {
    if (field.isNullable() && random.nextInt(3) == 0) {
      column.addNull();
      return;
    }
    switch (field.getType()) {
      case ArrowType.Utf8 _ -> column.addString("é" + random.nextInt(4));
      case ArrowType.FloatingPoint _ -> column.addDouble(random.nextFloat());
      case ArrowType.Timestamp _ -> column.addLong(random.nextInt());
      case ArrowType.Decimal _ ->
          column.addBytes(Arrays.copyOf(new byte[] {(byte) random.nextInt()}, 16));
      case ArrowType type -> {
        int size =
            type instanceof ArrowType.FixedSizeList list ? list.getListSize() : random.nextInt(3);
        for (int i = 0; i < size; i++) {
          addValue(column.items(), field.getChildren().getFirst(), random);
        }
        column.endList();
      }
    }
  }
}
