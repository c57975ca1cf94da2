package dev.reelhouse.registry.planning;

import com.google.common.collect.Lists;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.ContentSelection;
import dev.reelhouse.proto.cloud.EntitySelection;
import dev.reelhouse.proto.cloud.FillMode;
import dev.reelhouse.proto.cloud.FindChunksRequest;
import dev.reelhouse.proto.cloud.RangeSelection;
import dev.reelhouse.proto.cloud.SegmentSamples;
import dev.reelhouse.proto.cloud.SegmentSamplesSelection;
import dev.reelhouse.proto.cloud.SegmentSelection;
import dev.reelhouse.proto.common.SegmentId;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.SegmentView;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.rrd.index.Contents;
import dev.reelhouse.rrd.index.Window;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.EntityPaths;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** Reads a {@code FindChunks} request. Every entity and timeline is indexed, so scope is moot. */
final class FindChunksRequests {
  private FindChunksRequests() {}

  static ChunkQuery toQuery(FindChunksRequest request, SegmentView snapshot) {
    Contents contents = toContents(request.getContents());
    return switch (request.getModeCase()) {
      case STATIC ->
          same(snapshot, request.getStatic().getSegments(), contents, List.of(new Window.Static()));
      case RANGE ->
          same(snapshot, request.getRange().getSegments(), contents, windows(request.getRange()));
      case SAMPLES -> samples(snapshot, request.getSamples(), contents);
      case MODE_NOT_SET -> throw ReelhouseException.invalid("`mode` is missing");
    };
  }

  /** The segments that the request is confined to, or none if it is not. */
  static List<SegmentId> namedSegments(FindChunksRequest request) {
    return switch (request.getModeCase()) {
      case STATIC -> request.getStatic().getSegments().getExplicit().getIdsList();
      case RANGE -> request.getRange().getSegments().getExplicit().getIdsList();
      case SAMPLES, MODE_NOT_SET ->
          Lists.transform(request.getSamples().getSegmentsList(), SegmentSamples::getSegmentId);
    };
  }

  /** The timeline that the request is about, or "" for static data. */
  static String timeline(FindChunksRequest request) {
    return request.hasRange()
        ? request.getRange().getTimeline()
        : request.getSamples().getTimeline();
  }

  private static ChunkQuery same(
      SegmentView snapshot, SegmentSelection selection, Contents contents, List<Window> windows) {
    Collection<Segment> segments =
        switch (selection.getSelectionCase()) {
          case ALL -> snapshot.segments().values();
          case EXPLICIT -> snapshot.segments(Names.of(selection.getExplicit().getIdsList()));
          case SELECTION_NOT_SET -> throw ReelhouseException.invalid("`segments` is missing");
        };
    List<ChunkQuery.Part> parts =
        windows.stream().map(window -> new ChunkQuery.Part(contents, window)).toList();
    return new ChunkQuery(Snapshot.layersOf(segments), _ -> parts, null);
  }

  private static List<Window> windows(RangeSelection range) {
    String timeline = checkTimeline(range.getTimeline(), "range");
    boolean fill = fillsLatestAt(range.getFillMode(), "range");
    long start = range.hasStartInclusive() ? range.getStartInclusive() : Long.MIN_VALUE;
    long end = range.hasEndInclusive() ? range.getEndInclusive() : Long.MAX_VALUE;
    if (end < start) {
      throw ReelhouseException.invalid(
          "`range.end_inclusive` must not be before `range.start_inclusive`");
    }
    if (fill && !range.hasStartInclusive()) {
      throw ReelhouseException.invalid("`range.fill_mode` LATEST_AT needs `range.start_inclusive`");
    }
    if (!range.hasStartInclusive() && !range.hasEndInclusive()) {
      return List.of(new Window.Everything());
    }
    Window within = new Window.Range(timeline, start, end);
    return fill
        ? List.of(within, new Window.LatestAt(timeline, new long[] {start}))
        : List.of(within);
  }

  private static ChunkQuery samples(
      SegmentView snapshot, SegmentSamplesSelection samples, Contents contents) {
    String timeline = checkTimeline(samples.getTimeline(), "samples");
    boolean fill = fillsLatestAt(samples.getFillMode(), "samples");
    Map<String, List<ChunkQuery.Part>> parts = new HashMap<>();
    for (SegmentSamples segment : samples.getSegmentsList()) {
      long[] times = ChunkQuery.ascending(segment.getValuesList());
      Window window = fill ? new Window.LatestAt(timeline, times) : new Window.At(timeline, times);
      if (!segment.getSegmentId().hasId()) {
        throw ReelhouseException.invalid("`samples.segments.segment_id` is missing");
      }
      if (times.length > 0) {
        parts
            .computeIfAbsent(segment.getSegmentId().getId(), _ -> new ArrayList<>())
            .add(new ChunkQuery.Part(contents, window));
      }
    }
    return new ChunkQuery(
        Snapshot.layersOf(snapshot.segments(parts.keySet())),
        id -> parts.getOrDefault(id, List.of()),
        null);
  }

  private static Contents toContents(ContentSelection selection) {
    if (selection.hasAll()) {
      return Contents.ALL;
    }
    if (!selection.hasExplicit()) {
      throw ReelhouseException.invalid("`contents` is missing");
    }
    Map<String, Predicate<Descriptor>> entities = new HashMap<>();
    Set<String> seen = new HashSet<>();
    for (EntitySelection entity : selection.getExplicit().getEntitiesList()) {
      String path = EntityPaths.canonical(entity.getEntityPath().getPath());
      Set<String> ids = Set.copyOf(entity.getExplicit().getIdsList());
      if (!entity.hasEntityPath()
          || !(entity.hasAll() || entity.hasExplicit())
          || ids.contains("")) {
        throw ReelhouseException.invalid(
            "An entity of `contents` lacks its path or its components");
      }
      if (!seen.add(path)) {
        throw ReelhouseException.invalid("`contents` lists the entity " + path + " twice");
      }
      if (entity.hasAll()) {
        entities.put(path, Contents.ALL_COMPONENTS);
      } else if (!ids.isEmpty()) {
        entities.put(path, descriptor -> ids.contains(descriptor.component()));
      }
    }
    return Contents.of(entities);
  }

  private static String checkTimeline(String timeline, String mode) {
    if (timeline.isEmpty()) {
      throw ReelhouseException.invalid("`" + mode + ".timeline` is missing");
    }
    return timeline;
  }

  private static boolean fillsLatestAt(FillMode fill, String mode) {
    return switch (fill) {
      case FILL_MODE_UNSPECIFIED, FILL_MODE_NONE -> false;
      case FILL_MODE_LATEST_AT -> true;
      case FILL_MODE_EARLIEST_AT, UNRECOGNIZED ->
          throw new ReelhouseException(
              ErrorCode.UNSUPPORTED, "`" + mode + ".fill_mode` must be NONE or LATEST_AT");
    };
  }
}
