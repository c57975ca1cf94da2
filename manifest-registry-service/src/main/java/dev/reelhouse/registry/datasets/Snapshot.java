package dev.reelhouse.registry.datasets;

import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.rrd.schema.MergedColumns;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.pcollections.TreePMap;

/**
 * A whole dataset at one revision. It is immutable, and shares all that it can with the snapshot
 * that it was derived from.
 *
 * @param properties the property columns of its segment table
 * @param layerBytes about what its layers take on the heap
 */
public record Snapshot(
    Head head,
    TreePMap<String, Segment> segments,
    MergedColumns columns,
    MergedColumns properties,
    int layerCount,
    long layerBytes)
    implements SegmentView {

  static final Snapshot EMPTY =
      new Snapshot(Head.EMPTY, TreePMap.empty(), MergedColumns.EMPTY, MergedColumns.EMPTY, 0, 0);

  public @Nullable Layer layer(String segmentId, String name) {
    Segment segment = segments.get(segmentId);
    return segment == null ? null : segment.layer(name);
  }

  public static List<Layer> layersOf(Collection<Segment> segments) {
    List<Layer> layers = new ArrayList<>(segments.size());
    segments.forEach(segment -> layers.addAll(segment.layers()));
    return layers;
  }

  /** With a layer whose name is free in its segment, and whose schemas do not conflict. */
  public Snapshot with(Layer layer) {
    return changed(List.of(), List.of(layer));
  }

  /** Without a layer that it has. */
  public Snapshot without(Layer layer) {
    return changed(List.of(layer), List.of());
  }

  /** Without some layers, and then with others. Each segment is rebuilt once. */
  Snapshot changed(List<Layer> removed, List<Layer> added) {
    Map<String, Set<String>> removedNames = new HashMap<>();
    for (Layer layer : removed) {
      removedNames.computeIfAbsent(layer.segmentId(), _ -> new HashSet<>()).add(layer.name());
    }
    Map<String, List<Layer>> touched = new HashMap<>();
    removedNames.forEach(
        (id, names) ->
            touched
                .computeIfAbsent(id, this::copyOfLayers)
                .removeIf(l -> names.contains(l.name())));
    added.forEach(
        layer -> touched.computeIfAbsent(layer.segmentId(), this::copyOfLayers).add(layer));

    TreePMap<String, Segment> next = segments;
    for (Map.Entry<String, List<Layer>> entry : touched.entrySet()) {
      String id = entry.getKey();
      List<Layer> layers = entry.getValue();
      layers.sort(Segment.ORDER);
      next =
          layers.isEmpty() ? next.minus(id) : next.plus(id, new Segment(id, List.copyOf(layers)));
    }
    return new Snapshot(
        head,
        next,
        recount(columns, Layer::schema, removed, added),
        recount(properties, layer -> layer.properties().schema(), removed, added),
        layerCount - removed.size() + added.size(),
        layerBytes - Layer.totalHeapBytes(removed) + Layer.totalHeapBytes(added));
  }

  Snapshot at(Head other) {
    return other.equals(head)
        ? this
        : new Snapshot(other, segments, columns, properties, layerCount, layerBytes);
  }

  Summary summary() {
    return new Summary(columns, layerCount);
  }

  private List<Layer> copyOfLayers(String segmentId) {
    Segment segment = segments.get(segmentId);
    return new ArrayList<>(segment == null ? List.of() : segment.layers());
  }

  private static MergedColumns recount(
      MergedColumns before,
      Function<Layer, HashedSchema> schemaOf,
      List<Layer> removed,
      List<Layer> added) {
    Map<HashedSchema, Integer> changes = new HashMap<>();
    removed.forEach(layer -> changes.merge(schemaOf.apply(layer), -1, Integer::sum));
    added.forEach(layer -> changes.merge(schemaOf.apply(layer), 1, Integer::sum));
    MergedColumns after = before;
    for (Map.Entry<HashedSchema, Integer> change : changes.entrySet()) {
      if (change.getValue() != 0) {
        after = after.plus(change.getKey(), change.getValue());
      }
    }
    return after;
  }

  /** What can be said of a revision without its layers. */
  record Summary(MergedColumns columns, int layerCount) {
    /** About what a field and its metadata take on the heap, where schemas share their strings. */
    private static final int FIELD_BYTES = 500;

    long heapBytes() {
      return 200 + FIELD_BYTES * columns.schemas().stream().mapToLong(s -> s.fields().size()).sum();
    }
  }
}
