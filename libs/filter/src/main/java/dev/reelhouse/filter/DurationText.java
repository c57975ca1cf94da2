package dev.reelhouse.filter;

import java.math.BigDecimal;
import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Durations such as {@code 6s}, {@code -1.5h} and {@code 1m30s}, or ISO 8601's {@code PT6S}. */
public final class DurationText {
  private static final Pattern PART =
      Pattern.compile("\\G(\\d{1,20}(?:\\.\\d{0,20})?|\\.\\d{1,20})(ns|us|µs|μs|ms|s|min|m|h|d)");

  private DurationText() {}

  /** Throws {@link DateTimeParseException} for anything else, and for part of a nanosecond. */
  public static Duration parse(String text) {
    String signed = text.replace('−', '-').toLowerCase(Locale.ROOT);
    int end = signed.startsWith("-") || signed.startsWith("+") ? 1 : 0;
    if (signed.startsWith("p", end) || end == signed.length()) {
      return Duration.parse(signed);
    }
    BigDecimal nanos = BigDecimal.ZERO;
    for (Matcher part = PART.matcher(signed).region(end, signed.length()); part.find(); ) {
      BigDecimal unit = BigDecimal.valueOf(unit(part.group(2)).toNanos());
      nanos = nanos.add(new BigDecimal(part.group(1)).multiply(unit));
      end = part.end();
    }
    if (end < signed.length()) {
      throw new DateTimeParseException("Not a duration", text, end);
    }
    try {
      Duration duration = Duration.ofNanos(nanos.longValueExact());
      return signed.startsWith("-") ? duration.negated() : duration;
    } catch (ArithmeticException e) {
      throw new DateTimeParseException("Not a count of nanoseconds", text, 0, e);
    }
  }

  private static Duration unit(String name) {
    return switch (name) {
      case "ns" -> Duration.ofNanos(1);
      case "ms" -> Duration.ofMillis(1);
      case "s" -> Duration.ofSeconds(1);
      case "m", "min" -> Duration.ofMinutes(1);
      case "h" -> Duration.ofHours(1);
      case "d" -> Duration.ofDays(1);
      default -> Duration.ofNanos(1000);
    };
  }
}
