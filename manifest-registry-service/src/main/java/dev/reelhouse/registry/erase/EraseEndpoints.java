package dev.reelhouse.registry.erase;

import com.google.protobuf.Int64Value;
import dev.reelhouse.proto.erase.RegistryEraseServiceGrpc;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.database.DatabaseScrubber;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import java.util.Set;
import javax.sql.DataSource;
import org.springframework.stereotype.Component;

/** Binds {@code RegistryEraseService}. */
@Component
final class EraseEndpoints implements BindableService {
  /** It may be large, and holds only what Chroma's clients wrote. */
  private static final Set<String> UNRELATED_TABLES = Set.of("collection_log");

  private final ErasurePlanner planner;
  private final EraseTask task;
  private final Replicas replicas;
  private final DatabaseScrubber database;

  EraseEndpoints(
      ErasurePlanner planner, EraseTask task, Replicas replicas, DataSource connections) {
    this.planner = planner;
    this.task = task;
    this.replicas = replicas;
    database = new DatabaseScrubber(connections);
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(RegistryEraseServiceGrpc.getServiceDescriptor())
        .unary(
            RegistryEraseServiceGrpc.getPreviewMethod(),
            call -> planner.plan(call.getStorageId(), call.getRequest()))
        .unary(RegistryEraseServiceGrpc.getEraseMethod(), task::erase)
        .unary(
            RegistryEraseServiceGrpc.getScrubDatabaseMethod(),
            nothing -> {
              database.rewriteTables("registry", UNRELATED_TABLES);
              return nothing;
            })
        .unary(
            RegistryEraseServiceGrpc.getCountErasuresMethod(),
            _ -> Int64Value.of(replicas.countErasures()))
        .build();
  }
}
