package dev.reelhouse.cli.signals;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Strings;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.client.SegmentOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.Cells;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.Protos;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import tools.jackson.databind.JsonNode;

/** Prints the spans in which a condition on the signals holds. */
@Command(
    name = "find",
    description = "Find the spans of time in which a condition on the signals holds.",
    footer = {
      "  reelhouse find fleet '\"/joints:Scalars:scalars\"[4] > 3' --index frame",
      "  reelhouse find fleet 'abs(\"/speed:Scalars:scalars\") > 2' --for 500ms --save"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class FindCommand implements Runnable {
  /** A table's rows are held to be aligned, so a longer one is printed as several. */
  private static final int TABLE_ROWS = 10_000;

  @Mixin SegmentOptions segments;

  @Parameters(
      index = "1",
      paramLabel = "CONDITION",
      description = "A filter on the dataset's columns.")
  String condition;

  @Option(
      names = "--index",
      paramLabel = "TIMELINE",
      description = "The timeline. By default, one that the columns are on.")
  @Nullable String index;

  @Option(
      names = "--for",
      paramLabel = "LENGTH",
      description = "Only spans at least this long, such as 500ms, or 10 on a sequence.")
  @Nullable String atLeast;

  @Option(names = "--revision", paramLabel = "N", description = "Read the dataset as it was then.")
  @Nullable Long revision;

  @Option(
      names = "--save",
      arity = "0..1",
      paramLabel = "TABLE",
      description = "Add the spans to the dataset's span table, or to this one.")
  @Nullable String table;

  @Option(
      names = "--label",
      paramLabel = "TEXT",
      description = "The label of saved spans. By default, the condition.")
  @Nullable String label;

  @Option(
      names = "--curation",
      paramLabel = "TAG",
      description = "Save the spans as a curation with this tag.")
  @Nullable String curation;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    if (label != null && table == null) {
      throw ReelhouseException.invalid("--label needs --save");
    }
    Output output = options.output();
    Map<String, @Nullable Object> search =
        segments.command(
            "condition", condition, "index", index, "for", atLeast, "revision", revision);
    try (Client client = options.connect()) {
      Tuid dataset =
          Protos.tuid(client.entry(String.valueOf(search.get("dataset"))).getId().getId());
      // Before the spans are printed, as whoever reads them may stop early.
      List<String> saved =
          TaskProgress.during(client, options, "Summarizing", () -> save(client, search));
      FlightCalls.Answer answer = FlightCalls.get(client, with(search, "op", "find"));
      Schema schema = answer.schema();
      Timeline timeline =
          Timeline.of(
              requireNonNull(schema.getCustomMetadata().get("index")), schema.findField("start"));
      var _ = TaskProgress.during(client, options, "Summarizing", answer.messages()::hasNext);
      long count = print(answer, timeline, client, dataset);
      output.note(Output.count(count, "span") + " on timeline '" + timeline.name() + "'");
      saved.forEach(name -> output.note("Saved in table " + name));
    }
  }

  /** Returns the number of spans. They are printed as they arrive. */
  private long print(FlightCalls.Answer answer, Timeline timeline, Client client, Tuid dataset) {
    Output output = options.output();
    List<Map<String, @Nullable Object>> rows = new ArrayList<>();
    AtomicLong count = new AtomicLong();
    answer.forEachRow(
        span -> {
          String segment = String.valueOf(span.apply("segment"));
          long start = (Long) requireNonNull(span.apply("start"));
          long end = (Long) requireNonNull(span.apply("end"));
          String url =
              client
                  .url()
                  .momentLink(dataset, segment, timeline.name(), shown(start, timeline, false));
          rows.add(
              Output.row(
                  "segment", segment,
                  "start", shown(start, timeline, output.isJson()),
                  "end", shown(end, timeline, output.isJson()),
                  "index", timeline.name(),
                  "url", url));
          if (count.incrementAndGet() % TABLE_ROWS == 0 || output.isJson()) {
            output.table(rows);
            rows.clear();
          }
        });
    output.table(rows);
    return count.get();
  }

  /** Gives the tables' names, and pins the search to the revision that was saved. */
  private List<String> save(Client client, Map<String, @Nullable Object> search) {
    List<String> names = new ArrayList<>();
    if (curation != null) {
      names.add(save(client, search, "curation", curation));
    }
    if (table != null) {
      names.add(save(client, search, "table", Strings.emptyToNull(table), "label", label));
    }
    return names;
  }

  private static String save(
      Client client, Map<String, @Nullable Object> search, @Nullable Object... target) {
    JsonNode report = FlightCalls.act(client, "save", with(search, target));
    search.put("revision", report.path("revision").asLong());
    return report.path("table").asString();
  }

  private static Map<String, @Nullable Object> with(
      Map<String, @Nullable Object> keys, @Nullable Object... more) {
    Map<String, @Nullable Object> all = Output.row(more);
    all.putAll(keys);
    return all;
  }

  /**
   * As the viewer reads it, except that JSON has a duration in nanoseconds, as for {@code query}.
   */
  static Object shown(long time, Timeline timeline, boolean json) {
    return switch (timeline.kind()) {
      case TIMESTAMP -> Nanos.toInstant(time).toString();
      case DURATION -> json ? time : Cells.seconds(time);
      case SEQUENCE -> time;
    };
  }
}
