package dev.reelhouse.gateway.erase;

import com.google.protobuf.Empty;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.proto.erase.CatalogEraseServiceGrpc;
import dev.reelhouse.proto.erase.EraseRequest;
import dev.reelhouse.proto.erase.EraseServiceGrpc;
import dev.reelhouse.proto.erase.ErasureReport;
import dev.reelhouse.proto.erase.RegistryEraseServiceGrpc;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Rpcs;
import io.grpc.StatusRuntimeException;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/** {@code EraseService}, which the catalog carries out. */
@Component
final class EraseProtocol implements PublicProtocol {
  private static final Logger LOG = LoggerFactory.getLogger(EraseProtocol.class);

  private final CatalogEraseServiceGrpc.CatalogEraseServiceBlockingStub catalog;
  private final RegistryEraseServiceGrpc.RegistryEraseServiceBlockingStub registry;
  private final MemoryBudget budget;
  private long erasuresSeen;

  EraseProtocol(InternalChannels channels, MemoryBudget budget) {
    this.catalog = CatalogEraseServiceGrpc.newBlockingStub(channels.catalog());
    this.registry = RegistryEraseServiceGrpc.newBlockingStub(channels.registry());
    this.budget = budget;
  }

  @Override
  public void addRoutes(Routes routes) {
    routes.grpc(
        new Rpcs(EraseServiceGrpc.getServiceDescriptor())
            .unary(EraseServiceGrpc.getPlanErasureMethod(), call -> catalog.preview(noted(call)))
            .unary(EraseServiceGrpc.getEraseMethod(), call -> erase(noted(call)))
            .build(),
        _ -> Rule.WRITE);
  }

  /** A cached layer would go on serving old chunk keys from a user's file, which is still there. */
  @Scheduled(initialDelayString = "2s", fixedDelayString = "2s")
  void forgetWhatOthersErased() {
    try {
      long erasures =
          registry
              .withDeadlineAfter(Duration.ofSeconds(2))
              .countErasures(Empty.getDefaultInstance())
              .getValue();
      if (erasures != erasuresSeen) {
        erasuresSeen = erasures;
        budget.clearCaches();
      }
    } catch (StatusRuntimeException e) {
      LOG.debug("Cannot ask for erasures: {}", e.toString());
    }
  }

  private ErasureReport erase(EraseRequest request) {
    ErasureReport report = catalog.erase(request);
    budget.clearCaches();
    AuditLog.note("segments", report.getSegmentIdsCount());
    return report;
  }

  /** The audit log gets neither the ids nor the filter, which are among what is to go. */
  private static EraseRequest noted(EraseRequest request) {
    AuditLog.note("entry", request.getDataset());
    return request;
  }
}
