package dev.reelhouse.registry.search;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.collections.IndexSnapshot;
import dev.reelhouse.collections.Row;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.registry.collections.CollectionVersions;
import dev.reelhouse.registry.collections.DatasetIndexes;
import dev.reelhouse.registry.collections.OpenVersions;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.scans.LayerTable;
import dev.reelhouse.registry.scans.LayerTables;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/** Opens indexes for reading, each together with the revision of its dataset that it holds. */
@Component
final class IndexReaders {
  private static final int FILTERS_PER_REVISION = 16;

  /** A map entry, and a place in a few selections. */
  private static final int BYTES_PER_LAYER = 128;

  /** Look-ups on one revision. They must not refer to its snapshot, which is their weak key. */
  private record Derived(Map<Long, Layer> layers, Cache<Filter, Filter> selections) {}

  private final SearchIndexes indexes;
  private final CollectionVersions versions;
  private final OpenVersions open;
  private final Snapshots snapshots;
  private final LayerTables tables;
  private final IndexProblems indexProblems;
  private final Cache<Object, Derived> derived;

  IndexReaders(
      SearchIndexes indexes,
      CollectionVersions versions,
      OpenVersions open,
      Snapshots snapshots,
      LayerTables tables,
      IndexProblems indexProblems,
      MemoryBudget budget) {
    this.indexProblems = indexProblems;
    this.derived =
        budget.cache(
            "search layers",
            Long.MAX_VALUE,
            (_, known) -> (known.layers.size() + 10L) * BYTES_PER_LAYER,
            Caffeine::weakKeys);
    this.indexes = indexes;
    this.versions = versions;
    this.open = open;
    this.snapshots = snapshots;
    this.tables = tables;
  }

  /** Waits, if it must, until the index holds every commit that came before this call. */
  Reader read(StoredCollection index, IndexSpec spec) {
    DatasetRef dataset = SearchIndexes.datasetOf(index);
    var head = snapshots.current(dataset);
    return versions.retrying(
        index,
        row -> {
          StoredCollection current =
              row.logPosition() < head.revision() ? indexes.follow(row) : row;
          var revision =
              current.logPosition() == head.revision()
                  ? head
                  : snapshots.at(dataset, current.logPosition());
          Map<Long, String> problems = indexProblems.of(current);
          return new Reader(revision, open.snapshot(current, spec.settings()), problems);
        });
  }

  /** The index in the shape of a collection. */
  DatasetIndexes.View view(StoredCollection index) {
    Reader reader = read(index, IndexSpec.of(index));
    Map<String, Map<String, Object>> bySegment = new HashMap<>();
    String warning = reader.warning(Filter.all());
    return new DatasetIndexes.View(
        reader.rows, reader::translate, row -> reader.describe(row, bySegment, warning), warning);
  }

  final class Reader implements AutoCloseable {
    final IndexSnapshot rows;
    private final Snapshot dataset;
    private final Map<Long, String> problems;
    private final Derived known;

    private Reader(Snapshot dataset, IndexSnapshot rows, Map<Long, String> problems) {
      this.dataset = dataset;
      this.rows = rows;
      this.problems = problems;
      this.known =
          derived.get(
              dataset,
              _ ->
                  new Derived(
                      layersOf(dataset.segments().values())
                          .collect(Collectors.toMap(Layer::id, layer -> layer)),
                      Caffeine.newBuilder().maximumSize(FILTERS_PER_REVISION).build()));
    }

    Layer layerOf(Row row) {
      return requireNonNull(known.layers.get(row.group()));
    }

    /** Empty unless the index left out values of the layers that {@link #inSegments} chose. */
    String warning(Filter segments) {
      Stream<?> searched = problems.keySet().stream();
      if (!problems.isEmpty() && segments instanceof Filter.In(_, var layerIds)) {
        searched = layerIds.stream().filter(problems::containsKey);
      }
      List<Layer> layers =
          searched
              .map(id -> requireNonNull(known.layers.get(id)))
              .sorted(Comparator.comparing(Layer::segmentId))
              .toList();
      if (layers.isEmpty()) {
        return "";
      }
      Layer first = layers.getFirst();
      return IndexProblems.warning(
          layers.size(),
          "Segment '%s', layer '%s': %s"
              .formatted(first.segmentId(), first.name(), problems.get(first.id())));
    }

    /** The rows of the segments that pass a filter on the segment table. */
    Filter inSegments(Filter filter) {
      if (filter.equals(Filter.all())) {
        return filter;
      }
      return known.selections.get(
          filter,
          _ -> Row.inGroups(layersOf(tables.select(dataset, filter)).map(Layer::id).toList()));
    }

    /** Turns each test of what {@link #describe} adds into a test of the row's layer. */
    private Filter translate(Filter filter) {
      return switch (filter) {
        case Filter.And(var parts) -> new Filter.And(parts.stream().map(this::translate).toList());
        case Filter.Or(var parts) -> new Filter.Or(parts.stream().map(this::translate).toList());
        case Filter.NotTrue(var part) -> new Filter.NotTrue(translate(part));
        case Filter.In(var column, var names) when column.equals(HitTable.LAYER) ->
            Row.inGroups(
                known.layers.values().stream()
                    .filter(layer -> names.contains(layer.name()))
                    .map(Layer::id)
                    .toList());
        case Filter.Leaf leaf when isOfSegment(leaf.column()) -> inSegments(leaf);
        default -> filter;
      };
    }

    private boolean isOfSegment(String key) {
      return key.equals(HitTable.SEGMENT)
          || dataset.properties().fields().stream().anyMatch(field -> field.getName().equals(key));
    }

    private Row describe(Row row, Map<String, Map<String, Object>> bySegment, String warning) {
      Layer layer = layerOf(row);
      Map<String, Object> metadata =
          new LinkedHashMap<>(bySegment.computeIfAbsent(layer.segmentId(), this::properties));
      metadata.put(HitTable.LAYER, layer.name());
      metadata.putAll(row.metadata());
      if (!warning.isEmpty()) {
        metadata.put(DatasetIndexes.WARNING_KEY, warning);
      }
      return new Row(row.id(), row.order(), row.group(), row.vector(), row.document(), metadata);
    }

    /** A segment's id, and those of its properties that are scalars or lists of scalars. */
    private Map<String, Object> properties(String segmentId) {
      LayerTable table = tables.segments(dataset);
      Map<String, Object> values = new LinkedHashMap<>();
      table.read(
          List.of(dataset.segment(segmentId).layers()).iterator(),
          table.fields().stream().filter(field -> isOfSegment(field.getName())).toList(),
          batch -> {
            for (Column column : batch.rows() == 0 ? List.<Column>of() : batch.columns()) {
              Object cell = column.value(0);
              Object value =
                  cell instanceof List<?> items && items.size() == 1 ? items.getFirst() : cell;
              if (value != null
                  && (value instanceof List<?> items
                      ? items.stream().allMatch(IndexReaders::isScalar)
                      : isScalar(value))) {
                values.put(column.field().getName(), value);
              }
            }
            return true;
          });
      return values;
    }

    @Override
    public void close() {
      rows.close();
    }
  }

  private static Stream<Layer> layersOf(Collection<Segment> segments) {
    return segments.stream().flatMap(segment -> segment.layers().stream());
  }

  private static boolean isScalar(@Nullable Object value) {
    return value instanceof String || value instanceof Number || value instanceof Boolean;
  }
}
