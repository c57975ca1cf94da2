package dev.reelhouse.cli.signals;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.client.SegmentOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.ExitCodes;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Prints what is wrong with a dataset's episodes. */
@Command(
    name = "check",
    description = "Check every episode for gaps, stuck signals and other faults.",
    footer = {
      "  reelhouse check fleet",
      "  reelhouse check fleet --only gap,nan --threshold gap=3 --strict"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class CheckCommand implements Callable<Integer> {
  @Mixin SegmentOptions segments;

  @Option(
      names = "--index",
      paramLabel = "TIMELINE",
      description = "The timeline. By default, one that most of the data is on.")
  @Nullable String index;

  @Option(
      names = "--only",
      split = ",",
      paramLabel = "CHECK",
      description =
          "Only these of: gap, repeat, backwards, rate, nan, frozen, clipped, jump, missing,"
              + " length, idle, keyframe, duplicate.")
  @Nullable List<String> checks;

  @Option(
      names = "--threshold",
      paramLabel = "CHECK=N",
      description =
          "Change a threshold. May be repeated. The defaults: gap=1.5, rate=0.2, frozen=10,"
              + " clipped=0.05, jump=10, missing=0.8, length=2, idle=0.2.")
  @Nullable Map<String, Double> thresholds;

  @Option(names = "--strict", description = "Exit with 1 if there is a finding.")
  boolean strict;

  @Option(names = "--revision", paramLabel = "N", description = "Read the dataset as it was then.")
  @Nullable Long revision;

  @Mixin ClientOptions options;

  @Override
  public Integer call() {
    Output output = options.output();
    Map<String, @Nullable Object> query =
        segments.command("op", "check", "index", index, "revision", revision);
    query.putAll(Output.row("checks", checks, "thresholds", thresholds));
    try (Client client = options.connect()) {
      FlightCalls.Answer answer = FlightCalls.get(client, query);
      Schema schema = answer.schema();
      Timeline timeline =
          Timeline.of(
              requireNonNull(schema.getCustomMetadata().get("index")), schema.findField("start"));
      List<Map<String, @Nullable Object>> findings =
          TaskProgress.during(
              client, options, "Checking", () -> read(answer, timeline, output.isJson()));
      output.table(findings);
      long faulty = findings.stream().map(row -> row.get("segment")).distinct().count();
      String found =
          findings.isEmpty()
              ? "No findings"
              : Output.count(findings.size(), "finding") + " in " + Output.count(faulty, "segment");
      output.note(found + " on timeline '" + timeline.name() + "'");
      return strict && faulty > 0 ? ExitCodes.FAILED : 0;
    }
  }

  private static List<Map<String, @Nullable Object>> read(
      FlightCalls.Answer answer, Timeline timeline, boolean json) {
    List<Map<String, @Nullable Object>> findings = new ArrayList<>();
    answer.forEachRow(
        row -> {
          long start = (Long) requireNonNull(row.apply("start"));
          long end = (Long) requireNonNull(row.apply("end"));
          findings.add(
              Output.row(
                  "segment", row.apply("segment"),
                  "check", row.apply("check"),
                  "column", row.apply("column"),
                  "start", FindCommand.shown(start, timeline, json),
                  "end", FindCommand.shown(end, timeline, json),
                  "detail", row.apply("detail")));
        });
    return findings;
  }
}
