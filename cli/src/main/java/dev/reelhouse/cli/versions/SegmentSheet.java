package dev.reelhouse.cli.versions;

import de.siegmar.fastcsv.reader.CsvParseException;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * A table with a column of segment ids, as people save it.
 *
 * @param columns the headings of the other columns
 */
public record SegmentSheet(List<String> columns, List<SheetRow> rows) {
  /** {@code cells} has those that are not empty, by their heading. */
  public record SheetRow(String segment, Map<String, String> cells) {}

  private static final Pattern DECIMAL_COMMA = Pattern.compile("-?[0-9]+,[0-9]+");

  /** What spreadsheets show in place of a value. */
  private static final Pattern FORMULA_ERROR =
      Pattern.compile("#(N/A|REF!|VALUE!|DIV/0!|NAME\\?|NUM!|NULL!)");

  public static SegmentSheet read(Path file) {
    try {
      return parse(SegmentList.text(file));
    } catch (NoSuchFileException e) {
      throw ReelhouseException.invalid("No such file: " + file);
    } catch (IOException e) {
      throw ReelhouseException.invalid("Cannot read %s: %s".formatted(file, e.getMessage()));
    }
  }

  private static SegmentSheet parse(String text) throws IOException {
    if (text.indexOf('\0') >= 0 || text.indexOf('\uFFFD') >= 0) {
      throw new IOException("it is not text in UTF-8. Save it as CSV UTF-8");
    }
    List<List<String>> table = List.of();
    char chosen = ',';
    IOException failure = new IOException("it is not CSV with a column named segment, and another");
    for (char delimiter : SegmentList.DELIMITERS) {
      try {
        List<List<String>> rows = fromHeading(SegmentList.rows(text, delimiter));
        if (!rows.isEmpty()
            && rows.getFirst().size() > (table.isEmpty() ? 1 : table.getFirst().size())) {
          table = rows;
          chosen = delimiter;
        }
      } catch (IOException e) {
        failure = e;
      } catch (CsvParseException _) {
        // Quoted cells do not end at this delimiter, so it is another.
      }
    }
    if (table.isEmpty()) {
      throw failure;
    }
    return of(table, chosen == ';');
  }

  private static List<List<String>> fromHeading(List<List<String>> rows) {
    for (int row = 0; row < Math.min(SegmentList.HEADING_ROWS, rows.size()); row++) {
      if (SegmentList.idColumn(rows.get(row)) >= 0) {
        return rows.subList(row, rows.size());
      }
    }
    return List.of();
  }

  private static SegmentSheet of(List<List<String>> table, boolean hasDecimalCommas)
      throws IOException {
    List<String> heading = table.getFirst();
    int ids = SegmentList.idColumn(heading);
    Set<String> names = new HashSet<>();
    for (String name : heading) {
      if (!name.isEmpty() && !names.add(name)) {
        throw new IOException("two columns are named '" + name + "'");
      }
    }
    List<SheetRow> rows = new ArrayList<>();
    for (List<String> line : table) {
      boolean isComment = line.size() == 1 && line.getFirst().startsWith("#");
      if (line.equals(heading) || isComment || line.stream().allMatch(String::isEmpty)) {
        continue;
      }
      if (ids >= line.size() || line.get(ids).isEmpty()) {
        throw new IOException("this row has no segment: " + line);
      }
      Map<String, String> cells = new LinkedHashMap<>();
      for (int i = 0; i < line.size(); i++) {
        String cell = line.get(i);
        boolean isNamed = i < heading.size() && !heading.get(i).isEmpty();
        // pandas writes its row numbers first, under no heading.
        if (i == ids || cell.isEmpty() || (i == 0 && !isNamed)) {
          continue;
        }
        if (!isNamed || FORMULA_ERROR.matcher(cell).matches()) {
          throw new IOException(
              "'%s' in the row of '%s' %s"
                  .formatted(cell, line.get(ids), isNamed ? "is an error" : "has no heading"));
        }
        boolean isDecimal = hasDecimalCommas && DECIMAL_COMMA.matcher(cell).matches();
        cells.put(heading.get(i), isDecimal ? cell.replace(',', '.') : cell);
      }
      rows.add(new SheetRow(line.get(ids), cells));
    }
    if (rows.isEmpty()) {
      throw new IOException("it has no rows");
    }
    return new SegmentSheet(
        heading.stream().filter(name -> !name.isEmpty() && !name.equals(heading.get(ids))).toList(),
        rows);
  }
}
