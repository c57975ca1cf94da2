package dev.reelhouse.registry.tasks;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.proto.cloud.CancelTasksRequest;
import dev.reelhouse.proto.cloud.CancelTasksResponse;
import dev.reelhouse.proto.cloud.QueryTasksOnCompletionRequest;
import dev.reelhouse.proto.cloud.QueryTasksOnCompletionResponse;
import dev.reelhouse.proto.cloud.QueryTasksRequest;
import dev.reelhouse.proto.cloud.QueryTasksResponse;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.common.TaskId;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.tasks.TaskState;
import java.time.Duration;
import java.util.List;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Tasks as the table that Rerun's clients read. */
@Component
final class TaskEndpoints implements RegistryEndpoints {
  private static final Duration DEFAULT_TIMEOUT = Duration.ofHours(1);
  private static final Schema SCHEMA =
      new Schema(
          List.of(
              Fields.required("task_id", Fields.UTF8),
              Fields.optional("kind", Fields.UTF8),
              Fields.optional("data", Fields.UTF8),
              Fields.required("exec_status", Fields.UTF8),
              Fields.optional("msgs", Fields.UTF8),
              Fields.optional("blob", Fields.BINARY),
              Fields.optional("lease_owner", Fields.UTF8),
              Fields.optional("lease_expiration", Fields.TIMESTAMP),
              Fields.required("attempts", new ArrowType.Int(8, false)),
              Fields.optional("creation_time", Fields.TIMESTAMP),
              Fields.optional("last_update_time", Fields.TIMESTAMP)));

  private final Tasks tasks;

  TaskEndpoints(Tasks tasks) {
    this.tasks = tasks;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(ManifestRegistryServiceGrpc.getQueryTasksMethod(), this::query).stream(
            ManifestRegistryServiceGrpc.getQueryTasksOnCompletionMethod(), this::await)
        .unary(ManifestRegistryServiceGrpc.getCancelTasksMethod(), this::cancel);
  }

  private QueryTasksResponse query(QueryTasksRequest request) {
    return QueryTasksResponse.newBuilder()
        .setData(encode(tasks.find(ids(request.getIdsList()))))
        .build();
  }

  private void await(
      QueryTasksOnCompletionRequest request, Replies<QueryTasksOnCompletionResponse> replies) {
    var timeout = request.getTimeout();
    tasks.awaitAll(
        ids(request.getIdsList()),
        request.hasTimeout()
            ? Duration.ofSeconds(timeout.getSeconds(), timeout.getNanos())
            : DEFAULT_TIMEOUT,
        ended ->
            replies.send(
                QueryTasksOnCompletionResponse.newBuilder().setData(encode(ended)).build()));
  }

  private CancelTasksResponse cancel(CancelTasksRequest request) {
    tasks.cancel(ids(request.getIdsList()));
    return CancelTasksResponse.getDefaultInstance();
  }

  private static List<String> ids(List<TaskId> ids) {
    return ids.stream().map(TaskId::getId).toList();
  }

  private static DataframePart encode(List<TaskState> states) {
    BatchBuilder rows = new BatchBuilder(SCHEMA);
    for (TaskState state : states) {
      rows.addRow(
          state.id(),
          state.kind(),
          state.subject(),
          state.status().text(),
          state.message(),
          null,
          state.leaseOwner(),
          state.leaseUntil(),
          Math.min(state.attempts(), 255),
          state.createdAt(),
          state.updatedAt());
    }
    return Dataframes.encode(rows.build());
  }
}
