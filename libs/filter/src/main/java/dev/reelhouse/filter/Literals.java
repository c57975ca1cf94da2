package dev.reelhouse.filter;

import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.format.ResolverStyle;
import java.time.temporal.ChronoField;
import java.util.Locale;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/** Checks literals against a column's type, and puts them in the form that its values have. */
final class Literals {
  private static final DateTimeFormatter TIME =
      new DateTimeFormatterBuilder()
          .append(DateTimeFormatter.ISO_LOCAL_DATE)
          .optionalStart()
          .appendPattern("['T'][' ']")
          .append(DateTimeFormatter.ISO_LOCAL_TIME)
          .appendPattern("[XXX][X]")
          .optionalEnd()
          .parseDefaulting(ChronoField.HOUR_OF_DAY, 0)
          .parseDefaulting(ChronoField.MINUTE_OF_HOUR, 0)
          .parseDefaulting(ChronoField.OFFSET_SECONDS, 0)
          .toFormatter(Locale.ROOT)
          .withResolverStyle(ResolverStyle.STRICT);

  /** The component of a recording's start time, which is stored as a plain integer. */
  private static final String RERUN_TIMESTAMP = "rerun.components.Timestamp";

  private final Field field;
  private final ArrowType type;

  Literals(Field field) {
    this.field = field;
    ArrowType stored = itemType(field);
    boolean isTime =
        stored.equals(Fields.INT64)
            && RERUN_TIMESTAMP.equals(field.getMetadata().get("rerun:component_type"));
    this.type = isTime ? Fields.TIMESTAMP : stored;
  }

  private static ArrowType itemType(Field field) {
    return switch (field.getType()) {
      case ArrowType.List _, ArrowType.LargeList _, ArrowType.FixedSizeList _ ->
          itemType(field.getChildren().getFirst());
      case ArrowType other -> other;
    };
  }

  /** Whether the column can hold nothing but nulls, so that any literal suits it. */
  boolean isUntyped() {
    return type instanceof ArrowType.Null;
  }

  void requireText() {
    if (!isText() && !isUntyped()) {
      throw mismatch("a text pattern");
    }
  }

  private boolean isText() {
    return type instanceof ArrowType.Utf8
        || type instanceof ArrowType.LargeUtf8
        || type instanceof ArrowType.Utf8View;
  }

  /** Converts what a user wrote. A duration is shown in seconds, so a count would mislead. */
  Object convert(Object literal) {
    if (type instanceof ArrowType.Duration
        && literal instanceof Number number
        && number.doubleValue() != 0) {
      throw mismatch("%s, which has no unit. Write %ss or %sms".formatted(number, number, number));
    }
    return convertValue(literal);
  }

  /** The same, but a number is a count in the column's own unit. */
  Object convertValue(Object literal) {
    return switch (type) {
      case ArrowType.Null _ -> literal;
      case ArrowType.Bool _ when literal instanceof Boolean -> literal;
      case ArrowType.FloatingPoint floating when literal instanceof Double number ->
          switch (floating.getPrecision()) {
            case HALF -> (double) Float.float16ToFloat(Float.floatToFloat16(number.floatValue()));
            case SINGLE -> (double) number.floatValue();
            case DOUBLE -> number.doubleValue();
          };
      case ArrowType.Int _,
          ArrowType.FloatingPoint _,
          ArrowType.Timestamp _,
          ArrowType.Duration _,
          ArrowType.Time _
          when literal instanceof Number ->
          literal;
      case ArrowType.Timestamp timestamp when literal instanceof String text ->
          ticks(sinceEpoch(text), tick(timestamp.getUnit()));
      case ArrowType.Date date when literal instanceof String text ->
          ticks(
              sinceEpoch(text),
              date.getUnit() == DateUnit.DAY ? Duration.ofDays(1) : Duration.ofMillis(1));
      case ArrowType.Duration duration when literal instanceof String text ->
          ticks(span(text), tick(duration.getUnit()));
      case ArrowType.Duration duration when literal instanceof Duration span ->
          ticks(span, tick(duration.getUnit()));
      case ArrowType _ when literal instanceof Duration -> throw mismatch("a duration");
      case ArrowType _ when literal instanceof String && isText() -> literal;
      default -> throw mismatch(literal instanceof String ? "'" + literal + "'" : "" + literal);
    };
  }

  private Duration sinceEpoch(String text) {
    try {
      return Duration.between(Instant.EPOCH, OffsetDateTime.parse(text, TIME).toInstant());
    } catch (DateTimeException _) {
      throw mismatch("'" + text + "', which is not a time such as '2026-03-01T12:00:00Z'");
    }
  }

  private Duration span(String text) {
    try {
      return DurationText.parse(text);
    } catch (DateTimeException _) {
      throw mismatch("'" + text + "', which is not a duration such as 1.5s");
    }
  }

  private static Duration tick(TimeUnit unit) {
    return switch (unit) {
      case SECOND -> Duration.ofSeconds(1);
      case MILLISECOND -> Duration.ofMillis(1);
      case MICROSECOND -> Duration.ofNanos(1_000);
      case NANOSECOND -> Duration.ofNanos(1);
    };
  }

  /** The exact count of ticks, or a number between the two nearest counts. */
  private static BigDecimal ticks(Duration span, Duration tick) {
    return BigDecimal.valueOf(span.toSeconds())
        .movePointRight(9)
        .add(BigDecimal.valueOf(span.toNanosPart()))
        .divide(BigDecimal.valueOf(tick.toNanos()), 18, RoundingMode.HALF_UP);
  }

  private ReelhouseException mismatch(String literal) {
    return ReelhouseException.invalid(
        "The filter cannot compare column '%s', of type %s, with %s"
            .formatted(field.getName(), Fields.describeType(field), literal));
  }
}
