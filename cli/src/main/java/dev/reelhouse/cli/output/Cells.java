package dev.reelhouse.cli.output;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.json.JsonWriteFeature;
import tools.jackson.databind.json.JsonMapper;

/** Arrow values as text and JSON show them. */
public final class Cells {
  private static final int MAX_SHOWN_CHARS = 80;

  private Cells() {}

  /** A timestamp becomes ISO 8601 text, and binary data Base64. */
  public static @Nullable Object value(Column column, int row) {
    Object value = column.value(row);
    return value instanceof Long nanos && column.field().getType().equals(Fields.TIMESTAMP)
        ? Instant.EPOCH.plusNanos(nanos).toString()
        : plain(value);
  }

  private static @Nullable Object plain(@Nullable Object value) {
    return switch (value) {
      case ByteBuffer bytes -> UTF_8.decode(Base64.getEncoder().encode(bytes)).toString();
      case List<?> items -> items.stream().<@Nullable Object>map(Cells::plain).toList();
      case Map<?, ?> members -> {
        Map<Object, @Nullable Object> plain = new LinkedHashMap<>();
        members.forEach((name, member) -> plain.put(String.valueOf(name), plain(member)));
        yield plain;
      }
      case null, default -> value;
    };
  }

  /** A list of one instance stands for that instance. */
  public static @Nullable Object unwrap(@Nullable Object value) {
    return value instanceof List<?> items && items.size() == 1 ? items.getFirst() : value;
  }

  public static String text(Object value) {
    return value instanceof List || value instanceof Map
        ? JsonMapper.shared()
            .writer()
            .without(JsonWriteFeature.WRITE_NAN_AS_STRINGS)
            .writeValueAsString(value)
        : value.toString();
  }

  /** A duration as filters take it, such as {@code 1.5s}. */
  public static String seconds(long nanos) {
    return BigDecimal.valueOf(nanos, 9).stripTrailingZeros().toPlainString() + "s";
  }

  /** Short enough for a terminal. */
  public static @Nullable String shown(Column column, int row) {
    long bytes = column.byteSize(row, row + 1);
    if (bytes > 1024) {
      return "(" + new Output.Bytes(bytes) + ")";
    }
    Object value = unwrap(value(column, row));
    if (value instanceof Long nanos && column.field().getType().equals(Fields.DURATION)) {
      return seconds(nanos);
    }
    return value == null ? null : Ascii.truncate(text(value), MAX_SHOWN_CHARS, "...");
  }
}
