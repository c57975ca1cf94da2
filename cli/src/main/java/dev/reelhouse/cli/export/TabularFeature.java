package dev.reelhouse.cli.export;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import java.util.Iterator;
import java.util.List;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * A feature that is a column of LeRobot's data files.
 *
 * @param description its entry in {@code info.json}
 * @param sources the columns whose values it joins
 */
record TabularFeature(String key, ObjectNode description, List<FeatureSource> sources) {
  static final ArrowType FLOAT32 = new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE);
  static final ArrowType FLOAT64 = new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);

  static TabularFeature of(String key, String dtype, int width, List<FeatureSource> sources) {
    ObjectNode description = JsonMapper.shared().createObjectNode().put("dtype", dtype);
    description.putArray("shape").add(width);
    return new TabularFeature(key, description.putNull("names"), sources);
  }

  /** Null for a dtype that is no number, truth value or text. */
  static @Nullable ArrowType typeOf(String dtype) {
    return switch (dtype) {
      case "float32" -> FLOAT32;
      case "float64" -> FLOAT64;
      case "bool" -> Fields.BOOL;
      case "string" -> Fields.UTF8;
      case "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64" ->
          new ArrowType.Int(Integer.parseInt(dtype.replaceAll("\\D", "")), dtype.startsWith("i"));
      default -> null;
    };
  }

  ArrowType type() {
    return requireNonNull(typeOf(description.path("dtype").asString()));
  }

  int width() {
    return description
        .path("shape")
        .valueStream()
        .mapToInt(JsonNode::asInt)
        .reduce(1, (a, b) -> a * b);
  }

  /** As in LeRobot, the shape [1] is a plain value. */
  Field field() {
    JsonNode shape = description.path("shape");
    Field field = Fields.optional("element", type());
    for (int axis = shape.size() - 1; axis >= 0 && (width() > 1 || shape.size() > 1); axis--) {
      var list = FieldType.nullable(new ArrowType.FixedSizeList(shape.get(axis).asInt()));
      field = new Field("element", list, List.of(field));
    }
    return Fields.withName(field, key);
  }

  /** Adds a row, whose {@link #width} values come from {@code values}. */
  void add(Field field, ColumnBuilder column, Iterator<@Nullable Object> values) {
    ArrowType type = field.getType();
    if (type instanceof ArrowType.FixedSizeList list) {
      for (int i = 0; i < list.getListSize(); i++) {
        add(field.getChildren().getFirst(), column.items(), values);
      }
      column.endList();
      return;
    }
    Object value = values.next();
    if (type.equals(Fields.UTF8) && value instanceof String text) {
      column.addString(text);
      return;
    }
    if (!((value instanceof Boolean truth ? (Object) (truth ? 1 : 0) : value)
        instanceof Number number)) {
      throw ReelhouseException.invalid("%s has a value that is no number".formatted(sources));
    }
    switch (type) {
      case ArrowType.FloatingPoint _ -> column.addDouble(number.doubleValue());
      case ArrowType.Bool _ -> column.addBoolean(number.doubleValue() != 0);
      default -> column.addLong(number.longValue());
    }
  }
}
