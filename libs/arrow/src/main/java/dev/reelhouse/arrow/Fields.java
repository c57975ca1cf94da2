package dev.reelhouse.arrow;

import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;

/** Short ways to make and describe fields. */
public final class Fields {
  public static final ArrowType UTF8 = ArrowType.Utf8.INSTANCE;
  public static final ArrowType BINARY = ArrowType.Binary.INSTANCE;
  public static final ArrowType BOOL = ArrowType.Bool.INSTANCE;
  public static final ArrowType INT64 = new ArrowType.Int(64, true);
  public static final ArrowType UINT64 = new ArrowType.Int(64, false);
  public static final ArrowType TUID = new ArrowType.FixedSizeBinary(16);
  public static final ArrowType TIMESTAMP = new ArrowType.Timestamp(TimeUnit.NANOSECOND, null);
  public static final ArrowType DURATION = new ArrowType.Duration(TimeUnit.NANOSECOND);

  private Fields() {}

  public static Field required(String name, ArrowType type) {
    return Field.notNullable(name, type);
  }

  public static Field optional(String name, ArrowType type) {
    return Field.nullable(name, type);
  }

  /** A nullable list of {@code item}. */
  public static Field list(String name, Field item) {
    return new Field(name, FieldType.nullable(ArrowType.List.INSTANCE), List.of(item));
  }

  /** A nullable field of 32-bit indices into values of {@code type}. */
  public static Field dictionary(String name, ArrowType type) {
    var encoding = new DictionaryEncoding(0, false, new ArrowType.Int(32, true));
    return new Field(name, new FieldType(true, type, encoding), List.of());
  }

  public static Field withName(Field field, String name) {
    return new Field(name, field.getFieldType(), field.getChildren());
  }

  public static Field withChildren(Field field, List<Field> children) {
    return new Field(field.getName(), field.getFieldType(), children);
  }

  public static Field withNullable(Field field, boolean nullable) {
    var type = new FieldType(nullable, field.getType(), field.getDictionary(), field.getMetadata());
    return new Field(field.getName(), type, field.getChildren());
  }

  public static Field withMetadata(Field field, Map<String, String> metadata) {
    var type = new FieldType(field.isNullable(), field.getType(), field.getDictionary(), metadata);
    return new Field(field.getName(), type, field.getChildren());
  }

  /** The field that a dictionary's values have. */
  static Field valuesOf(Field dictionary) {
    return new Field(
        dictionary.getName(), FieldType.nullable(dictionary.getType()), dictionary.getChildren());
  }

  /** A field's type for a message, such as {@code List<Int64>}. */
  public static String describeType(Field field) {
    String name =
        switch (field.getType()) {
          case ArrowType.Int type -> (type.getIsSigned() ? "Int" : "UInt") + type.getBitWidth();
          case ArrowType.FloatingPoint _ -> "Float" + 8 * BufferLayout.of(valuesOf(field)).width();
          case ArrowType type -> type.toString();
        };
    StringJoiner children = new StringJoiner(", ", "<", ">").setEmptyValue("");
    boolean named = field.getType() instanceof ArrowType.Struct;
    for (Field child : field.getChildren()) {
      String type = describeType(child) + (child.isNullable() ? "" : " not null");
      children.add(named ? child.getName() + ": " + type : type);
    }
    return field.getDictionary() == null ? name + children : "Dictionary<" + name + children + ">";
  }
}
