package dev.reelhouse.gateway.console;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Ascii;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.gateway.spans.SpanTables;
import dev.reelhouse.proto.browse.FoundSpans;
import dev.reelhouse.proto.browse.LabelSpanRequest;
import dev.reelhouse.proto.browse.LabelSpanResponse;
import dev.reelhouse.proto.browse.ListSpanLabelsRequest;
import dev.reelhouse.proto.browse.TimelineRange;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.cloud.ScanTableRequest;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.registry.BrowseCall;
import dev.reelhouse.proto.registry.RegistryBrowseServiceGrpc;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.SpanTable;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Protos;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Reads and adds to the default span table of the dataset that the current call names. */
@Component
final class SpanLabels {
  private static final int MAX_SPANS = 1000;
  private static final int MAX_LABEL_CHARS = 1000;

  private final Entries entries;
  private final SpanTables tables;
  private final CatalogServiceGrpc.CatalogServiceBlockingStub catalog;
  private final RegistryBrowseServiceGrpc.RegistryBrowseServiceBlockingStub registry;

  SpanLabels(Entries entries, SpanTables tables, InternalChannels channels) {
    this.tables = tables;
    this.entries = entries;
    catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
    registry = RegistryBrowseServiceGrpc.newBlockingStub(channels.registry());
  }

  FoundSpans list(ListSpanLabelsRequest request) {
    FoundSpans.Builder reply = FoundSpans.newBuilder();
    EntryId table = tables.find(tableName()).orElse(null);
    Timeline timeline = table == null ? null : timelineOf(tables.schema(table)).orElse(null);
    if (table == null || timeline == null) {
      return reply.build();
    }
    reply.getTimelineBuilder().setName(timeline.name()).setKind(timeline.kind().label());
    catalog
        .scanTable(ScanTableRequest.newBuilder().setTableId(table).build())
        .forEachRemaining(
            part ->
                collect(
                    Dataframes.decode(part.getDataframePart()),
                    request.getSegmentId(),
                    timeline,
                    reply));
    return reply.build();
  }

  LabelSpanResponse add(LabelSpanRequest span) {
    String name = tableName();
    String label = span.getLabel().strip();
    if (label.isEmpty() || label.length() > MAX_LABEL_CHARS) {
      throw ReelhouseException.invalid("A label has 1 to " + MAX_LABEL_CHARS + " characters");
    }
    if (span.getStart() > span.getEnd()) {
      throw ReelhouseException.invalid("The span ends before it starts");
    }
    var labeled =
        new SpanTables.LabeledSpan(span.getSegmentId(), span.getStart(), span.getEnd(), label);
    tables.add(new SpanTable(name, timelineOf(span)), List.of(labeled).iterator());
    return LabelSpanResponse.newBuilder().setTable(name).build();
  }

  private static void collect(
      Batch batch, String segment, Timeline timeline, FoundSpans.Builder reply) {
    Column segments = requireNonNull(batch.find(SpanTable.SEGMENT));
    Column starts = requireNonNull(batch.find(timeline.name() + SpanTable.START_SUFFIX));
    Column ends = requireNonNull(batch.find(timeline.name() + SpanTable.END_SUFFIX));
    Column labels = batch.find(SpanTable.LABEL);
    for (int row = 0; row < batch.rows(); row++) {
      if (!segment.equals(segments.value(row)) || starts.isNull(row) || ends.isNull(row)) {
        continue;
      }
      if (reply.getSpansCount() == MAX_SPANS) {
        reply.setMore(true);
        return;
      }
      Object label = labels == null ? null : labels.value(row);
      reply
          .addSpansBuilder()
          .setSegmentId(segment)
          .setStart(starts.getLong(row))
          .setEnd(ends.getLong(row))
          .setDetail(label == null ? "" : Ascii.truncate(label.toString(), MAX_LABEL_CHARS, "…"));
    }
  }

  /** The registry refuses a segment or a timeline that is not there. */
  private Timeline timelineOf(LabelSpanRequest span) {
    BrowseCall.Builder call = BrowseCall.newBuilder();
    call.getOutlineBuilder().setSegmentId(span.getSegmentId()).setTimeline(span.getTimeline());
    TimelineRange range =
        entries
            .withDataset(entry -> registry.outlineSegment(call.setEntry(entry).build()))
            .getTimeline();
    return new Timeline(
        range.getName(), Timeline.Kind.valueOf(range.getKind().toUpperCase(Locale.ROOT)));
  }

  private static Optional<Timeline> timelineOf(Schema table) {
    List<String> names = table.getFields().stream().map(Field::getName).toList();
    for (Field start : table.getFields()) {
      String name = start.getName().replaceFirst(SpanTable.START_SUFFIX + "$", "");
      if (!name.equals(start.getName())
          && names.contains(name + SpanTable.END_SUFFIX)
          && names.contains(SpanTable.SEGMENT)) {
        return Optional.of(Timeline.of(name, start));
      }
    }
    return Optional.empty();
  }

  private String tableName() {
    var dataset = entries.resolveDataset(EntryRef.newBuilder().setId(entries.id()).build());
    return SpanTable.defaultName(Protos.tuid(dataset.getDetails().getId().getId()));
  }
}
