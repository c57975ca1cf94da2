package dev.reelhouse.cli.versions;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import de.siegmar.fastcsv.reader.CsvParseException;
import de.siegmar.fastcsv.reader.CsvReader;
import de.siegmar.fastcsv.reader.CsvRecord;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;
import tools.jackson.core.JacksonException;
import tools.jackson.core.json.JsonReadFeature;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.MappingIterator;
import tools.jackson.databind.json.JsonMapper;

/**
 * Reads segment ids as people type or export them: a plain list, a table with a column of ids, or
 * JSON. The server refuses an id that it does not know, so stray text cannot pass for one.
 */
final class SegmentList {
  private static final int MAX_BYTES = 256 << 20;
  static final List<Character> DELIMITERS = List.of(',', ';', '\t', '|');

  /** Also takes lists as Python and JavaScript print them. */
  private static final JsonMapper LENIENT_JSON =
      JsonMapper.builder()
          .enable(
              JsonReadFeature.ALLOW_SINGLE_QUOTES,
              JsonReadFeature.ALLOW_UNQUOTED_PROPERTY_NAMES,
              JsonReadFeature.ALLOW_TRAILING_COMMA,
              JsonReadFeature.ALLOW_JAVA_COMMENTS,
              JsonReadFeature.ALLOW_YAML_COMMENTS,
              JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
          .build();

  /** Names for the column of ids, the likeliest first, without case, spaces and punctuation. */
  private static final List<String> COLUMNS =
      List.of(
          "rerunsegmentid", "segmentid", "segmentids", "segment", "segments", "recordingid", "id");

  /** A title and notes may come before the heading. */
  static final int HEADING_ROWS = 20;

  private static final CharMatcher BLANK =
      CharMatcher.whitespace().or(CharMatcher.anyOf("\u200B\uFEFF\u001A"));

  /** A line with a delimiter may be a row, such as one that starts with a spreadsheet's #N/A. */
  private static final Pattern COMMENT = Pattern.compile("(?m)^(?:# |// |```)[^,;\t|\r\n]*$");

  /** A row that is added to the text. A quote that is left open swallows it. */
  private static final String END = "end of the list";

  private SegmentList() {}

  static Set<String> read(Path file) {
    try {
      return parse(BLANK.trimFrom(COMMENT.matcher(text(file)).replaceAll("")));
    } catch (NoSuchFileException e) {
      throw ReelhouseException.invalid("No such file: " + file);
    } catch (IOException | JacksonException | CsvParseException e) {
      throw ReelhouseException.invalid(
          "Cannot read segment ids from %s: %s".formatted(file, e.getMessage()));
    }
  }

  static String text(Path file) throws IOException {
    try (BOMInputStream in =
        BOMInputStream.builder()
            .setInputStream(file.toString().equals("-") ? System.in : Files.newInputStream(file))
            .setByteOrderMarks(ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
            .get()) {
      String charset = Objects.requireNonNullElse(in.getBOMCharsetName(), UTF_8.name());
      byte[] bytes = in.readNBytes(MAX_BYTES);
      if (in.read() >= 0) {
        throw new IOException("it is larger than 256 MiB");
      }
      return new String(bytes, Charset.forName(charset));
    }
  }

  private static Set<String> parse(String text) throws IOException {
    if (text.indexOf('\0') >= 0) {
      throw new IOException("it is not text. Save it as CSV in UTF-8");
    }
    Set<String> ids = new LinkedHashSet<>();
    if (text.startsWith("[") || text.startsWith("{")) {
      try (MappingIterator<JsonNode> values =
          LENIENT_JSON.readerFor(JsonNode.class).readValues(text)) {
        while (values.hasNextValue()) {
          addJson(values.nextValue(), ids);
        }
      }
    } else {
      ids.addAll(fromTable(text));
    }
    ids.remove("");
    if (ids.isEmpty()) {
      throw new IOException("it lists none");
    }
    return ids;
  }

  private static void addJson(JsonNode value, Set<String> ids) throws IOException {
    if (value.isArray()) {
      for (JsonNode item : value) {
        addJson(item, ids);
      }
    } else if (value.isObject()) {
      List<String> keys = List.copyOf(value.propertyNames());
      int column = idColumn(keys);
      if (column < 0) {
        throw new IOException("an object has no segment_id, only " + keys);
      }
      addJson(value.get(keys.get(column)), ids);
    } else if (!value.isNull()) {
      ids.add(value.asString());
    }
  }

  /** The column under a heading that names ids or, without such a heading, every cell. */
  private static List<String> fromTable(String text) throws IOException {
    List<String> column = null;
    int width = 0;
    int unfit = 0;
    List<String> cells = List.of();
    for (char delimiter : DELIMITERS) {
      List<List<String>> rows;
      try {
        rows = rows(text, delimiter);
      } catch (CsvParseException e) {
        // Quoted cells do not end at this delimiter, so it is another.
        if (++unfit == DELIMITERS.size()) {
          throw e;
        }
        continue;
      }
      for (int row = 0; row < Math.min(HEADING_ROWS, rows.size()); row++) {
        List<String> heading = rows.get(row);
        int index = idColumn(heading);
        if (index >= 0 && heading.size() > width) {
          width = heading.size();
          column =
              rows.stream()
                  .skip(row + 1L)
                  .filter(line -> index < line.size() && !line.equals(heading))
                  .map(line -> line.get(index))
                  .toList();
        }
      }
      List<String> split = rows.stream().flatMap(List::stream).toList();
      cells = split.size() > cells.size() ? split : cells;
    }
    return column == null ? cells : column;
  }

  static List<List<String>> rows(String text, char delimiter) throws IOException {
    try (CsvReader<CsvRecord> reader =
        CsvReader.builder()
            .fieldSeparator(delimiter)
            .trimWhitespacesAroundQuotes(true)
            .allowExtraFields(true)
            .allowMissingFields(true)
            .ofCsvRecord(text + '\n' + END)) {
      List<List<String>> rows =
          reader.stream()
              .map(row -> row.getFields().stream().map(BLANK::trimFrom).toList())
              .toList();
      if (!rows.getLast().equals(List.of(END))) {
        throw new IOException("a quotation mark in row " + rows.size() + " is never closed");
      }
      return rows.subList(0, rows.size() - 1);
    }
  }

  static int idColumn(List<String> names) {
    List<String> plain =
        names.stream()
            .map(name -> CharMatcher.anyOf(" _-.").removeFrom(name).toLowerCase(Locale.ROOT))
            .toList();
    return COLUMNS.stream()
        .mapToInt(plain::indexOf)
        .filter(index -> index >= 0)
        .findFirst()
        .orElse(-1);
  }
}
