package dev.reelhouse.cli.signals;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Lists;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.client.SegmentOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.Cells;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.Protos;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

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
    Output output = options.output();
    Map<String, @Nullable Object> query =
        segments.command(
            "op",
            "find",
            "condition",
            condition,
            "index",
            index,
            "for",
            atLeast,
            "revision",
            revision);
    try (Client client = options.connect()) {
      Tuid dataset =
          Protos.tuid(client.entry(String.valueOf(query.get("dataset"))).getId().getId());
      FlightCalls.Answer answer = FlightCalls.get(client, query);
      Schema schema = answer.schema();
      Timeline timeline =
          Timeline.of(
              requireNonNull(schema.getCustomMetadata().get("index")), schema.findField("start"));
      List<SpanTables.LabeledSpan> spans =
          TaskProgress.during(client, options, "Summarizing", () -> read(answer));
      List<String> saved = save(new SpanTables(client, dataset, timeline), spans);
      output.table(
          Lists.transform(
              spans,
              span ->
                  Output.row(
                      "segment", span.segment(),
                      "start", shown(span.start(), timeline, output.isJson()),
                      "end", shown(span.end(), timeline, output.isJson()),
                      "index", timeline.name(),
                      "url",
                          client
                              .url()
                              .momentLink(
                                  dataset,
                                  span.segment(),
                                  timeline.name(),
                                  shown(span.start(), timeline, false)))));
      output.note(Output.count(spans.size(), "span") + " on timeline '" + timeline.name() + "'");
      saved.forEach(name -> output.note("Saved in table " + name));
    }
  }

  private List<SpanTables.LabeledSpan> read(FlightCalls.Answer answer) {
    List<SpanTables.LabeledSpan> spans = new ArrayList<>();
    answer.forEachRow(
        row ->
            spans.add(
                new SpanTables.LabeledSpan(
                    String.valueOf(row.apply("segment")),
                    (Long) requireNonNull(row.apply("start")),
                    (Long) requireNonNull(row.apply("end")),
                    label == null ? condition : label)));
    return spans;
  }

  private List<String> save(SpanTables tables, List<SpanTables.LabeledSpan> spans) {
    List<String> names = new ArrayList<>();
    if (curation != null) {
      names.add(tables.saveCuration(curation, spans));
    }
    if (table != null) {
      names.add(tables.addSpans(table.isEmpty() ? null : table, spans));
    }
    return names;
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
