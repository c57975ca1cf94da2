package dev.reelhouse.registry.browse;

import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import com.google.protobuf.util.Values;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.rrd.schema.Sorbet;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/** Arrow values in a form that JSON can carry and a table can show. */
final class JsonCells {
  private static final int MAX_CHARACTERS = 1000;
  private static final int MAX_ITEMS = 32;
  private static final long MAX_EXACT_IN_A_DOUBLE = 1L << 53;
  private static final String ELLIPSIS = "…";

  private JsonCells() {}

  static Value of(Column column, int row) {
    if (column.isNull(row)) {
      return Values.ofNull();
    }
    return switch (column.field().getType()) {
      case ArrowType.List _ when column.offset(row + 1) - column.offset(row) == 1 ->
          isRerunTime(column.field())
              ? time(column.items(), column.offset(row))
              : of(column.items(), column.offset(row));
      case ArrowType type when type.equals(Fields.TIMESTAMP) -> time(column, row);
      case ArrowType type when type.equals(Fields.DURATION) -> Values.of(column.getLong(row) / 1e9);
      case ArrowType.FloatingPoint type
          when type.getPrecision() == org.apache.arrow.vector.types.FloatingPointPrecision.SINGLE ->
          // 0.1 as it was logged, and not 0.10000000149.
          of(Double.valueOf(Float.toString((float) column.getDouble(row))));
      default -> of(column.value(row));
    };
  }

  /** Such as a recording's start time, which is stored as a plain integer. */
  private static boolean isRerunTime(Field list) {
    return "rerun.components.Timestamp".equals(list.getMetadata().get(Sorbet.COMPONENT_TYPE))
        && list.getChildren().getFirst().getType().equals(Fields.INT64);
  }

  private static Value time(Column column, int row) {
    return column.value(row) instanceof Long nanos
        ? Values.of(Instant.EPOCH.plusNanos(nanos).toString())
        : Values.ofNull();
  }

  private static Value of(@Nullable Object value) {
    return switch (value) {
      case null -> Values.ofNull();
      case Boolean flag -> Values.of(flag);
      case Long whole when whole >= -MAX_EXACT_IN_A_DOUBLE && whole <= MAX_EXACT_IN_A_DOUBLE ->
          Values.of(whole.doubleValue());
      case Double real when Double.isFinite(real) -> Values.of(real);
      case ByteBuffer bytes -> Values.of(bytes.remaining() + " bytes");
      case List<?> items ->
          Values.of(
              Stream.concat(
                      items.stream().limit(MAX_ITEMS).map(JsonCells::of),
                      Stream.of(Values.of(ELLIPSIS)).filter(_ -> items.size() > MAX_ITEMS))
                  .toList());
      case Map<?, ?> members -> {
        Struct.Builder struct = Struct.newBuilder();
        members.forEach((name, member) -> struct.putFields(String.valueOf(name), of(member)));
        yield Values.of(struct.build());
      }
      default -> Values.of(cut(value.toString()));
    };
  }

  private static String cut(String text) {
    return text.codePointCount(0, text.length()) <= MAX_CHARACTERS
        ? text
        : text.substring(0, text.offsetByCodePoints(0, MAX_CHARACTERS)) + ELLIPSIS;
  }
}
