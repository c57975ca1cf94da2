package dev.reelhouse.rrd.rows;

import dev.reelhouse.rrd.index.Spans;
import dev.reelhouse.rrd.schema.Descriptor;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Finds the series of a segment in the indexes of its layers. */
final class SegmentSeries {
  static final String CLEAR = Descriptor.CLEAR.component();

  private final List<StoredLayer> layers;
  private final String timeline;
  private final WorkingSet memory;
  private final Series none;
  private final Map<String, Map<String, Series>> byEntity = new HashMap<>();
  private @Nullable LongSummaryStatistics extent;

  /** Without a timeline, the series have only static cells. */
  SegmentSeries(List<StoredLayer> layers, @Nullable String timeline, WorkingSet memory) {
    this.layers = layers;
    this.timeline = timeline == null ? "" : timeline;
    this.memory = memory;
    none = new Series(memory, this.timeline, "");
  }

  String timeline() {
    return timeline;
  }

  /** The first and last time of any cell. The first is the greater if there is none. */
  LongSummaryStatistics extent() {
    if (extent == null) {
      extent = new LongSummaryStatistics();
      for (StoredLayer layer : layers) {
        int number = layer.index().findTimeline(timeline);
        for (int entity = 0; entity < layer.index().entityCount(); entity++) {
          for (Spans spans : Spans.of(layer.index(), layer.index().entityPath(entity))) {
            if (!spans.isStatic() && spans.timeline() == number) {
              extent.accept(spans.start());
              extent.accept(spans.end());
            }
          }
        }
      }
    }
    return extent;
  }

  Series of(String entityPath, String component) {
    return byEntity.computeIfAbsent(entityPath, this::find).getOrDefault(component, none);
  }

  /** Whether the segment has the column, on whichever timeline. */
  boolean has(ComponentColumn column) {
    return byEntity
        .computeIfAbsent(column.entityPath(), this::find)
        .containsKey(column.component());
  }

  Collection<Series> of(String entityPath) {
    return find(entityPath).values();
  }

  private Map<String, Series> find(String entityPath) {
    Map<String, Series> found = new HashMap<>();
    for (StoredLayer layer : layers) {
      int number = layer.index().findTimeline(timeline);
      for (Spans spans : Spans.of(layer.index(), entityPath)) {
        Series series =
            found.computeIfAbsent(spans.component(), name -> new Series(memory, timeline, name));
        if (spans.isStatic() || spans.timeline() == number) {
          series.add(layer, spans);
        }
      }
    }
    return found;
  }
}
