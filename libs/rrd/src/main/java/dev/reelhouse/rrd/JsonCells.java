package dev.reelhouse.rrd;

import com.google.protobuf.ListValue;
import com.google.protobuf.NullValue;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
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
public final class JsonCells {
  private static final int MAX_CHARACTERS = 1000;
  private static final int MAX_ITEMS = 32;
  private static final long MAX_EXACT_IN_A_DOUBLE = 1L << 53;
  private static final String ELLIPSIS = "…";

  private static final Value NULL = Value.newBuilder().setNullValue(NullValue.NULL_VALUE).build();

  private JsonCells() {}

  public static Value of(Column column, int row) {
    if (column.isNull(row)) {
      return NULL;
    }
    return switch (column.field().getType()) {
      case ArrowType.List _ when column.offset(row + 1) - column.offset(row) == 1 ->
          isRerunTime(column.field())
              ? time(column.items(), column.offset(row))
              : of(column.items(), column.offset(row));
      case ArrowType type when type.equals(Fields.TIMESTAMP) -> time(column, row);
      case ArrowType type when type.equals(Fields.DURATION) -> of(column.getLong(row) / 1e9);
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
    return column.value(row) instanceof Long nanos ? of(Instant.EPOCH.plusNanos(nanos)) : NULL;
  }

  private static Value of(@Nullable Object value) {
    return switch (value) {
      case null -> NULL;
      case Boolean flag -> Value.newBuilder().setBoolValue(flag).build();
      case Long whole when whole >= -MAX_EXACT_IN_A_DOUBLE && whole <= MAX_EXACT_IN_A_DOUBLE ->
          of(whole.doubleValue());
      case Double real when Double.isFinite(real) ->
          Value.newBuilder().setNumberValue(real).build();
      case ByteBuffer bytes -> of(bytes.remaining() + " bytes");
      case List<?> items ->
          Value.newBuilder()
              .setListValue(
                  ListValue.newBuilder()
                      .addAllValues(
                          Stream.concat(
                                  items.stream().limit(MAX_ITEMS).map(JsonCells::of),
                                  Stream.of(of(ELLIPSIS)).filter(_ -> items.size() > MAX_ITEMS))
                              .toList()))
              .build();
      case Map<?, ?> members -> {
        Struct.Builder struct = Struct.newBuilder();
        members.forEach((name, member) -> struct.putFields(String.valueOf(name), of(member)));
        yield Value.newBuilder().setStructValue(struct).build();
      }
      default -> Value.newBuilder().setStringValue(cut(value.toString())).build();
    };
  }

  private static String cut(String text) {
    return text.codePointCount(0, text.length()) <= MAX_CHARACTERS
        ? text
        : text.substring(0, text.offsetByCodePoints(0, MAX_CHARACTERS)) + ELLIPSIS;
  }
}
