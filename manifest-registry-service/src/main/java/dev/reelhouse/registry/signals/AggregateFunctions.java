package dev.reelhouse.registry.signals;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.scans.SegmentFunction;
import dev.reelhouse.signals.SegmentAggregate;
import org.springframework.stereotype.Component;

/** Puts {@code max(...)} and its like into filters on the segment table. */
@Component
final class AggregateFunctions implements SegmentFunction {
  private final SignalScans scans;

  AggregateFunctions(SignalScans scans) {
    this.scans = scans;
  }

  @Override
  public boolean answers(Operand.Call call) {
    return SegmentAggregate.isAggregate(call);
  }

  @Override
  public Column evaluate(Snapshot snapshot, Operand.Call call) {
    SegmentAggregate aggregate = new SegmentAggregate(scans.rows(snapshot), call);
    ColumnBuilder column = new ColumnBuilder(Fields.optional(call.function(), SignalAnswer.DOUBLE));
    scans.map(
        snapshot,
        snapshot.segments().values(),
        aggregate::of,
        (_, value) -> SignalAnswer.add(column, value));
    return column.build();
  }
}
