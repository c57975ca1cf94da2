package dev.reelhouse.registry.history;

import dev.reelhouse.proto.registry.HistoryServiceGrpc;
import dev.reelhouse.proto.registry.RestoreCall;
import dev.reelhouse.proto.versions.RevisionSummary;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import org.springframework.stereotype.Component;

@Component
final class HistoryEndpoints implements BindableService {
  private final RevisionLog log;
  private final Diffs diffs;
  private final DatasetForks forks;
  private final RefreshTask refresher;
  private final Restorer restorer;

  HistoryEndpoints(
      RevisionLog log, Diffs diffs, DatasetForks forks, RefreshTask refresher, Restorer restorer) {
    this.log = log;
    this.diffs = diffs;
    this.forks = forks;
    this.refresher = refresher;
    this.restorer = restorer;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(HistoryServiceGrpc.getServiceDescriptor())
            .unary(
                HistoryServiceGrpc.getGetHistoryMethod(),
                call -> log.read(Handles.storageId(call.getEntry()), call.getRequest()))
            .stream(HistoryServiceGrpc.getDiffMethod(), diffs::send)
            .unary(HistoryServiceGrpc.getRestoreMethod(), this::restore)
            .unary(HistoryServiceGrpc.getForkMethod(), forks::fork)
            .unary(HistoryServiceGrpc.getRefreshMethod(), refresher::refresh)
            .build();
  }

  private RevisionSummary restore(RestoreCall call) {
    Draft.Changes changes = restorer.restore(DatasetRef.of(call.getEntry()), call.getRevision());
    return RevisionSummary.newBuilder()
        .setRevision(changes.revision())
        .setLayersAdded(changes.layersAdded())
        .setLayersRemoved(changes.layersRemoved())
        .build();
  }
}
