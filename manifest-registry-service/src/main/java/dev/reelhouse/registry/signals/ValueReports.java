package dev.reelhouse.registry.signals;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.proto.signals.SignalsCall;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.rrd.rows.EntityFilter;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.signals.Distribution;
import dev.reelhouse.signals.NumericFields;
import dev.reelhouse.signals.SignalRows;
import dev.reelhouse.signals.ValueStatistics;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Answers {@code stats --values}. */
@Component
final class ValueReports {
  private record Measure(String name, ToDoubleFunction<Distribution> value) {}

  private static final List<Measure> MEASURES =
      List.of(
          new Measure("mean", one -> one.moments().mean()),
          new Measure("std", one -> one.moments().std()),
          new Measure("min", one -> one.moments().min()),
          new Measure("max", one -> one.moments().max()),
          new Measure("q01", one -> one.quantile(0.01)),
          new Measure("q10", one -> one.quantile(0.1)),
          new Measure("q50", one -> one.quantile(0.5)),
          new Measure("q90", one -> one.quantile(0.9)),
          new Measure("q99", one -> one.quantile(0.99)));

  private final SignalScans scans;
  private final SegmentGroups groups;
  private final MemoryAccount sketches;

  ValueReports(SignalScans scans, SegmentGroups groups, MemoryBudget budget) {
    this.scans = scans;
    this.groups = groups;
    sketches = budget.account("quantile sketches", budget.workBytes() / 3);
  }

  SignalAnswer prepare(Snapshot snapshot, SignalsCall call, EntityFilter entities) {
    String timeline =
        call.getTimeline().isEmpty()
            ? null
            : SignalAnswer.timeline(snapshot, call.getTimeline()).name();
    List<String> columns =
        call.getValues().getColumnsCount() > 0
            ? call.getValues().getColumnsList()
            : snapshot.columns().fields().stream()
                .filter(field -> !NumericFields.of(field).isEmpty())
                // Entities such as /__mcap_properties describe the recording.
                .filter(field -> !field.getName().startsWith("/__"))
                .filter(
                    field ->
                        entities.test(field.getMetadata().getOrDefault(Sorbet.ENTITY_PATH, "/")))
                .map(Field::getName)
                .toList();
    SignalRows rows = scans.rows(snapshot);
    String groupBy = call.getValues().getGroupBy();
    List<Field> fields = new ArrayList<>();
    fields.add(Fields.required("column", Fields.UTF8));
    fields.add(Fields.optional("field", Fields.UTF8));
    fields.add(Fields.list("count", Fields.optional("item", Fields.INT64)));
    fields.add(Fields.list("nans", Fields.optional("item", Fields.INT64)));
    MEASURES.forEach(
        measure ->
            fields.add(Fields.list(measure.name, Fields.optional("item", SignalAnswer.DOUBLE))));
    if (!groupBy.isEmpty()) {
      fields.add(Fields.optional("group", Fields.UTF8));
    }
    return new SignalAnswer(
        fields,
        call.getTimeline(),
        (segments, batches) -> {
          Map<Optional<String>, ? extends Collection<Segment>> split =
              groupBy.isEmpty()
                  ? Map.of(Optional.empty(), segments)
                  : groups.split(snapshot, segments, groupBy);
          split.forEach(
              (group, members) -> {
                BatchBuilder batch = new BatchBuilder(new Schema(fields));
                compute(snapshot, members, new ValueStatistics(rows, columns, timeline), batch);
                while (batch.column(fields.size() - 1).length() < batch.rows()) {
                  ColumnBuilder last = batch.column(fields.size() - 1);
                  group.ifPresentOrElse(last::addString, last::addNull);
                }
                batches.accept(batch.build());
              });
        });
  }

  private void compute(
      Snapshot snapshot,
      Collection<Segment> segments,
      ValueStatistics statistics,
      BatchBuilder batch) {
    try (Reservation memory = sketches.empty()) {
      scans.forEach(
          snapshot, segments, statistics::add, () -> memory.resize(statistics.heapBytes()));
      if (statistics.startSecondPass()) {
        scans.forEach(snapshot, segments, statistics::addValues, () -> {});
      }
      statistics.forEach(
          (column, field, positions) -> {
            batch.addRow(column, field.isEmpty() ? null : field);
            for (Distribution one : positions) {
              batch.column(2).items().addLong(one.moments().count());
              batch.column(3).items().addLong(one.moments().nans());
              for (int i = 0; i < MEASURES.size(); i++) {
                SignalAnswer.add(
                    batch.column(4 + i).items(), MEASURES.get(i).value.applyAsDouble(one));
              }
            }
            IntStream.range(2, 4 + MEASURES.size()).forEach(list -> batch.column(list).endList());
          });
    }
  }
}
