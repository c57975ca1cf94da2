package dev.reelhouse.cli.signals;

import com.google.common.primitives.Longs;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.DatasetColumns;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.cli.versions.SegmentSheet;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.filter.DurationText;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.Protos;
import dev.reelhouse.signals.Timelines;
import java.time.DateTimeException;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Spans as people type them, on their way into a span table. */
final class TypedSpans {
  record Text(String segment, String start, String end, String label) {}

  private static final Set<String> COLUMNS = Set.of("start", "end", "label");

  private TypedSpans() {}

  /** The spans of a sheet, if it has columns for a start and an end. */
  static Optional<List<Text>> in(SegmentSheet sheet) {
    Map<String, String> names = new TreeMap<>();
    sheet.columns().forEach(name -> names.put(name.toLowerCase(Locale.ROOT), name));
    if (!names.containsKey("start") || !names.containsKey("end")) {
      return Optional.empty();
    }
    if (!names.keySet().equals(COLUMNS)) {
      throw ReelhouseException.invalid(
          "A file of spans has the columns segment, start, end and label, not " + sheet.columns());
    }
    return Optional.of(
        sheet.rows().stream()
            .map(
                row ->
                    new Text(
                        row.segment(),
                        row.cells().getOrDefault(names.get("start"), ""),
                        row.cells().getOrDefault(names.get("end"), ""),
                        row.cells().getOrDefault(names.get("label"), "")))
            .toList());
  }

  /** Checks all the spans, saves them, and returns the table's name. */
  static String save(
      Client client,
      String dataset,
      @Nullable String index,
      @Nullable String table,
      List<Text> spans) {
    Tuid id = Protos.tuid(client.entry(dataset).getId().getId());
    Timeline timeline = timeline(DatasetColumns.of(client.cloud(dataset)), index, spans.getFirst());
    List<SpanTables.LabeledSpan> parsed =
        spans.stream().map(span -> parse(span, timeline)).toList();
    Set<String> unknown = new TreeSet<>(spans.stream().map(Text::segment).toList());
    FlightCalls.get(
            client, Output.row("dataset", dataset, "op", "stats", "segments", List.copyOf(unknown)))
        .forEachRow(row -> unknown.remove(String.valueOf(row.apply("rerun_segment_id"))));
    if (!unknown.isEmpty()) {
      throw ReelhouseException.notFound(
          "Nothing was labeled, as the dataset has no segment '" + unknown.iterator().next() + "'");
    }
    return new SpanTables(client, id, timeline).addSpans(table, parsed);
  }

  /** Without a name, the only timeline that the times can be on. A recording's own go first. */
  private static Timeline timeline(DatasetColumns columns, @Nullable String index, Text example) {
    List<Timeline> all =
        columns.fields().stream()
            .filter(field -> Sorbet.kind(field) == Sorbet.Kind.TIME)
            .map(Timeline::of)
            .toList();
    List<Timeline> fitting =
        all.stream()
            .filter(t -> index == null ? time(example.end, t) != null : t.name().equals(index))
            .toList();
    List<Timeline> own = fitting.stream().filter(t -> !Timelines.isAutomatic(t.name())).toList();
    List<Timeline> best = own.isEmpty() ? fitting : own;
    if (best.size() != 1) {
      throw ReelhouseException.invalid(
          "Give --index, as one of " + all.stream().map(Timeline::name).toList());
    }
    return best.getFirst();
  }

  private static SpanTables.LabeledSpan parse(Text span, Timeline timeline) {
    Long start = time(span.start, timeline);
    Long end = time(span.end, timeline);
    if (start == null || end == null || start > end || span.label.isBlank()) {
      String example =
          switch (timeline.kind()) {
            case SEQUENCE -> "120";
            case DURATION -> "1.5s";
            case TIMESTAMP -> "2026-03-01T12:00:00Z";
          };
      throw ReelhouseException.invalid(
          ("The span '%s' of '%s', from '%s' to '%s', needs a label, and two times in order, such"
                  + " as %s on timeline '%s'")
              .formatted(span.label, span.segment, span.start, span.end, example, timeline.name()));
    }
    return new SpanTables.LabeledSpan(span.segment, start, end, span.label);
  }

  /** Null if it is no time on this timeline. A bare number could be seconds or nanoseconds. */
  private static @Nullable Long time(String text, Timeline timeline) {
    try {
      return switch (timeline.kind()) {
        case SEQUENCE -> Longs.tryParse(text.replaceFirst("\\.0$", ""));
        case DURATION -> Long.valueOf(text.equals("0") ? 0 : DurationText.parse(text).toNanos());
        case TIMESTAMP -> Long.valueOf(Nanos.of(Instant.parse(text.replace(' ', 'T'))));
      };
    } catch (DateTimeException | ArithmeticException _) {
      return null;
    }
  }
}
