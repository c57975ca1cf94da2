package dev.reelhouse.registry.signals;

import com.google.common.collect.Comparators;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.signals.SignalsCall;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.scans.LayerTable;
import dev.reelhouse.registry.scans.LayerTables;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.signals.Timelines;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.DoubleSummaryStatistics;
import java.util.Iterator;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Groups segments by a property, and answers {@code stats --group-by}. */
@Component
final class SegmentGroups {
  private static final List<Field> FIELDS =
      List.of(
          Fields.optional("group", Fields.UTF8),
          Fields.required("segments", Fields.INT64),
          Fields.optional("hours", SignalAnswer.DOUBLE),
          Fields.optional("success_rate", SignalAnswer.DOUBLE));

  private static final String FPS = "property:episode:fps";
  private static final String FRAMES = "property:episode:length";

  private final LayerTables tables;

  SegmentGroups(LayerTables tables) {
    this.tables = tables;
  }

  SignalAnswer prepare(Snapshot snapshot, SignalsCall call) {
    String timeline = call.getTimeline();
    if (!timeline.isEmpty()
        && SignalAnswer.timeline(snapshot, timeline).kind() == Timeline.Kind.SEQUENCE) {
      throw ReelhouseException.invalid(
          "Timeline '" + timeline + "' counts steps, so it gives no hours");
    }
    String named = call.getGroups().getSuccess();
    Optional<String> success =
        named.isEmpty()
            ? snapshot.properties().fields().stream()
                .map(Field::getName)
                .filter(name -> name.endsWith(":success"))
                .findFirst()
            : Optional.of(named);
    return new SignalAnswer(
        FIELDS,
        timeline,
        (segments, batches) -> {
          BatchBuilder batch = new BatchBuilder(new Schema(FIELDS));
          split(snapshot, segments, call.getGroups().getGroupBy())
              .forEach(
                  (group, members) -> {
                    batch.addRow(group.orElse(null), members.size());
                    SignalAnswer.add(batch.column(2), hours(snapshot, members, timeline));
                    SignalAnswer.add(
                        batch.column(3),
                        success
                            .map(name -> successRate(snapshot, members, name))
                            .orElse(Double.NaN));
                  });
          batches.accept(batch.build());
        });
  }

  /** By the text of a column of the segment table. Segments without a value come last. */
  Map<Optional<String>, List<Segment>> split(
      Snapshot snapshot, Collection<Segment> segments, String column) {
    Map<Optional<String>, List<Segment>> groups =
        new TreeMap<>(Comparators.emptiesLast(Comparator.<String>naturalOrder()));
    Iterator<Segment> next = segments.iterator();
    read(
        snapshot,
        segments,
        column,
        value ->
            groups
                .computeIfAbsent(value.map(Object::toString), _ -> new ArrayList<>())
                .add(next.next()));
    return groups;
  }

  /** Among the segments that have the property. A number counts as a success unless it is 0. */
  private double successRate(Snapshot snapshot, List<Segment> segments, String column) {
    DoubleStream.Builder outcomes = DoubleStream.builder();
    read(
        snapshot,
        segments,
        column,
        value -> {
          switch (value.orElse(null)) {
            case null -> {}
            case Boolean succeeded -> outcomes.add(succeeded ? 1 : 0);
            case Number number -> outcomes.add(number.doubleValue() == 0 ? 0 : 1);
            default ->
                throw ReelhouseException.invalid(
                    "'" + column + "' must be true or false, to give a success rate");
          }
        });
    return outcomes.build().average().orElse(Double.NaN);
  }

  private void read(
      Snapshot snapshot,
      Collection<Segment> segments,
      String column,
      Consumer<Optional<Object>> values) {
    LayerTable table = tables.segments(snapshot);
    Field field =
        table.fields().stream()
            .filter(one -> one.getName().equals(column))
            .findFirst()
            .orElseThrow(
                () ->
                    ReelhouseException.invalid(
                        "The dataset has no property '%s'. It has %s"
                            .formatted(
                                column,
                                snapshot.properties().fields().stream()
                                    .map(Field::getName)
                                    .limit(20)
                                    .toList())));
    table.read(
        segments.stream().map(Segment::layers).iterator(),
        List.of(field),
        batch -> {
          for (int row = 0; row < batch.rows(); row++) {
            Object cell = batch.columns().getFirst().value(row);
            values.accept(
                Optional.ofNullable(
                    cell instanceof List<?> items && items.size() == 1 ? items.getFirst() : cell));
          }
          return true;
        });
  }

  /** A LeRobot episode has no timeline that tells time, but has its frames and their rate. */
  private double hours(Snapshot snapshot, List<Segment> segments, String timeline) {
    double[] frames = numbers(snapshot, segments, FRAMES);
    double[] fps = numbers(snapshot, segments, FPS);
    DoubleSummaryStatistics hours =
        IntStream.range(0, segments.size())
            .mapToDouble(i -> hours(segments.get(i), timeline).orElse(frames[i] / fps[i] / 3600))
            .filter(Double::isFinite)
            .summaryStatistics();
    return hours.getCount() == 0 ? Double.NaN : hours.getSum();
  }

  /** NaN for a segment in which the property is not a number. */
  private double[] numbers(Snapshot snapshot, List<Segment> segments, String property) {
    if (snapshot.properties().fields().stream()
        .noneMatch(field -> field.getName().equals(property))) {
      return segments.stream().mapToDouble(_ -> Double.NaN).toArray();
    }
    DoubleStream.Builder numbers = DoubleStream.builder();
    read(
        snapshot,
        segments,
        property,
        value ->
            numbers.add(
                value.orElse(null) instanceof Number number ? number.doubleValue() : Double.NaN));
    return numbers.build().toArray();
  }

  /** From its first to its last time, on this timeline or else on its best one that tells time. */
  private static OptionalDouble hours(Segment segment, String wanted) {
    NavigableMap<String, LongSummaryStatistics> extents = new TreeMap<>(Timelines.PREFERENCE);
    for (Layer layer : segment.layers()) {
      for (int i = 0; i < layer.schema().timelines().size(); i++) {
        Timeline timeline = layer.schema().timelines().get(i);
        if (timeline.kind() != Timeline.Kind.SEQUENCE
            && (wanted.isEmpty() || wanted.equals(timeline.name()))
            && layer.ranges()[2 * i] <= layer.ranges()[2 * i + 1]) {
          Arrays.stream(layer.ranges(), 2 * i, 2 * i + 2)
              .forEach(extents.computeIfAbsent(timeline.name(), _ -> new LongSummaryStatistics()));
        }
      }
    }
    return extents.values().stream()
        .mapToDouble(times -> (times.getMax() - times.getMin()) / 3600e9)
        .findFirst();
  }
}
