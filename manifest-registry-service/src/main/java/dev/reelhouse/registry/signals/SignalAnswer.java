package dev.reelhouse.registry.signals;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.Collection;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/**
 * A question that has been checked, and is ready to be answered for some segments.
 *
 * @param timeline the one that the answer is on, or empty
 */
record SignalAnswer(
    List<Field> fields, String timeline, BiConsumer<Collection<Segment>, Consumer<Batch>> rows) {
  static final ArrowType DOUBLE = new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);

  /** NaN, which stands for no value, becomes null. */
  static void add(ColumnBuilder column, double value) {
    if (Double.isNaN(value)) {
      column.addNull();
    } else {
      column.addDouble(value);
    }
  }

  static Timeline timeline(Snapshot snapshot, String name) {
    List<Timeline> all = snapshot.columns().timelines();
    return all.stream()
        .filter(timeline -> timeline.name().equals(name))
        .findFirst()
        .orElseThrow(
            () ->
                ReelhouseException.invalid(
                    "The dataset has no timeline '%s'. It has %s"
                        .formatted(name, all.stream().map(Timeline::name).toList())));
  }
}
