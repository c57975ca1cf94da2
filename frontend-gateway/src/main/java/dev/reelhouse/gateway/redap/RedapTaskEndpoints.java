package dev.reelhouse.gateway.redap;

import static dev.reelhouse.proto.cloud.RerunCloudServiceGrpc.*;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.proto.cloud.QueryTasksOnCompletionRequest;
import dev.reelhouse.proto.cloud.QueryTasksOnCompletionResponse;
import dev.reelhouse.proto.cloud.QueryTasksRequest;
import dev.reelhouse.proto.cloud.QueryTasksResponse;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc.ManifestRegistryServiceBlockingStub;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.util.BitSet;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.springframework.stereotype.Component;

/** Work that outlives the call that asked for it. */
@Component
final class RedapTaskEndpoints implements RedapEndpoints {
  private final ManifestRegistryServiceBlockingStub registry;

  RedapTaskEndpoints(InternalChannels channels) {
    this.registry = ManifestRegistryServiceGrpc.newBlockingStub(channels.registry());
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(getQueryTasksMethod(), this::query);
    rpcs.stream(getQueryTasksOnCompletionMethod(), this::await);
    rpcs.unary(getCancelTasksMethod(), registry::cancelTasks);
  }

  private QueryTasksResponse query(QueryTasksRequest request) {
    var reply = registry.queryTasks(request);
    return reply.toBuilder().setData(toClient(reply.getData())).build();
  }

  private void await(
      QueryTasksOnCompletionRequest request, Replies<QueryTasksOnCompletionResponse> replies) {
    registry
        .queryTasksOnCompletion(request)
        .forEachRemaining(
            reply -> replies.send(reply.toBuilder().setData(toClient(reply.getData())).build()));
  }

  /** Clients up to 0.33 refuse a task table that has {@code blob} in place of {@code blob_len}. */
  private static DataframePart toClient(DataframePart part) {
    if (!ClientVersion.isBefore(34)) {
      return part;
    }
    Batch tasks = Dataframes.decode(part);
    Column lengths =
        Column.ofLongs(
            Fields.optional("blob_len", new ArrowType.Int(64, false)),
            new long[tasks.rows()],
            new BitSet());
    return Dataframes.encode(
        Batch.of(
            tasks.rows(),
            tasks.columns().stream()
                .map(column -> column.field().getName().equals("blob") ? lengths : column)
                .toList()));
  }
}
