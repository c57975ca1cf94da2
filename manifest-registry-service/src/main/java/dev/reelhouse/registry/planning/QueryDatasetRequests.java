package dev.reelhouse.registry.planning;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.cloud.Query;
import dev.reelhouse.proto.cloud.QueryLatestAt;
import dev.reelhouse.proto.cloud.QueryRange;
import dev.reelhouse.proto.common.IndexColumnSelector;
import dev.reelhouse.proto.common.TimeRange;
import dev.reelhouse.proto.registry.QueryDatasetCall;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.datasets.SegmentView;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Contents;
import dev.reelhouse.rrd.index.Window;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.service.Protos;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads a {@code QueryDataset} request. */
public final class QueryDatasetRequests {
  private QueryDatasetRequests() {}

  public static ChunkQuery toQuery(QueryDatasetCall call, SegmentView snapshot) {
    List<String> ids = Names.of(call.getPartitionIdsList());
    List<Layer> layers =
        Snapshot.layersOf(ids.isEmpty() ? snapshot.segments().values() : snapshot.segments(ids));
    Query query = call.getQuery();
    QueryLatestAt latest = query.getLatestAt();
    if (latest.getPerSegmentValuesCount() > 0) {
      Map<String, List<ChunkQuery.Part>> parts = perSegment(call, ids);
      return new ChunkQuery(layers, id -> parts.getOrDefault(id, List.of()), keep(call));
    }
    List<ChunkQuery.Part> parts = new ArrayList<>();
    if (query.hasLatestAt()) {
      Window window =
          latest.hasIndex() && latest.hasAt()
              ? new Window.LatestAt(name(latest.getIndex()), new long[] {latest.getAt()})
              : new Window.Static();
      parts.add(new ChunkQuery.Part(contents(call, latest.getFuzzyDescriptorsList()), window));
    }
    if (query.hasRange()) {
      QueryRange range = query.getRange();
      if (!range.hasIndex() || !range.hasIndexRange()) {
        throw ReelhouseException.invalid("query.range needs both index and index_range");
      }
      TimeRange times = range.getIndexRange();
      Window window = new Window.Range(name(range.getIndex()), times.getStart(), times.getEnd());
      parts.add(new ChunkQuery.Part(contents(call, range.getFuzzyDescriptorsList()), window));
    }
    if (parts.isEmpty()) {
      parts.add(new ChunkQuery.Part(contents(call, List.of()), new Window.Everything()));
    }
    return new ChunkQuery(layers, _ -> parts, keep(call));
  }

  private static Map<String, List<ChunkQuery.Part>> perSegment(
      QueryDatasetCall call, List<String> ids) {
    QueryLatestAt latest = call.getQuery().getLatestAt();
    // The least time stands for "static", which is how clients leave `at` unset.
    if (!latest.hasIndex()
        || (latest.hasAt() && latest.getAt() != Long.MIN_VALUE)
        || call.getQuery().hasRange()) {
      throw ReelhouseException.invalid("per_segment_values needs index, and excludes at and range");
    }
    if (latest.getPerSegmentValuesCount() != ids.size() || Set.copyOf(ids).size() != ids.size()) {
      throw ReelhouseException.invalid(
          "per_segment_values needs one list for each of segment_ids, which must not have a duplicate");
    }
    Contents contents = contents(call, latest.getFuzzyDescriptorsList());
    Map<String, List<ChunkQuery.Part>> parts = new HashMap<>();
    for (int i = 0; i < ids.size(); i++) {
      long[] times = ChunkQuery.ascending(latest.getPerSegmentValues(i).getValuesList());
      if (times.length > 0) {
        Window window = new Window.LatestAt(name(latest.getIndex()), times);
        parts.put(ids.get(i), List.of(new ChunkQuery.Part(contents, window)));
      }
    }
    return parts;
  }

  static String name(IndexColumnSelector index) {
    return index.getTimeline().getName();
  }

  private static Contents contents(QueryDatasetCall call, List<String> ofThisPart) {
    List<String> ofAll = call.getFuzzyDescriptorsList();
    Map<Descriptor, Boolean> known = new HashMap<>();
    Predicate<Descriptor> components =
        ofAll.isEmpty() && ofThisPart.isEmpty()
            ? Contents.ALL_COMPONENTS
            : descriptor ->
                known.computeIfAbsent(descriptor, d -> matches(d, ofAll) && matches(d, ofThisPart));
    if (call.getEntityPathsCount() == 0 && !call.getOnlyListedEntities()) {
      return Contents.everyEntity(components);
    }
    Map<String, Predicate<Descriptor>> entities = new HashMap<>();
    call.getEntityPathsList()
        .forEach(path -> entities.put(EntityPaths.canonical(path.getPath()), components));
    return Contents.of(entities);
  }

  private static boolean matches(Descriptor descriptor, List<String> fragments) {
    return fragments.isEmpty()
        || fragments.stream()
            .anyMatch(
                part -> descriptor.shortName().contains(part) || descriptor.type().contains(part));
  }

  private static @Nullable BiPredicate<ChunkIndex, Integer> keep(QueryDatasetCall call) {
    if (call.getChunkIdsCount() == 0
        && !call.getExcludeStaticData()
        && !call.getExcludeTemporalData()) {
      return null;
    }
    Set<Tuid> ids = call.getChunkIdsList().stream().map(Protos::tuid).collect(Collectors.toSet());
    return (index, chunk) ->
        !(index.isStatic(chunk) ? call.getExcludeStaticData() : call.getExcludeTemporalData())
            && (ids.isEmpty() || ids.contains(index.chunkId(chunk)));
  }
}
