package dev.reelhouse.registry.history;

import dev.reelhouse.proto.registry.HistoryServiceGrpc;
import dev.reelhouse.proto.registry.RestoreCall;
import dev.reelhouse.proto.versions.RevisionSummary;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Head;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.tasks.PendingUnregistrations;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import java.util.List;
import org.springframework.stereotype.Component;

@Component
final class HistoryEndpoints implements BindableService {
  private final RevisionLog log;
  private final Diffs diffs;
  private final DatasetForks forks;
  private final RefreshTask refresher;
  private final Commits commits;
  private final LayerRows layers;
  private final PendingUnregistrations unregistrations;

  HistoryEndpoints(
      RevisionLog log,
      Diffs diffs,
      DatasetForks forks,
      RefreshTask refresher,
      Commits commits,
      LayerRows layers,
      PendingUnregistrations unregistrations) {
    this.log = log;
    this.diffs = diffs;
    this.forks = forks;
    this.refresher = refresher;
    this.commits = commits;
    this.layers = layers;
    this.unregistrations = unregistrations;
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

  /** Undoes what has happened since. The commit's lock keeps upkeep from the old revision. */
  private RevisionSummary restore(RestoreCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    RevisionSummary.Builder summary = RevisionSummary.newBuilder();
    commits.commit(
        dataset,
        "restore " + call.getRevision(),
        draft -> {
          Head head = draft.snapshot().head();
          long wanted = head.checkKeeps(call.getRevision());
          layers.added(dataset.storageId(), wanted, head.revision()).forEach(draft::remove);
          layers.lost(dataset.storageId(), wanted, head.revision()).forEach(draft::add);
          unregistrations.add(dataset.storageId(), List.of(), List.of());
          summary.mergeFrom(draft.summary());
        });
    return summary.build();
  }
}
