package dev.reelhouse.registry.signals;

import com.google.common.collect.HashMultimap;
import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multimap;
import com.google.common.collect.Multiset;
import com.google.common.primitives.Doubles;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.proto.signals.SignalsCall;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.scans.SegmentFunction;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.signals.Timelines;
import dev.reelhouse.signals.checks.Check;
import dev.reelhouse.signals.checks.DatasetNorms;
import dev.reelhouse.signals.checks.Finding;
import dev.reelhouse.signals.checks.SegmentJudge;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiConsumer;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/**
 * Answers {@code check}, and {@code findings(...)} in filters. A segment is always compared with
 * the whole dataset, so its findings do not depend on what else is asked for.
 */
@Component
final class QualityChecks implements SegmentFunction {
  private static final int BATCH_ROWS = 8192;

  private record Run(String timeline, Set<Check> checks, Map<Check, Double> thresholds) {}

  private final LayerProfiles profiles;
  private final Packs packs;

  QualityChecks(LayerProfiles profiles, Packs packs) {
    this.profiles = profiles;
    this.packs = packs;
  }

  SignalAnswer prepare(Snapshot snapshot, SignalsCall call) {
    Timeline timeline = timeline(snapshot, call.getTimeline());
    Run run = run(timeline, call.getCheck().getChecksList(), call.getCheck().getThresholdsMap());
    List<Field> fields =
        List.of(
            Fields.required("segment", Fields.UTF8),
            Fields.required("check", Fields.UTF8),
            Fields.optional("column", Fields.UTF8),
            Fields.required("start", timeline.kind().type()),
            Fields.required("end", timeline.kind().type()),
            Fields.required("detail", Fields.UTF8));
    return new SignalAnswer(
        fields,
        timeline.name(),
        (segments, batches) -> {
          BatchBuilder batch = new BatchBuilder(new Schema(fields));
          judge(
              snapshot,
              segments,
              run,
              (segment, findings) -> {
                for (Finding each : findings) {
                  String check = each.check().toString();
                  batch.addRow(
                      segment.id(), check, each.column(), each.start(), each.end(), each.detail());
                }
                if (batch.rows() >= BATCH_ROWS) {
                  batches.accept(batch.build());
                  batch.clear();
                }
              });
          batches.accept(batch.build());
        });
  }

  @Override
  public boolean answers(Operand.Call call) {
    return call.function().equals("findings");
  }

  /** The arguments are texts: a check's name, {@code check=threshold} or {@code index=timeline}. */
  @Override
  public Column evaluate(Snapshot snapshot, Operand.Call call) {
    List<String> names = new ArrayList<>();
    Map<String, Double> thresholds = new HashMap<>();
    String timeline = "";
    for (Operand argument : call.arguments()) {
      if (!(argument instanceof Operand.Constant(String text))) {
        throw ReelhouseException.invalid(
            "findings takes texts such as 'nan', 'gap=3' or 'index=frame', not " + argument);
      }
      String[] parts = text.split("=", 2);
      if (parts.length == 1) {
        names.add(text);
      } else if (parts[0].equals("index")) {
        timeline = parts[1];
      } else {
        thresholds.put(parts[0], Objects.requireNonNullElse(Doubles.tryParse(parts[1]), -1.0));
      }
    }
    ColumnBuilder counts = new ColumnBuilder(Fields.required("findings", Fields.INT64));
    judge(
        snapshot,
        snapshot.segments().values(),
        run(timeline(snapshot, timeline), names, thresholds),
        (_, findings) -> counts.addLong(findings.size()));
    return counts.build();
  }

  private static Run run(Timeline timeline, List<String> names, Map<String, Double> given) {
    Set<Check> checks =
        names.isEmpty()
            ? EnumSet.allOf(Check.class)
            : EnumSet.copyOf(names.stream().map(Check::named).toList());
    Map<Check, Double> thresholds = new EnumMap<>(Check.class);
    given.forEach(
        (name, value) -> thresholds.put(Check.named(name), Check.named(name).validate(value)));
    return new Run(timeline.name(), checks, thresholds);
  }

  private void judge(
      Snapshot snapshot,
      Collection<Segment> segments,
      Run run,
      BiConsumer<Segment, List<Finding>> findings) {
    DatasetNorms norms = new DatasetNorms(run.thresholds);
    profiles.map(
        snapshot,
        snapshot.segments().values(),
        run.timeline,
        profile -> profile,
        (_, profile) -> norms.add(profile));
    profiles.map(
        snapshot,
        segments,
        run.timeline,
        profile ->
            SegmentJudge.judge(profile, norms).stream()
                .filter(finding -> run.checks.contains(finding.check()))
                .toList(),
        findings);
  }

  /** By default the one that covers the most. A clock shows gaps that a frame counter hides. */
  private Timeline timeline(Snapshot snapshot, String name) {
    if (!name.isEmpty()) {
      return SignalAnswer.timeline(snapshot, name);
    }
    Multiset<Timeline> segments = HashMultiset.create();
    Multimap<Timeline, String> entities = HashMultimap.create();
    for (Segment segment : snapshot.segments().values()) {
      segment.layers().stream()
          .flatMap(layer -> layer.schema().timelines().stream())
          .distinct()
          .forEach(segments::add);
      if (entities.isEmpty() && !segments.isEmpty()) {
        segment.layers().forEach(layer -> addEntities(layer, entities));
      }
    }
    return snapshot.columns().timelines().stream()
        .min(
            Comparator.<Timeline, Boolean>comparing(
                    timeline -> 2 * segments.count(timeline) <= snapshot.segments().size())
                .thenComparing(timeline -> Timelines.isAutomatic(timeline.name()))
                .thenComparingInt(timeline -> -segments.count(timeline))
                .thenComparingInt(timeline -> -entities.get(timeline).size())
                .thenComparing(timeline -> timeline.kind() == Timeline.Kind.SEQUENCE)
                .thenComparing(Timeline::name, Timelines.PREFERENCE))
        .orElseThrow(() -> ReelhouseException.invalid("The dataset has no timeline"));
  }

  private void addEntities(Layer layer, Multimap<Timeline, String> entities) {
    ChunkIndex index = packs.index(layer.span());
    List<Timeline> timelines = index.timelines();
    for (int chunk = 0; chunk < index.chunkCount(); chunk++) {
      for (int timeline = 0; timeline < timelines.size(); timeline++) {
        if (index.hasTimes(chunk, timeline)) {
          entities.put(timelines.get(timeline), index.entityPath(index.entity(chunk)));
        }
      }
    }
  }
}
