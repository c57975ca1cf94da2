package dev.reelhouse.gateway.console;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.proto.browse.FindSpansRequest;
import dev.reelhouse.proto.browse.FoundSpans;
import dev.reelhouse.proto.browse.ListFindingsRequest;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.signals.SignalsCall;
import dev.reelhouse.proto.signals.SignalsServiceGrpc;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.InternalChannels;
import io.grpc.Context;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Takes the first answers of {@code find} and {@code check} out of Arrow. */
@Component
final class SpanPreview {
  private final SignalsServiceGrpc.SignalsServiceBlockingStub registry;

  SpanPreview(InternalChannels channels) {
    registry = SignalsServiceGrpc.newBlockingStub(channels.registry());
  }

  FoundSpans find(DatasetHandle entry, FindSpansRequest request) {
    var call = SignalsCall.newBuilder().setEntry(entry).setTimeline(request.getTimeline());
    call.getFindBuilder().setCondition(request.getCondition()).setAtLeast(request.getAtLeast());
    return ask(call, RowLimit.of(request.getLimit()));
  }

  FoundSpans check(DatasetHandle entry, ListFindingsRequest request) {
    var call = SignalsCall.newBuilder().setEntry(entry).setTimeline(request.getTimeline());
    call.getSegmentsBuilder().addAllIds(request.getSegmentIdsList());
    return ask(
        call.setCheck(SignalsCall.Check.getDefaultInstance()), RowLimit.of(request.getLimit()));
  }

  private FoundSpans ask(SignalsCall.Builder call, int limit) {
    var head = registry.askSignals(call.addEntities("/**").setSchemaOnly(true).build());
    Schema schema = Dataframes.decode(Iterators.getOnlyElement(head)).schema();
    String timeline = requireNonNull(schema.getCustomMetadata().get("index"));
    call.setSchemaOnly(false)
        .setTimeline(timeline)
        .setRevision(Long.parseLong(requireNonNull(schema.getCustomMetadata().get("revision"))));
    FoundSpans.Builder reply = FoundSpans.newBuilder();
    reply
        .getTimelineBuilder()
        .setName(timeline)
        .setKind(Timeline.of(timeline, schema.findField("start")).kind().label());
    // Closing the context ends the search.
    try (Context.CancellableContext search = Context.current().withCancellation()) {
      search.run(
          () -> {
            var parts = registry.askSignals(call.build());
            while (!reply.getMore() && parts.hasNext()) {
              add(Dataframes.decode(parts.next()), limit, reply);
            }
          });
    }
    return reply.build();
  }

  private static void add(Batch spans, int limit, FoundSpans.Builder reply) {
    Column starts = requireNonNull(spans.find("start"));
    Column ends = requireNonNull(spans.find("end"));
    int taken = Math.min(spans.rows(), limit - reply.getSpansCount());
    for (int row = 0; row < taken; row++) {
      reply
          .addSpansBuilder()
          .setSegmentId(text(spans, "segment", row))
          .setStart(starts.getLong(row))
          .setEnd(ends.getLong(row))
          .setCheck(text(spans, "check", row))
          .setColumn(text(spans, "column", row))
          .setDetail(text(spans, "detail", row));
    }
    reply.setMore(taken < spans.rows());
  }

  private static String text(Batch spans, String name, int row) {
    Column column = spans.find(name);
    return column == null || column.isNull(row) ? "" : column.getString(row);
  }
}
