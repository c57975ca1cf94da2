package dev.reelhouse.gateway.tasks;

import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.proto.tasks.CancelPendingTasksRequest;
import dev.reelhouse.proto.tasks.CatalogTaskServiceGrpc;
import dev.reelhouse.proto.tasks.EntryTasks;
import dev.reelhouse.proto.tasks.ListPendingTasksRequest;
import dev.reelhouse.proto.tasks.RegistryTaskServiceGrpc;
import dev.reelhouse.proto.tasks.StoredTasks;
import dev.reelhouse.proto.tasks.TaskServiceGrpc;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Rpcs;
import java.util.HashMap;
import java.util.Map;
import org.springframework.stereotype.Component;

/** Puts together the tasks of the registry and those of the catalog. */
@Component
final class TaskProtocol implements PublicProtocol {
  private final Entries entries;
  private final RegistryTaskServiceGrpc.RegistryTaskServiceBlockingStub registry;
  private final CatalogTaskServiceGrpc.CatalogTaskServiceBlockingStub catalog;

  TaskProtocol(Entries entries, InternalChannels channels) {
    this.entries = entries;
    this.registry = RegistryTaskServiceGrpc.newBlockingStub(channels.registry());
    this.catalog = CatalogTaskServiceGrpc.newBlockingStub(channels.catalog());
  }

  @Override
  public void addRoutes(Routes routes) {
    routes.grpc(
        new Rpcs(TaskServiceGrpc.getServiceDescriptor())
            .unary(TaskServiceGrpc.getListPendingTasksMethod(), this::list)
            .unary(TaskServiceGrpc.getCancelPendingTasksMethod(), this::cancel)
            .build(),
        method -> method.equals("ListPendingTasks") ? Rule.READ : Rule.WRITE);
  }

  private EntryTasks list(ListPendingTasksRequest request) {
    return named(registry.listPending(request), catalog.listPending(request));
  }

  private EntryTasks cancel(CancelPendingTasksRequest request) {
    AuditLog.note("tasks", request.getIdsCount());
    return named(registry.cancel(request), catalog.cancel(request));
  }

  private EntryTasks named(StoredTasks... parts) {
    Map<Long, String> names = new HashMap<>(Map.of(0L, ""));
    EntryTasks.Builder reply = EntryTasks.newBuilder();
    for (StoredTasks part : parts) {
      for (StoredTasks.StoredTask stored : part.getTasksList()) {
        reply
            .addTasksBuilder()
            .setTask(stored.getTask())
            .setEntry(
                names.computeIfAbsent(
                    stored.getStorageId(), id -> entries.findName(id).orElse("")));
      }
    }
    return reply.build();
  }
}
