package dev.reelhouse.gateway.uploads;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.proto.uploads.PlanUploadsRequest;
import dev.reelhouse.proto.uploads.UploadKey;
import dev.reelhouse.proto.uploads.UploadPlan;
import dev.reelhouse.proto.uploads.UploadPlans;
import dev.reelhouse.proto.uploads.UploadServiceGrpc;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.stereotype.Component;

/** {@code UploadService}, which tells a client in one call which of its files to send. */
@Component
final class UploadProtocol implements PublicProtocol {
  private static final int MAX_FILES = 1000;
  private static final int PARALLEL_REMOTE_LOOKUPS = 32;

  private final UploadArea area;
  private final UploadGrants grants;
  private final ObjectStore store;

  UploadProtocol(UploadArea area, UploadGrants grants, ObjectStore store) {
    this.area = area;
    this.grants = grants;
    this.store = store;
  }

  @Override
  public void addRoutes(Routes routes) {
    routes.grpc(
        new Rpcs(UploadServiceGrpc.getServiceDescriptor())
            .unary(UploadServiceGrpc.getPlanUploadsMethod(), this::plan)
            .build(),
        _ -> Rule.WRITE);
  }

  private UploadPlans plan(PlanUploadsRequest request) {
    if (request.getFilesCount() > MAX_FILES) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED, "One call plans at most " + MAX_FILES + " uploads");
    }
    AuditLog.note("files", request.getFilesCount());
    List<Location> targets =
        request.getFilesList().stream().map(f -> area.target(f.getKey())).toList();
    Set<Location> present = ConcurrentHashMap.newKeySet();
    Workers.forEach(
        targets,
        area.folder().isLocal() ? 1 : PARALLEL_REMOTE_LOOKUPS,
        target -> {
          if (exists(target)) {
            present.add(target);
          }
        });
    UploadPlans.Builder plans = UploadPlans.newBuilder();
    for (int i = 0; i < targets.size(); i++) {
      UploadKey file = request.getFiles(i);
      Location target = targets.get(i);
      UploadPlan.Builder plan =
          plans
              .addPlansBuilder()
              .setStorageUrl(target.toString())
              .setPresent(present.contains(target));
      if (!plan.getPresent()) {
        grants.requestIfSmall(target, file.getSizeBytes()).ifPresent(plan::setRequest);
      }
    }
    return plans.build();
  }

  private boolean exists(Location target) {
    try {
      store.stat(target);
      return true;
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.NOT_FOUND) {
        throw e;
      }
      return false;
    }
  }
}
