package dev.reelhouse.catalog.tables;

import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;

/** Random fields, and values for them that are by turns dense, sparse, constant or all null. */
final class RandomColumns {
  private static final List<ArrowType> LEAVES =
      List.of(
          Fields.UTF8,
          Fields.UTF8,
          ArrowType.LargeUtf8.INSTANCE,
          Fields.BINARY,
          Fields.BOOL,
          Fields.INT64,
          ArrowType.Null.INSTANCE,
          new ArrowType.Int(8, false),
          new ArrowType.Int(32, true),
          new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE),
          new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE),
          new ArrowType.Date(DateUnit.DAY),
          new ArrowType.Timestamp(TimeUnit.MICROSECOND, "+02:00"),
          new ArrowType.Decimal(30, 2, 128),
          new ArrowType.FixedSizeBinary(3));

  private RandomColumns() {}

  static Field field(String name, int depth, Random random) {
    boolean nullable = random.nextInt(5) > 0;
    int kind = random.nextInt(depth == 0 ? 5 : 14);
    if (kind < 4) {
      ArrowType type = LEAVES.get(random.nextInt(LEAVES.size()));
      return nested(name, type, nullable || type instanceof ArrowType.Null);
    }
    if (kind == 4) {
      var index = new ArrowType.Int(random.nextBoolean() ? 8 : 32, true);
      ArrowType values = random.nextInt(4) > 0 ? Fields.UTF8 : Fields.INT64;
      return new Field(
          name,
          new FieldType(nullable, values, new DictionaryEncoding(0, false, index)),
          List.of());
    }
    Field child = field("child", depth - 1, random);
    return switch (kind) {
      case 5, 6, 7 -> nested(name, ArrowType.List.INSTANCE, nullable, child);
      case 8 -> nested(name, ArrowType.LargeList.INSTANCE, nullable, child);
      case 9, 10 -> nested(name, new ArrowType.FixedSizeList(2), nullable, child);
      case 11, 12 ->
          nested(
              name, ArrowType.Struct.INSTANCE, nullable, child, field("other", depth - 1, random));
      default ->
          nested(
              name,
              new ArrowType.Map(false),
              nullable,
              nested(
                  "pairs",
                  ArrowType.Struct.INSTANCE,
                  false,
                  Fields.required("k", Fields.UTF8),
                  child));
    };
  }

  /** Adds one value for each call. Labels start at {@code firstLabel}, and are at most 128. */
  static Consumer<ColumnBuilder> values(Field field, int firstLabel, Random random) {
    double nulls = field.isNullable() ? new double[] {0, 0, 0.3, 0.97, 1}[random.nextInt(5)] : 0;
    Consumer<ColumnBuilder> present = present(field, firstLabel, random);
    return column -> {
      if (random.nextDouble() < nulls) {
        column.addNull();
      } else {
        present.accept(column);
      }
    };
  }

  private static Consumer<ColumnBuilder> present(Field field, int firstLabel, Random random) {
    int distinct = new int[] {1, 3, 128}[random.nextInt(3)];
    String padding = " ".repeat(random.nextInt(4) == 0 ? 300 : 0);
    List<Consumer<ColumnBuilder>> children =
        field.getChildren().stream().map(child -> values(child, firstLabel, random)).toList();
    return switch (field.getType()) {
      case ArrowType.Null _ -> ColumnBuilder::addNull;
      case ArrowType.Bool _ -> column -> column.addBoolean(random.nextInt(distinct) % 2 == 1);
      case ArrowType.Utf8 _, ArrowType.LargeUtf8 _, ArrowType.Binary _ ->
          column -> {
            int label = random.nextInt(distinct);
            column.addString(
                label == 0 && firstLabel % 2 == 0
                    ? ""
                    : "é" + (firstLabel + label) + (label == 2 ? padding : ""));
          };
      case ArrowType.FloatingPoint _ ->
          column -> {
            int value = random.nextInt(distinct);
            column.addDouble(value == 1 ? Double.NaN : value == 2 ? -0.0 : value / 8.0);
          };
      case ArrowType.Decimal _ -> column -> column.addLongs(random.nextInt(distinct), 0);
      case ArrowType.FixedSizeBinary _ ->
          column -> column.addBytes(new byte[] {1, (byte) random.nextInt(distinct), 0});
      case ArrowType.Struct _ ->
          column -> {
            for (int i = 0; i < children.size(); i++) {
              children.get(i).accept(column.member(i));
            }
            column.endList();
          };
      case ArrowType type when !children.isEmpty() -> {
        double empty = new double[] {0, 0.3, 0.3, 1}[random.nextInt(4)];
        yield column -> {
          int size =
              type instanceof ArrowType.FixedSizeList list
                  ? list.getListSize()
                  : random.nextDouble() < empty ? 0 : 1 + random.nextInt(3);
          for (int i = 0; i < size; i++) {
            children.getFirst().accept(column.items());
          }
          column.endList();
        };
      }
      default -> column -> column.addLong(firstLabel + (long) random.nextInt(distinct));
    };
  }

  private static Field nested(String name, ArrowType type, boolean nullable, Field... children) {
    return new Field(name, new FieldType(nullable, type, null), List.of(children));
  }
}
