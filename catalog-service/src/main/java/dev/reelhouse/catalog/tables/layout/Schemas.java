package dev.reelhouse.catalog.tables.layout;

import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/** What a table's schema may hold, and which columns may be written to it. */
public final class Schemas {
  public static final String KEY_MARK = "rerun:is_table_index";
  private static final int MAX_FIELDS = 10_000;

  private Schemas() {}

  /** Checks the schema of a new table. Lance has no view types, so they become plain ones. */
  public static Schema forNewTable(Schema schema) {
    if (schema.getFields().isEmpty()) {
      throw ReelhouseException.invalid("A table needs at least one column");
    }
    if (count(schema.getFields()) > MAX_FIELDS) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "A table may have " + MAX_FIELDS + " fields at most, nested ones included");
    }
    return new Schema(storable(schema.getFields(), ""), schema.getCustomMetadata());
  }

  /**
   * The schema as it is sent. Clients take one without a Sorbet version for a very old recording's,
   * and reorder its columns but not those of its batches.
   */
  public static Schema forClients(Schema schema) {
    Map<String, String> metadata = new HashMap<>(schema.getCustomMetadata());
    metadata.putIfAbsent("sorbet:version", "0.1.6");
    return new Schema(schema.getFields(), metadata);
  }

  /** The names of the columns that upserts and updates match rows by. */
  public static List<String> key(Schema schema) {
    return schema.getFields().stream()
        .filter(field -> "true".equalsIgnoreCase(field.getMetadata().get(KEY_MARK)))
        .map(Field::getName)
        .toList();
  }

  /** Whether values of {@code given} can be stored in {@code target} as they are. */
  public static boolean fits(Field given, Field target) {
    if (given.getType() instanceof ArrowType.Null) {
      return true;
    }
    if (!family(given.getType()).equals(family(target.getType()))
        || (given.getDictionary() == null) != (target.getDictionary() == null)
        || given.getChildren().size() != target.getChildren().size()) {
      return false;
    }
    if (target.getType() instanceof ArrowType.Struct) {
      return target.getChildren().stream()
          .allMatch(
              member ->
                  given.getChildren().stream()
                      .anyMatch(c -> c.getName().equals(member.getName()) && fits(c, member)));
    }
    return target.getChildren().isEmpty()
        || fits(given.getChildren().getFirst(), target.getChildren().getFirst());
  }

  /** Types of one family hold the same values, and differ only in how they find or show them. */
  public static ArrowType family(ArrowType type) {
    return switch (type) {
      case ArrowType.LargeUtf8 _, ArrowType.Utf8View _ -> Fields.UTF8;
      case ArrowType.LargeBinary _, ArrowType.BinaryView _ -> Fields.BINARY;
      case ArrowType.LargeList _ -> ArrowType.List.INSTANCE;
      case ArrowType.Timestamp time when time.getTimezone() != null ->
          new ArrowType.Timestamp(time.getUnit(), "UTC");
      default -> type;
    };
  }

  /** Whether any field matches, at any depth. */
  public static boolean anyField(List<Field> fields, Predicate<Field> test) {
    return fields.stream()
        .anyMatch(field -> test.test(field) || anyField(field.getChildren(), test));
  }

  /** Whether a field can be written, leaving aside its children. */
  private static boolean isWritable(Field field) {
    List<Field> children = field.getChildren();
    if (field.getDictionary() != null) {
      return children.isEmpty() && isWritable(Field.nullable(field.getName(), field.getType()));
    }
    return switch (field.getType()) {
      case ArrowType.Struct _ -> !children.isEmpty();
      case ArrowType.List _, ArrowType.LargeList _ -> true;
      case ArrowType.Map type ->
          !type.getKeysSorted()
              && children.getFirst().getType() instanceof ArrowType.Struct
              && children.getFirst().getChildren().size() == 2;
      case ArrowType.FixedSizeList type -> type.getListSize() > 0;
      case ArrowType.Null _,
          ArrowType.Utf8 _,
          ArrowType.LargeUtf8 _,
          ArrowType.Utf8View _,
          ArrowType.Binary _,
          ArrowType.LargeBinary _,
          ArrowType.BinaryView _ ->
          children.isEmpty();
      default -> children.isEmpty() && isFixed(field);
    };
  }

  /** Whether a field's values all take the same number of bits. */
  static boolean isFixed(Field field) {
    return field.getDictionary() == null
        && switch (field.getType()) {
          case ArrowType.Bool _,
              ArrowType.FloatingPoint _,
              ArrowType.Date _,
              ArrowType.Timestamp _,
              ArrowType.Duration _ ->
              true;
          case ArrowType.Int type -> Set.of(8, 16, 32, 64).contains(type.getBitWidth());
          case ArrowType.FixedSizeBinary type -> type.getByteWidth() > 0;
          case ArrowType.Time type ->
              type.getBitWidth()
                  == switch (type.getUnit()) {
                    case SECOND, MILLISECOND -> 32;
                    case MICROSECOND, NANOSECOND -> 64;
                  };
          case ArrowType.Decimal type ->
              type.getPrecision() > 0
                  && Math.abs((long) type.getScale()) <= type.getPrecision()
                  && type.getPrecision()
                      <= Map.of(128, 38, 256, 76).getOrDefault(type.getBitWidth(), 0);
          case ArrowType.FixedSizeList _ -> isFixed(field.getChildren().getFirst());
          default -> false;
        };
  }

  private static int count(List<Field> fields) {
    return fields.stream().mapToInt(field -> 1 + count(field.getChildren())).sum();
  }

  private static List<Field> storable(List<Field> fields, String parent) {
    Set<String> names = new HashSet<>();
    List<Field> result = new ArrayList<>();
    for (Field field : fields) {
      String path = parent + field.getName();
      if (field.getName().isEmpty() || path.indexOf('\0') >= 0 || !names.add(field.getName())) {
        throw ReelhouseException.invalid(
            "A column's name must be unique, not empty and without NUL, unlike '" + path + "'");
      }
      if (!isWritable(field)) {
        throw ReelhouseException.invalid(
            "A table cannot hold column '%s' of type %s"
                .formatted(path, Fields.describeType(field)));
      }
      if (field.getMetadata().keySet().stream()
              .anyMatch(key -> key.startsWith("lance-encoding:blob"))
          || field
              .getMetadata()
              .getOrDefault("ARROW:extension:name", "")
              .startsWith("lance.blob")) {
        throw ReelhouseException.invalid(
            "Column '" + path + "' is a Lance blob; use a binary column");
      }
      boolean view =
          field.getType() instanceof ArrowType.Utf8View
              || field.getType() instanceof ArrowType.BinaryView;
      ArrowType type = view ? family(field.getType()) : field.getType();
      result.add(
          new Field(
              field.getName(),
              new FieldType(field.isNullable(), type, field.getDictionary(), field.getMetadata()),
              storable(field.getChildren(), path + ".")));
    }
    return result;
  }
}
