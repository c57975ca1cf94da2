package dev.reelhouse.gateway.console;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.proto.browse.FindSpansRequest;
import dev.reelhouse.proto.browse.FoundSpans;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.signals.SignalsCall;
import dev.reelhouse.proto.signals.SignalsServiceGrpc;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.InternalChannels;
import io.grpc.Context;
import org.springframework.stereotype.Component;

/** Finds the first spans in which a condition holds, and takes them out of Arrow. */
@Component
final class SpanSearch {
  private final SignalsServiceGrpc.SignalsServiceBlockingStub registry;

  SpanSearch(InternalChannels channels) {
    registry = SignalsServiceGrpc.newBlockingStub(channels.registry());
  }

  FoundSpans find(DatasetHandle entry, FindSpansRequest request) {
    int limit = RowLimit.of(request.getLimit());
    var call =
        SignalsCall.newBuilder()
            .setEntry(entry)
            .setTimeline(request.getTimeline())
            .addEntities("/**");
    call.getFindBuilder().setCondition(request.getCondition()).setAtLeast(request.getAtLeast());
    FoundSpans.Builder reply = FoundSpans.newBuilder();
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
    Column segments = requireNonNull(spans.find("segment"));
    Column starts = requireNonNull(spans.find("start"));
    Column ends = requireNonNull(spans.find("end"));
    String timeline = requireNonNull(spans.schema().getCustomMetadata().get("index"));
    int taken = Math.min(spans.rows(), limit - reply.getSpansCount());
    for (int row = 0; row < taken; row++) {
      reply
          .getTimelineBuilder()
          .setName(timeline)
          .setKind(Timeline.of(timeline, starts.field()).kind().label());
      reply
          .addSpansBuilder()
          .setSegmentId(segments.getString(row))
          .setStart(starts.getLong(row))
          .setEnd(ends.getLong(row));
    }
    reply.setMore(taken < spans.rows());
  }
}
