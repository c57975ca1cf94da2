package dev.reelhouse.cli.output;

import com.fasterxml.jackson.annotation.JsonValue;
import java.io.PrintWriter;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;

/**
 * Prints for people or, under {@code --json}, as one JSON object per line. A value is text, a
 * number, a boolean, an {@link Instant}, {@link Bytes}, null, or a list or map of these.
 */
public final class Output {
  private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]");
  private static final int MAX_PADDED_WIDTH = 60;

  private final PrintWriter out;
  private final boolean json;

  /** A size, which is a number in JSON and has a unit for people. */
  public record Bytes(@JsonValue long count) {
    @Override
    public String toString() {
      int unit = (63 - Long.numberOfLeadingZeros(Math.max(count, 1))) / 10;
      return unit == 0
          ? count + " B"
          : String.format(
              Locale.ROOT, "%.1f %ciB", count / Math.pow(1024, unit), " KMGTPE".charAt(unit));
    }
  }

  /** The output can take no more, mostly because its reader has had enough. */
  public static final class Closed extends RuntimeException {}

  public Output(PrintWriter out, boolean json) {
    this.out = out;
    this.json = json;
  }

  /** Escapes what a terminal would obey, in the way of JSON, so JSON stays valid. */
  public static String harmless(String text) {
    return UNPRINTABLE
        .matcher(text)
        .replaceAll(
            match ->
                match
                    .group()
                    .chars()
                    .mapToObj("\\\\u%04x"::formatted)
                    .collect(Collectors.joining()));
  }

  /** An ordered map of name, value, name, value. */
  public static Map<String, @Nullable Object> row(@Nullable Object... namesAndValues) {
    Map<String, @Nullable Object> row = new LinkedHashMap<>();
    for (int i = 0; i < namesAndValues.length; i += 2) {
      row.put(String.valueOf(namesAndValues[i]), namesAndValues[i + 1]);
    }
    return row;
  }

  /** A number with its noun, such as "1 layer" or "2 layers". */
  public static String count(long number, String noun) {
    return number + " " + noun + (number == 1 ? "" : "s");
  }

  public boolean isJson() {
    return json;
  }

  /** Prints rows that have the same names, as aligned columns under a heading. */
  public void table(List<Map<String, @Nullable Object>> rows) {
    if (isJson()) {
      rows.forEach(this::fields);
    } else if (!rows.isEmpty()) {
      List<List<String>> lines = new ArrayList<>();
      lines.add(cells(rows.getFirst().keySet()));
      rows.forEach(row -> lines.add(cells(row.values())));
      align(lines);
    }
  }

  /** Prints one object, with a line for each field. */
  public void fields(Map<String, @Nullable Object> fields) {
    if (json) {
      print(JsonMapper.shared().writeValueAsString(fields));
    } else {
      align(
          fields.entrySet().stream()
              .map(field -> cells(Arrays.asList(field.getKey(), field.getValue())))
              .toList());
    }
  }

  /** Prints a sentence for people, or the same facts for programs. */
  public void result(String sentence, Map<String, @Nullable Object> facts) {
    print(json ? JsonMapper.shared().writeValueAsString(facts) : sentence);
  }

  /** Prints a line that only people need. */
  public void note(String line) {
    if (!isJson()) {
      print(line);
    }
  }

  private void align(List<List<String>> lines) {
    int[] widths = new int[lines.stream().mapToInt(List::size).max().orElse(0)];
    for (List<String> line : lines) {
      for (int i = 0; i < line.size(); i++) {
        widths[i] = Math.clamp(line.get(i).length(), widths[i], MAX_PADDED_WIDTH);
      }
    }
    for (List<String> line : lines) {
      StringJoiner text = new StringJoiner("  ");
      for (int i = 0; i < line.size(); i++) {
        text.add(line.get(i) + " ".repeat(Math.max(0, widths[i] - line.get(i).length())));
      }
      print(text.toString().stripTrailing());
    }
  }

  private static List<String> cells(Collection<? extends @Nullable Object> values) {
    return values.stream().map(value -> harmless(text(value))).toList();
  }

  private static String text(@Nullable Object value) {
    return switch (value) {
      case null -> "-";
      case Instant time -> time.truncatedTo(ChronoUnit.SECONDS).toString();
      case List<?> list -> list.stream().map(Output::text).collect(Collectors.joining(", "));
      default -> value.toString();
    };
  }

  private void print(String line) {
    out.println(harmless(line));
    // This flushes. Without the check, `reelhouse segments | head` would read on to the end.
    if (out.checkError()) {
      throw new Closed();
    }
  }
}
