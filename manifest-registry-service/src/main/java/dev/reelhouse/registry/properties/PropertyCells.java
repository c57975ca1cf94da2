package dev.reelhouse.registry.properties;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Ascii;
import com.google.common.base.CharMatcher;
import com.google.common.primitives.Longs;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.DurationText;
import dev.reelhouse.proto.labels.LabelValue;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.StoreSchemaBuilder;
import java.time.DateTimeException;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/** Turns names and values into cells that suit a dataset's property columns. */
final class PropertyCells {
  private static final String PREFIX = "property:";

  private static final CharMatcher PLAIN =
      CharMatcher.forPredicate(Character::isLetterOrDigit).or(CharMatcher.anyOf("_:"));
  private static final Pattern NAME = Pattern.compile("[^:]{1,200}(:[^:]{1,200}){0,2}");

  /** Without leading zeros, so that a code such as 007 stays text. */
  private static final Pattern NUMBER =
      Pattern.compile("-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][-+]?[0-9]{1,2})?");

  private static final Pattern OF_ARCHETYPE = Pattern.compile(PREFIX + "[^:]+:\\p{Lu}[^:]*:.*");

  private final Map<String, Field> known = new HashMap<>();

  PropertyCells(Snapshot snapshot) {
    // A label must have the column that the SDK gives these, or later recordings would conflict.
    addRecordingInfo("name", "Name", Fields.UTF8);
    addRecordingInfo("start_time", "Timestamp", Fields.INT64);
    snapshot.properties().fields().forEach(field -> known.put(field.getName(), field));
  }

  private void addRecordingInfo(String field, String type, ArrowType items) {
    var descriptor =
        new Descriptor(
            "rerun.archetypes.RecordingInfo", "RecordingInfo:" + field, "rerun.components." + type);
    String name = descriptor.propertyName(EntityPaths.PROPERTIES);
    Field item = Fields.optional("item", items);
    known.put(name, descriptor.field(name, EntityPaths.PROPERTIES, item, List.of()));
  }

  /** Whether the segment table could have a property of this name. */
  static boolean isColumn(String name) {
    return name.startsWith(PREFIX) && NAME.matcher(name.substring(PREFIX.length())).matches();
  }

  /** The segment table's name for a property, which may be given without its prefix. */
  String column(String name) {
    String full = name.startsWith(PREFIX) ? name : PREFIX + name;
    if (known.containsKey(full)) {
      return full;
    }
    String plain = PLAIN.negate().replaceFrom(full.substring(PREFIX.length()), '_');
    if (!NAME.matcher(plain).matches()) {
      throw ReelhouseException.invalid(
          "'%s' is no name for a property, such as 'review:grade'"
              .formatted(Ascii.truncate(name, 100, "...")));
    }
    return PREFIX + plain;
  }

  /** The column for these values: the dataset's own, or one of the first type that holds all. */
  Field field(String column, List<LabelValue> values) {
    if (known.get(column) instanceof Field field) {
      return field;
    }
    List<String> items = values.stream().flatMap(value -> value.getItemsList().stream()).toList();
    if (!items.isEmpty() && OF_ARCHETYPE.matcher(column).matches()) {
      throw ReelhouseException.invalid(
          "'%s' names a component of an archetype, whose type only a recording can give. Use a name such as 'review:grade'"
              .formatted(column));
    }
    ArrowType type = Fields.UTF8;
    if (!items.isEmpty() && values.stream().noneMatch(LabelValue::getIsText)) {
      if (items.stream().allMatch(PropertyCells::isBoolean)) {
        type = Fields.BOOL;
      } else if (items.stream().allMatch(item -> NUMBER.matcher(item).matches())) {
        if (items.stream().anyMatch(CharMatcher.anyOf(".eE")::matchesAnyOf)) {
          type = new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
        } else if (items.stream().allMatch(item -> Longs.tryParse(item) != null)) {
          type = Fields.INT64;
        }
      }
    }
    return field(column, Fields.optional("item", type));
  }

  private Field field(String column, Field item) {
    if (known.get(column) instanceof Field field) {
      return Fields.withChildren(field, List.of(item));
    }
    String[] parts = column.substring(PREFIX.length()).split(":", 2);
    String entity = EntityPaths.PROPERTIES + (parts.length == 1 ? "" : "/" + parts[0]);
    return new Descriptor("", parts[parts.length - 1], "").field(column, entity, item, List.of());
  }

  static String entityPath(Field field) {
    return requireNonNull(field.getMetadata().get(Sorbet.ENTITY_PATH));
  }

  /** A cell with the value that a client sent as Arrow. */
  Column cell(String column, Column sent) {
    Column lists = Chunk.toLists(sent);
    ColumnBuilder cell = new ColumnBuilder(field(column, StoreSchemaBuilder.item(lists.field())));
    cell.append(lists, 0, 1);
    return cell.build();
  }

  static Column cell(Field field, LabelValue value, String segmentId) {
    ColumnBuilder cell = new ColumnBuilder(field);
    Field item = field.getChildren().getFirst();
    for (String text : value.getItemsList()) {
      try {
        add(text, item, cell.items());
      } catch (IllegalArgumentException | DateTimeException | ArithmeticException _) {
        throw ReelhouseException.invalid(
            "Segment \"%s\": '%s' cannot be '%s', as its type is %s"
                .formatted(
                    segmentId,
                    field.getName(),
                    Ascii.truncate(text, 100, "..."),
                    Fields.describeType(item)));
      }
    }
    cell.endList();
    return cell.build();
  }

  private static boolean isBoolean(String text) {
    return text.equalsIgnoreCase("true") || text.equalsIgnoreCase("false");
  }

  private static void add(String text, Field item, ColumnBuilder items) {
    switch (item.getType()) {
      case ArrowType.Utf8 _, ArrowType.LargeUtf8 _, ArrowType.Utf8View _ -> items.addString(text);
      case ArrowType.Bool _ when isBoolean(text) -> items.addBoolean(Boolean.parseBoolean(text));
      case ArrowType.FloatingPoint type
          when type.getPrecision() != FloatingPointPrecision.HALF
              && NUMBER.matcher(text).matches() ->
          items.addDouble(Double.parseDouble(text));
      case ArrowType.Int type when item.getDictionary() == null ->
          items.addLong(integer(text, type));
      case ArrowType type when type.equals(Fields.TIMESTAMP) ->
          items.addLong(Nanos.of(Instant.parse(text)));
      case ArrowType type when type.equals(Fields.DURATION) ->
          items.addLong(DurationText.parse(text).toNanos());
      default -> throw new IllegalArgumentException();
    }
  }

  /** pandas writes 3.0 in a column of integers that has an empty cell. */
  private static long integer(String text, ArrowType.Int type) {
    long value = Long.parseLong(text.replaceFirst("\\.0+$", ""));
    long beyond = value >> Math.min(63, type.getBitWidth() - (type.getIsSigned() ? 1 : 0));
    if (beyond != 0 && !(type.getIsSigned() && beyond == -1)) {
      throw new IllegalArgumentException();
    }
    return value;
  }
}
