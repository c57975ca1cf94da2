package dev.reelhouse.cli.rows;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.MathContext;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import tools.jackson.databind.json.JsonMapper;

/** The forms of {@code stats} that are about values and groups of segments. */
final class ValueStatsOptions {
  private static final List<String> MEASURES =
      List.of("mean", "std", "min", "max", "q01", "q10", "q50", "q90", "q99");
  private static final MathContext SHOWN_DIGITS = new MathContext(6);

  @Option(
      names = "--values",
      description = "Show the moments and quantiles of each numeric column.")
  boolean values;

  @Option(
      names = "--column",
      paramLabel = "NAME",
      description = "With --values, only this column. May be repeated.")
  @Nullable List<String> columns;

  @Option(
      names = "--index",
      paramLabel = "TIMELINE",
      description = "The timeline of the values, or of the hours.")
  @Nullable String index;

  @Option(
      names = "--lerobot",
      paramLabel = "FILE",
      description = "With --values, write LeRobot's stats.json to this file.")
  @Nullable Path lerobot;

  @Option(
      names = "--group-by",
      paramLabel = "PROPERTY",
      description = "Show segments, hours and the success rate for each value of a property.")
  @Nullable String groupBy;

  @Option(
      names = "--success",
      paramLabel = "PROPERTY",
      description =
          "With --group-by, the property that tells success. By default, one named success.")
  @Nullable String success;

  /** Whether one of these forms is asked for. Fails on options that do not go together. */
  boolean areChosen() {
    check(values || (columns == null && lerobot == null), "--column and --lerobot need --values");
    check(
        success == null || (groupBy != null && !values),
        "--success needs --group-by without --values");
    check(lerobot == null || groupBy == null, "--lerobot and --group-by exclude each other");
    check(index == null || values || groupBy != null, "--index needs --values or --group-by");
    return values || groupBy != null;
  }

  private static void check(boolean holds, String rule) {
    if (!holds) {
      throw ReelhouseException.invalid(rule);
    }
  }

  void run(ReadOptions read, ClientOptions options) {
    Map<String, @Nullable Object> query =
        read.command(
            "op",
            values ? "values" : "groups",
            "columns",
            columns,
            "index",
            index,
            "group_by",
            groupBy,
            "success",
            success);
    List<Map<String, @Nullable Object>> rows;
    try (Client client = options.connect()) {
      rows =
          TaskProgress.during(
              client, options, "Summarizing", () -> rows(FlightCalls.get(client, query)));
    }
    Output output = options.output();
    if (lerobot != null) {
      writeLeRobot(rows, lerobot);
    }
    output.table(
        output.isJson()
            ? rows
            : rows.stream()
                .flatMap(row -> values ? byPosition(row) : Stream.of(row))
                .map(ValueStatsOptions::rounded)
                .toList());
  }

  private static List<Map<String, @Nullable Object>> rows(FlightCalls.Answer answer) {
    List<Field> fields = answer.schema().getFields();
    List<Map<String, @Nullable Object>> rows = new ArrayList<>();
    answer.forEachRow(
        cells -> {
          Map<String, @Nullable Object> row = new LinkedHashMap<>();
          fields.forEach(field -> row.put(field.getName(), cells.apply(field.getName())));
          rows.add(row);
        });
    return rows;
  }

  private static Stream<Map<String, @Nullable Object>> byPosition(
      Map<String, @Nullable Object> row) {
    return IntStream.range(0, list(row, "count").size())
        .mapToObj(
            position -> {
              Map<String, @Nullable Object> line = new LinkedHashMap<>(row);
              line.replaceAll(
                  (_, value) -> value instanceof List<?> items ? items.get(position) : value);
              line.remove("field");
              line.put(
                  "column",
                  withField(row, String.valueOf(row.get("column"))) + "[" + position + "]");
              return line;
            });
  }

  private static Map<String, @Nullable Object> rounded(Map<String, @Nullable Object> row) {
    Map<String, @Nullable Object> line = new LinkedHashMap<>(row);
    line.replaceAll(
        (_, value) ->
            value instanceof Double number && Double.isFinite(number)
                ? BigDecimal.valueOf(number).round(SHOWN_DIGITS)
                : value);
    return line;
  }

  /** A feature has its entity's name, as when a LeRobot dataset is registered, and one count. */
  private static void writeLeRobot(List<Map<String, @Nullable Object>> rows, Path file) {
    Map<String, Object> features = new LinkedHashMap<>();
    for (Map<String, @Nullable Object> row : rows) {
      Map<String, Object> feature = new LinkedHashMap<>();
      MEASURES.forEach(measure -> feature.put(measure, list(row, measure)));
      feature.put(
          "count",
          List.of(list(row, "count").stream().mapToLong(count -> (Long) count).max().orElse(0)));
      features.put(
          withField(
              row,
              String.valueOf(row.get("column")).replaceAll("^/|:(Scalars:scalars|values)$", "")),
          feature);
    }
    try {
      Files.writeString(
          file, JsonMapper.shared().writerWithDefaultPrettyPrinter().writeValueAsString(features));
    } catch (IOException e) {
      throw new ReelhouseException(
          ErrorCode.INVALID_ARGUMENT, "Cannot write --lerobot (" + e + "): " + file, e);
    }
  }

  private static String withField(Map<String, @Nullable Object> row, String column) {
    return row.get("field") == null ? column : column + "." + row.get("field");
  }

  private static List<?> list(Map<String, @Nullable Object> row, String name) {
    return (List<?>) requireNonNull(row.get(name));
  }
}
