package dev.reelhouse.cli.rows;

import com.google.common.primitives.Longs;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.output.Cells;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Shows or exports rows. */
@Command(
    name = "query",
    description = {
      "Show or export a dataset's rows, aligned on a timeline.",
      "A TIME is a whole number (nanoseconds on a timeline of times), or 2026-03-01T12:00:00Z."
    },
    footer = {
      "  reelhouse query droid --index frame --entity '/arm/**' --fill-latest-at",
      "  reelhouse query droid --index frame --step 10 --output rows.parquet",
      "  reelhouse query droid --index frame --window /arm:Scalars:scalars=-2..0",
      "  reelhouse query droid --index frame --segment ep1 --latest-at 90"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class QueryCommand implements Runnable {
  private static final int SHOWN_ROWS = 20;

  /** The columns that say which cell a row of latest-at or range is. The value follows them. */
  private static final int ANSWER_COLUMNS = 4;

  @Mixin ReadOptions read;
  @Mixin WindowOptions windows;
  @Mixin ClientOptions options;

  @Option(names = "--index", paramLabel = "TIMELINE", description = "Without it, the static data.")
  @Nullable String index;

  @Option(
      names = "--component",
      paramLabel = "NAME",
      description = "Such as Scalars:scalars. May be repeated.")
  @Nullable List<String> components;

  @Option(
      names = "--column",
      paramLabel = "NAME",
      description = "Return this column. May be repeated.")
  @Nullable List<String> columns;

  @Option(names = "--from", paramLabel = "TIME", description = "The first time to read.")
  @Nullable String from;

  @Option(names = "--to", paramLabel = "TIME", description = "The last time to read.")
  @Nullable String to;

  @Option(
      names = "--values",
      split = ",",
      paramLabel = "TIME",
      description = "One row at each of these times.")
  @Nullable List<String> values;

  @Option(
      names = "--step",
      paramLabel = "N",
      description = "One row every N units of the timeline.")
  @Nullable Long step;

  @Option(names = "--fill-latest-at", description = "Fill each gap with the latest earlier value.")
  @Nullable Boolean fill;

  @Option(
      names = "--not-null",
      paramLabel = "COLUMN",
      description = "Only rows where this column has a cell.")
  @Nullable String notNull;

  @Option(
      names = "--latest-at",
      paramLabel = "TIME",
      description = "Each component's latest cell, with its time and row id.")
  @Nullable String latestAt;

  @Option(
      names = "--ancestors",
      description = "With --latest-at and one --entity: else that of the closest ancestor.")
  @Nullable Boolean ancestors;

  @Option(
      names = "--range",
      description = "Every cell from --from to --to, with its time and row id.")
  boolean range;

  @Option(
      names = "--limit",
      paramLabel = "N",
      description = "Show this many rows (default: 20, or all with --json).")
  @Nullable Long limit;

  @Option(
      names = {"-o", "--output"},
      paramLabel = "FILE",
      description = "Write all rows to a .parquet, .arrow, .arrows or .csv file.")
  @Nullable Path file;

  @Override
  public void run() {
    if ((range && latestAt != null) || (file != null && limit != null)) {
      throw ReelhouseException.invalid(
          range && latestAt != null
              ? "Give --range or --latest-at, not both"
              : "--limit does not apply to --output");
    }
    Map<String, @Nullable Object> query =
        read.command(
            "op", latestAt != null ? "latest_at" : range ? "range" : null,
            "index", index,
            "components", components,
            "columns", columns,
            "range", from == null && to == null ? null : Arrays.asList(time(from), time(to)),
            "values", values == null ? null : values.stream().map(QueryCommand::time).toList(),
            "step", step,
            "fill_latest_at", fill,
            "not_null", notNull,
            "windows", windows.offsets(),
            "tolerance", windows.tolerance,
            "at", time(latestAt),
            "ancestors", ancestors);
    try (Client client = options.connect()) {
      if (file == null) {
        show(FlightCalls.get(client, query).batches(), options.output());
      } else {
        write(client, query, file);
      }
    }
  }

  private void write(Client client, Map<String, @Nullable Object> query, Path target) {
    long rows;
    Set<String> thinned = Set.of();
    Set<String> repeated = Set.of();
    if (index == null || range || latestAt != null) {
      rows = RowExport.write(FlightCalls.get(client, query), target);
    } else {
      Map<String, @Nullable Object> stats = read.command("op", "stats");
      stats.remove("entities");
      StaticBlobs blobs = new StaticBlobs(FlightCalls.get(client, stats));
      repeated = columnsWithRepeatedTimes(client, query);
      rows = RowExport.write(blobs.once(FlightCalls.get(client, query)), target);
      thinned = blobs.thinned();
    }
    warn("Large static cells are in the first row of their segment only: ", thinned);
    warn("Only the last of several rows at one time was kept (--range keeps all): ", repeated);
    options
        .output()
        .result(
            "Wrote " + rows + " rows to " + target,
            Output.row("rows", rows, "file", target.toString()));
  }

  private Set<String> columnsWithRepeatedTimes(Client client, Map<String, @Nullable Object> query) {
    Map<String, @Nullable Object> repeats = new HashMap<>(query);
    repeats
        .keySet()
        .removeAll(Set.of("values", "step", "fill_latest_at", "not_null", "windows", "tolerance"));
    repeats.put("op", "repeats");
    Set<String> found = new TreeSet<>();
    FlightCalls.get(client, repeats)
        .forEachRow(
            row -> found.add(row.apply("rerun_entity_path") + ":" + row.apply("rerun_component")));
    return found;
  }

  private static void warn(String sentence, Set<String> names) {
    if (!names.isEmpty()) {
      System.err.println(Output.harmless(sentence + String.join(", ", names)));
    }
  }

  private static @Nullable Object time(@Nullable String text) {
    Long number = text == null ? null : Longs.tryParse(text);
    return number == null ? text : number;
  }

  private void show(Iterator<Batch> batches, Output output) {
    long wanted = limit != null ? limit : output.isJson() ? Long.MAX_VALUE : SHOWN_ROWS;
    List<Map<String, @Nullable Object>> table = new ArrayList<>();
    long seen = 0;
    while (seen <= wanted && batches.hasNext()) {
      Batch batch = batches.next();
      for (int row = 0; row < batch.rows() && seen++ < wanted; row++) {
        if (output.isJson()) {
          output.fields(describe(batch, row, Cells::value));
        } else {
          table.add(describe(batch, row, Cells::shown));
        }
      }
    }
    output.table(table);
    if (seen == 0 || seen > wanted) {
      output.note(seen == 0 ? "No rows." : "There are more rows: see --limit and --output.");
    }
  }

  private Map<String, @Nullable Object> describe(
      Batch batch, int row, BiFunction<Column, Integer, @Nullable Object> cells) {
    int named =
        range || latestAt != null ? ANSWER_COLUMNS + (index == null ? 0 : 1) : Integer.MAX_VALUE;
    Map<String, @Nullable Object> fields = new LinkedHashMap<>();
    for (int i = 0; i < batch.columns().size(); i++) {
      Column column = batch.columns().get(i);
      if (i < named || !column.isNull(row)) {
        fields.put(i < named ? column.field().getName() : "value", cells.apply(column, row));
      }
    }
    return fields;
  }
}
