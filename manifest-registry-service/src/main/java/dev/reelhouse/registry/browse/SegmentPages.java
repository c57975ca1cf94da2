package dev.reelhouse.registry.browse;

import com.google.common.collect.Lists;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.proto.browse.ListSegmentsRequest;
import dev.reelhouse.proto.browse.SegmentPage;
import dev.reelhouse.proto.browse.SegmentRow;
import dev.reelhouse.proto.common.ScanParameters;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LiveParts;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.scans.LayerTable;
import dev.reelhouse.registry.scans.LayerTables;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.JsonCells;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.service.Replies;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.ObjIntConsumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.stereotype.Component;

/** Picks and orders segments by the few columns that takes, then builds only the rows asked for. */
@Component
final class SegmentPages {
  private static final String ID = "rerun_segment_id";
  private static final int PAGE_ROWS = 500;
  private static final int DEFAULT_COLUMNS = 100;

  private final LayerTables tables;

  SegmentPages(LayerTables tables) {
    this.tables = tables;
  }

  static boolean isIncomplete(Layer layer) {
    return layer.isTruncated() || layer.file().unfinished();
  }

  static boolean isLive(Layer layer) {
    return layer.name().equals(LiveParts.NAME) && layer.objectId() != 0;
  }

  void list(Snapshot snapshot, ListSegmentsRequest request, Replies<SegmentPage> replies) {
    LayerTable table = tables.segments(snapshot, Filter.parse(request.getFilter()));
    List<Segment> matches = select(snapshot, table, request);
    List<Segment> wanted =
        matches.stream()
            .skip(Integer.toUnsignedLong(request.getOffset()))
            .limit(request.hasLimit() ? Integer.toUnsignedLong(request.getLimit()) : matches.size())
            .toList();
    List<String> columns =
        request.getColumnsCount() > 0
            ? request.getColumnsList()
            : columns(table).limit(DEFAULT_COLUMNS).toList();
    for (List<Segment> part :
        wanted.isEmpty() ? List.of(wanted) : Lists.partition(wanted, PAGE_ROWS)) {
      SegmentPage.Builder page =
          SegmentPage.newBuilder().setTotal(matches.size()).addAllColumns(columns);
      Iterator<Segment> segments = part.iterator();
      scan(
          table,
          part,
          ScanParameters.newBuilder().addAllColumns(columns.isEmpty() ? List.of(ID) : columns),
          (batch, row) -> {
            SegmentRow.Builder out = describe(segments.next());
            for (Column column : batch.columns().subList(0, columns.size())) {
              out.addCells(JsonCells.of(column, row));
            }
            page.addSegments(out);
          });
      replies.send(page.build());
    }
  }

  private static List<Segment> select(
      Snapshot snapshot, LayerTable table, ListSegmentsRequest request) {
    Stream<Segment> named =
        request.getSegmentIdsCount() == 0
            ? snapshot.segments().values().stream()
            : request.getSegmentIdsList().stream().sorted().distinct().map(snapshot::segment);
    Predicate<Segment> incomplete =
        segment -> segment.layers().stream().anyMatch(SegmentPages::isIncomplete);
    List<Segment> candidates =
        named.filter(request.getIncompleteOnly() ? incomplete : _ -> true).toList();
    boolean ordered = !request.getOrderBy().isEmpty() || request.getDescending();
    if (request.getFilter().isBlank() && !ordered) {
      return candidates;
    }
    var parameters = ScanParameters.newBuilder().addColumns(ID).setFilter(request.getFilter());
    if (ordered) {
      parameters
          .addOrderByBuilder()
          .setColumnName(request.getOrderBy().isEmpty() ? ID : request.getOrderBy())
          .setDescending(request.getDescending())
          .setNullsLast(true);
    }
    List<Segment> matches = new ArrayList<>();
    scan(
        table,
        candidates,
        parameters,
        (batch, row) -> matches.add(snapshot.segment(batch.columns().getFirst().getString(row))));
    return matches;
  }

  private static void scan(
      LayerTable table,
      List<Segment> segments,
      ScanParameters.Builder parameters,
      ObjIntConsumer<Batch> visitor) {
    table.scan(
        segments.stream().map(Segment::layers).iterator(),
        parameters.build(),
        part -> {
          Batch batch = Dataframes.decode(part);
          for (int row = 0; row < batch.rows(); row++) {
            visitor.accept(batch, row);
          }
        });
  }

  /** The columns that people want to see: properties, then each timeline's start and end. */
  List<String> columns(Snapshot snapshot) {
    return columns(tables.segments(snapshot, Filter.parse(""))).toList();
  }

  private static Stream<String> columns(LayerTable table) {
    List<String> properties = new ArrayList<>();
    List<String> bounds = new ArrayList<>();
    for (Field field : table.fields()) {
      String marker = field.getMetadata().get(Sorbet.INDEX_MARKER);
      if (marker != null) {
        bounds.add(marker.equals("start") ? bounds.size() - 1 : bounds.size(), field.getName());
      } else if (field.getName().startsWith("property:")) {
        properties.add(field.getName());
      }
    }
    return Stream.concat(properties.stream(), bounds.stream()).distinct();
  }

  private static SegmentRow.Builder describe(Segment segment) {
    SegmentRow.Builder row = SegmentRow.newBuilder().setId(segment.id());
    for (Layer layer : segment.layers()) {
      String whenWhole = isLive(layer) ? "live" : "complete";
      String unlessTruncated = layer.file().unfinished() ? "unfinished" : whenWhole;
      row.addLayersBuilder()
          .setName(layer.name())
          .setUrl((layer.source().isConverted() ? layer.source() : layer.file()).url())
          .setChunks(layer.chunks())
          .setSizeBytes(layer.chunkBytes())
          .setState(layer.isTruncated() ? "truncated" : unlessTruncated);
    }
    return row;
  }
}
