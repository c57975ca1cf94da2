package dev.reelhouse.registry.signals;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import com.google.common.primitives.Longs;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.filter.DurationText;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.proto.signals.SignalsCall;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Spans;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.signals.SpanFinder;
import dev.reelhouse.signals.SpanSearch;
import dev.reelhouse.signals.Timelines;
import java.time.DateTimeException;
import java.util.Comparator;
import java.util.List;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/** Answers {@code find}. */
@Component
final class SpanSearches {
  private static final int BATCH_ROWS = 8192;

  private final SignalScans scans;
  private final Packs packs;
  private final MemoryAccount held;

  SpanSearches(SignalScans scans, Packs packs, MemoryBudget budget) {
    held = budget.account("found spans", budget.workBytes() / 10);
    this.scans = scans;
    this.packs = packs;
  }

  SignalAnswer prepare(Snapshot snapshot, SignalsCall call) {
    Filter condition = Filter.parse(call.getFind().getCondition());
    if (condition.inputs().isEmpty()) {
      throw ReelhouseException.invalid("The condition must name a column");
    }
    String atLeast = call.getFind().getAtLeast();
    Long count = atLeast.isEmpty() ? Long.valueOf(0) : Longs.tryParse(atLeast);
    Timeline timeline =
        call.getTimeline().isEmpty()
            ? chooseTimeline(snapshot, condition, count == null)
            : SignalAnswer.timeline(snapshot, call.getTimeline());
    SpanFinder finder =
        new SpanFinder(
            scans.rows(snapshot), condition, timeline.name(), length(atLeast, count, timeline));
    List<Field> fields =
        List.of(
            Fields.required("segment", Fields.UTF8),
            Fields.required("start", timeline.kind().type()),
            Fields.required("end", timeline.kind().type()));
    return new SignalAnswer(
        fields,
        timeline.name(),
        (segments, batches) -> {
          BatchBuilder batch = new BatchBuilder(new Schema(fields));
          try (SpanSearch search = new SpanSearch(finder, held)) {
            scans.map(
                snapshot,
                segments,
                search::start,
                (segment, found) ->
                    found.drain(
                        (start, end) -> {
                          batch.addRow(segment.id(), start, end);
                          if (batch.rows() == BATCH_ROWS) {
                            batches.accept(batch.build());
                            batch.clear();
                          }
                        }));
          }
          if (!segments.isEmpty()) {
            finder.checkPaths();
          }
          batches.accept(batch.build());
        });
  }

  private static long length(String text, @Nullable Long count, Timeline timeline) {
    boolean isSequence = timeline.kind() == Timeline.Kind.SEQUENCE;
    if (count != null && (count == 0 || (isSequence && count > 0))) {
      return count;
    }
    String mistake =
        "On timeline '%s', 'for' needs %s, not '%s'"
            .formatted(
                timeline.name(),
                isSequence ? "a number of steps" : "a duration such as 500ms",
                text);
    try {
      long nanos = DurationText.parse(text).toNanos();
      if (!isSequence && nanos >= 0) {
        return nanos;
      }
    } catch (DateTimeException | ArithmeticException e) {
      throw new ReelhouseException(ErrorCode.INVALID_ARGUMENT, mistake, e);
    }
    throw ReelhouseException.invalid(mistake);
  }

  /** Prefers a timeline that the most of the condition's columns are on. */
  private Timeline chooseTimeline(Snapshot snapshot, Filter condition, boolean needsTime) {
    Multiset<Timeline> used = HashMultiset.create();
    condition.columns().forEach(column -> used.addAll(timelinesOf(snapshot, column)));
    return snapshot.columns().timelines().stream()
        .min(
            Comparator.<Timeline>comparingInt(timeline -> -used.count(timeline))
                .thenComparing(timeline -> needsTime && timeline.kind() == Timeline.Kind.SEQUENCE)
                .thenComparing(Timeline::name, Timelines.PREFERENCE))
        .orElseThrow(() -> ReelhouseException.invalid("The dataset has no timeline"));
  }

  /** As the first layer with the column has them. */
  private List<Timeline> timelinesOf(Snapshot snapshot, String column) {
    for (Segment segment : snapshot.segments().values()) {
      for (Layer layer : segment.layers()) {
        int place = layer.schema().indexOf(column);
        if (place >= 0) {
          Field field = layer.schema().fields().get(place);
          ChunkIndex index = packs.index(layer.span());
          return Spans.of(index, field.getMetadata().getOrDefault(Sorbet.ENTITY_PATH, "/")).stream()
              .filter(
                  spans ->
                      !spans.isStatic()
                          && spans.component().equals(Descriptor.of(field).component()))
              .map(spans -> index.timelines().get(spans.timeline()))
              .toList();
        }
      }
    }
    return List.of();
  }
}
