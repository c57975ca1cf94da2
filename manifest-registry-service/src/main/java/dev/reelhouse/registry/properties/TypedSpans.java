package dev.reelhouse.registry.properties;

import com.google.common.primitives.Longs;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.DurationText;
import dev.reelhouse.proto.labels.ReadSpansCall;
import dev.reelhouse.proto.labels.SpanTime;
import dev.reelhouse.proto.labels.TypedSpan;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.signals.Timelines;
import java.time.DateTimeException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** Reads spans as people type them. */
final class TypedSpans {
  private TypedSpans() {}

  /** Each span once, as {@code find} gives them, and with its label. */
  static Batch read(List<Timeline> timelines, ReadSpansCall call) {
    Timeline timeline = timeline(timelines, call.getTimeline(), call.getSpans(0));
    BatchBuilder batch =
        new BatchBuilder(
            new Schema(
                List.of(
                    Fields.required("segment", Fields.UTF8),
                    Fields.required("start", timeline.kind().type()),
                    Fields.required("end", timeline.kind().type()),
                    Fields.required("label", Fields.UTF8)),
                Map.of("index", timeline.name())));
    call.getSpansList().stream()
        .map(span -> parse(span, timeline, call.getNeedsLabels()))
        .distinct()
        .forEach(row -> batch.addRow(row.toArray()));
    return batch.build();
  }

  /** Without a name, the only timeline that the times can be on. A recording's own go first. */
  private static Timeline timeline(List<Timeline> all, String name, TypedSpan example) {
    List<Timeline> fitting =
        all.stream()
            .filter(t -> name.isEmpty() ? time(example.getEnd(), t) != null : t.name().equals(name))
            .toList();
    List<Timeline> own = fitting.stream().filter(t -> !Timelines.isAutomatic(t.name())).toList();
    List<Timeline> best = own.isEmpty() ? fitting : own;
    if (best.size() != 1) {
      String mistake =
          !best.isEmpty()
              ? "The spans need an index, as one of "
              : name.isEmpty()
                  ? "'%s' is no time on any of the timelines ".formatted(shown(example.getEnd()))
                  : "The dataset has no timeline '%s'. It has ".formatted(name);
      throw ReelhouseException.invalid(mistake + all.stream().map(Timeline::name).toList());
    }
    return best.getFirst();
  }

  private static List<Object> parse(TypedSpan span, Timeline timeline, boolean needsLabel) {
    Long start = time(span.getStart(), timeline);
    Long end = time(span.getEnd(), timeline);
    if (start == null || end == null || start > end) {
      String example =
          switch (timeline.kind()) {
            case SEQUENCE -> "120";
            case DURATION -> "1.5s";
            case TIMESTAMP -> "2026-03-01T12:00:00Z";
          };
      throw ReelhouseException.invalid(
          "%s needs two times in order, such as %s on timeline '%s'"
              .formatted(describe(span), example, timeline.name()));
    }
    if (needsLabel && span.getLabel().isBlank()) {
      throw ReelhouseException.invalid(describe(span) + " needs a label");
    }
    return List.of(span.getSegmentId(), start, end, span.getLabel());
  }

  private static String describe(TypedSpan span) {
    return "The span of '%s' from '%s' to '%s'"
        .formatted(span.getSegmentId(), shown(span.getStart()), shown(span.getEnd()));
  }

  private static String shown(SpanTime time) {
    return time.hasCount() ? Long.toString(time.getCount()) : time.getText();
  }

  /** Null if it is no time on this timeline. A number as text could be seconds or nanoseconds. */
  private static @Nullable Long time(SpanTime time, Timeline timeline) {
    if (time.hasCount()) {
      return time.getCount();
    }
    String text = time.getText();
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
