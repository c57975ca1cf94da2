package dev.reelhouse.tasks;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.Nanos;
import dev.reelhouse.proto.browse.TaskRow;
import dev.reelhouse.proto.tasks.CancelPendingTasksRequest;
import dev.reelhouse.proto.tasks.ListPendingTasksRequest;
import dev.reelhouse.proto.tasks.StoredTasks;
import dev.reelhouse.service.Protos;
import java.util.List;
import java.util.Objects;

/** The calls that list and cancel a queue's tasks. Each service binds them under its own name. */
public final class TaskRpcs {
  private final TaskQueue queue;

  public TaskRpcs(TaskQueue queue) {
    this.queue = queue;
  }

  public StoredTasks listPending(ListPendingTasksRequest request) {
    return encode(queue.pending(request.getTraceId(), request.getSystem()));
  }

  public StoredTasks cancel(CancelPendingTasksRequest request) {
    if (request.getIdsCount() == 0) {
      return StoredTasks.getDefaultInstance();
    }
    queue.cancel(request.getIdsList());
    return encode(queue.find(request.getIdsList()).stream().filter(TaskState::exists).toList());
  }

  public static TaskRow toRow(TaskState task) {
    return TaskRow.newBuilder()
        .setId(task.id())
        .setKind(task.kind())
        .setSubject(task.subject())
        .setStatus(task.status().text())
        .setMessage(Objects.toString(task.message(), ""))
        .setUpdatedAt(Protos.timestamp(Nanos.of(requireNonNull(task.updatedAt()))))
        .setRunning(task.running())
        .setDone(task.done())
        .setTotal(task.total())
        .build();
  }

  private static StoredTasks encode(List<TaskState> tasks) {
    StoredTasks.Builder reply = StoredTasks.newBuilder();
    tasks.forEach(
        task -> reply.addTasksBuilder().setTask(toRow(task)).setStorageId(task.storageId()));
    return reply.build();
  }
}
