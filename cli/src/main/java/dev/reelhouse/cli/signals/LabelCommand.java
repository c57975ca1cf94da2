package dev.reelhouse.cli.signals;

import com.google.common.collect.Lists;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.cli.versions.SegmentSheet;
import dev.reelhouse.common.ReelhouseException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import tools.jackson.databind.JsonNode;

/** Sets properties of segments, or names spans of them. */
@Command(
    name = "label",
    description = "Set properties of segments, or name spans of time in them.",
    footer = {
      "  reelhouse label fleet episode_1 review:grade=good run:success=true",
      "  reelhouse label fleet episode_1 --span grasp --start 120 --end 180 --index frame",
      "  reelhouse label fleet --from labels.csv"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class LabelCommand implements Runnable {
  @Parameters(index = "0", paramLabel = "DATASET")
  String dataset;

  @Parameters(
      index = "1..*",
      paramLabel = "SEGMENT NAME=VALUE",
      description = "The segment, unless an option gives it, and the properties to set.")
  List<String> arguments = new ArrayList<>();

  @Option(names = "--segment", paramLabel = "ID", description = "A segment. May be repeated.")
  @Nullable List<String> segments;

  @Option(names = "--where", paramLabel = "FILTER", description = "The segments that pass this.")
  @Nullable String where;

  @Option(names = "--unset", paramLabel = "NAME", description = "Remove a label. May be repeated.")
  List<String> unset = new ArrayList<>();

  @Option(
      names = "--from",
      paramLabel = "FILE",
      description =
          "A CSV file with a column 'segment', and one for each property. For spans, it has"
              + " 'start', 'end' and 'label'.")
  @Nullable Path file;

  @Option(names = "--span", paramLabel = "LABEL", description = "Name the span --start to --end.")
  @Nullable String span;

  @Option(names = "--start", paramLabel = "TIME", description = "Such as 120, 1.5s or an instant.")
  @Nullable String start;

  @Option(names = "--end", paramLabel = "TIME", description = "The span's last time.")
  @Nullable String end;

  @Option(names = "--index", paramLabel = "TIMELINE", description = "The timeline of spans.")
  @Nullable String index;

  @Option(
      names = "--table",
      paramLabel = "TABLE",
      description = "Where spans go. By default, the dataset's span table.")
  @Nullable String table;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    List<String> assignments = arguments;
    if (segments == null && where == null && !arguments.isEmpty()) {
      segments = arguments.subList(0, 1);
      assignments = arguments.subList(1, arguments.size());
    }
    boolean hasProperties = !assignments.isEmpty() || !unset.isEmpty();
    boolean hasSpan = span != null || start != null || end != null;
    if (file != null) {
      require(
          segments == null && where == null && !hasProperties && !hasSpan,
          "With --from, the file gives all segments and labels");
      labelFrom(SegmentSheet.read(file));
    } else if (hasSpan) {
      if (span == null || start == null || end == null || segments == null) {
        throw ReelhouseException.invalid("A span needs a segment, --span, --start and --end");
      }
      require(!hasProperties && where == null, "A span cannot go with properties or --where");
      List<Map<String, @Nullable Object>> spans = new ArrayList<>();
      for (String segment : segments) {
        spans.add(Output.row("segment", segment, "start", start, "end", end, "label", span));
      }
      addSpans(spans);
    } else {
      require(
          hasProperties && (segments != null || where != null),
          "Give a segment and NAME=VALUE, a --span, or a file with --from");
      set(Output.row("segments", segments, "where", where, "properties", properties(assignments)));
    }
  }

  private static void require(boolean holds, String mistake) {
    if (!holds) {
      throw ReelhouseException.invalid(mistake);
    }
  }

  private Map<String, @Nullable Object> properties(List<String> assignments) {
    Map<String, @Nullable Object> properties = new LinkedHashMap<>();
    unset.forEach(name -> properties.put(name, null));
    for (String assignment : assignments) {
      String[] parts = assignment.split("=", 2);
      require(parts.length == 2, "'" + assignment + "' is not NAME=VALUE");
      require(!properties.containsKey(parts[0]), "'" + parts[0] + "' is given twice");
      properties.put(parts[0], parts[1]);
    }
    return properties;
  }

  private void labelFrom(SegmentSheet sheet) {
    Map<String, String> names = new TreeMap<>();
    sheet.columns().forEach(name -> names.put(name.toLowerCase(Locale.ROOT), name));
    if (names.containsKey("start") && names.containsKey("end")) {
      require(
          names.keySet().equals(Set.of("start", "end", "label")),
          "A file of spans has the columns segment, start, end and label, not " + sheet.columns());
      addSpans(Lists.transform(sheet.rows(), row -> span(row, names)));
      return;
    }
    Map<String, Map<String, String>> bySegment = new LinkedHashMap<>();
    for (SegmentSheet.SheetRow row : sheet.rows()) {
      Map<String, String> own =
          bySegment.computeIfAbsent(row.segment(), _ -> new LinkedHashMap<>());
      row.cells()
          .forEach(
              (name, value) ->
                  require(
                      value.equals(own.computeIfAbsent(name, _ -> value)),
                      "The file has two values of '%s' for '%s'".formatted(name, row.segment())));
    }
    set(Output.row("by_segment", bySegment));
  }

  /** {@code names} has the sheet's heading for each key of a span. */
  private static Map<String, @Nullable Object> span(
      SegmentSheet.SheetRow row, Map<String, String> names) {
    Map<String, @Nullable Object> span = Output.row("segment", row.segment());
    names.forEach((key, name) -> span.put(key, row.cells().getOrDefault(name, "")));
    return span;
  }

  private void set(Map<String, @Nullable Object> body) {
    require(index == null && table == null, "--index and --table are for spans");
    body.putAll(Output.row("dataset", dataset, "parse", true));
    try (Client client = options.connect()) {
      JsonNode report = FlightCalls.act(client, "label", body);
      long changed = report.path("segments_changed").asLong();
      long revision = report.path("revision").asLong();
      options
          .output()
          .result(
              "Changed %s. The dataset is at revision %d"
                  .formatted(Output.count(changed, "segment"), revision),
              Output.row("segments_changed", changed, "revision", revision));
    }
  }

  private void addSpans(List<Map<String, @Nullable Object>> spans) {
    try (Client client = options.connect()) {
      JsonNode report =
          FlightCalls.act(
              client,
              "label",
              Output.row("dataset", dataset, "spans", spans, "index", index, "table", table));
      long saved = report.path("spans").asLong();
      String name = report.path("table").asString();
      options
          .output()
          .result(
              "Saved " + Output.count(saved, "span") + " in table " + name,
              Output.row("spans", saved, "table", name));
    }
  }
}
