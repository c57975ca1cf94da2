package dev.reelhouse.gateway.versions;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.ResolvedEntry;
import dev.reelhouse.proto.catalog.RestoreTableCall;
import dev.reelhouse.proto.catalog.TableHistoryCall;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.DiffCall;
import dev.reelhouse.proto.registry.HistoryCall;
import dev.reelhouse.proto.registry.HistoryServiceGrpc;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.RestoreCall;
import dev.reelhouse.proto.registry.StoredHistory;
import dev.reelhouse.proto.registry.StoredLink;
import dev.reelhouse.proto.versions.DatasetHistory;
import dev.reelhouse.proto.versions.DiffRevisionsRequest;
import dev.reelhouse.proto.versions.ForkDatasetRequest;
import dev.reelhouse.proto.versions.ForkLink;
import dev.reelhouse.proto.versions.ForkSummary;
import dev.reelhouse.proto.versions.GetHistoryRequest;
import dev.reelhouse.proto.versions.LayerChanges;
import dev.reelhouse.proto.versions.RefreshReport;
import dev.reelhouse.proto.versions.RegisterFilesRequest;
import dev.reelhouse.proto.versions.RegisterProgress;
import dev.reelhouse.proto.versions.RestoreRevisionRequest;
import dev.reelhouse.proto.versions.RevisionSummary;
import dev.reelhouse.proto.versions.VersionServiceGrpc;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.Scope;
import java.util.Optional;
import org.springframework.stereotype.Component;

/** The calls about revisions and forks. */
@Component
final class HistoryRpcs implements VersionEndpoints {
  private final Entries entries;
  private final Refreshes refreshes;
  private final HistoryServiceGrpc.HistoryServiceBlockingStub registry;
  private final CatalogServiceGrpc.CatalogServiceBlockingStub catalog;

  HistoryRpcs(Entries entries, Refreshes refreshes, InternalChannels channels) {
    this.refreshes = refreshes;
    this.entries = entries;
    this.registry = HistoryServiceGrpc.newBlockingStub(channels.registry());
    this.catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(VersionServiceGrpc.getGetHistoryMethod(), this::history).stream(
            VersionServiceGrpc.getDiffRevisionsMethod(), this::diff)
        .unary(VersionServiceGrpc.getRestoreRevisionMethod(), this::restore)
        .unary(VersionServiceGrpc.getForkDatasetMethod(), this::fork)
        .unary(VersionServiceGrpc.getRefreshDatasetMethod(), refreshes::refresh);
    rpcs.stream(VersionServiceGrpc.getRegisterFilesMethod(), this::register);
  }

  private void register(RegisterFilesRequest request, Replies<RegisterProgress> replies) {
    var call = RegisterCalls.of(request.getRequest()).setEntry(handle(request.getDataset()));
    ManifestRegistryServiceGrpc.newBlockingStub(registry.getChannel())
        .registerFiles(
            call.setTopics(request.getTopics())
                .setSkipIdentical(request.getSkipIdentical())
                .build())
        .forEachRemaining(replies::send);
  }

  private DatasetHistory history(GetHistoryRequest request) {
    ResolvedEntry entry = entries.resolve(VersionProtocol.named(request.getDataset()));
    if (!entry.hasHandle()) {
      return catalog.getTableHistory(
          TableHistoryCall.newBuilder()
              .setTableId(entry.getDetails().getId())
              .setRequest(request)
              .build());
    }
    StoredHistory stored =
        registry.getHistory(
            HistoryCall.newBuilder().setEntry(entry.getHandle()).setRequest(request).build());
    DatasetHistory.Builder history = stored.getHistory().toBuilder();
    for (StoredLink ancestor : stored.getAncestorsList()) {
      ForkLink link = ancestor.getLink();
      Optional<String> name =
          link.getDeleted()
              ? Optional.of(link.getDataset()).filter(Scope.current()::covers)
              : entries.findName(ancestor.getStorageId());
      history.addAncestors(name.map(link.toBuilder()::setDataset).orElseGet(ForkLink::newBuilder));
    }
    for (StoredLink fork : stored.getForksList()) {
      entries
          .findName(fork.getStorageId())
          .map(fork.getLink().toBuilder()::setDataset)
          .ifPresent(history::addForks);
    }
    return history.build();
  }

  private void diff(DiffRevisionsRequest request, Replies<LayerChanges> replies) {
    DiffCall call =
        DiffCall.newBuilder()
            .setFrom(handle(request.getFrom().getDataset()))
            .setTo(handle(request.getTo().getDataset()))
            .setRequest(request)
            .build();
    registry.diff(call).forEachRemaining(replies::send);
  }

  private RevisionSummary restore(RestoreRevisionRequest request) {
    // 0 is a revision too, so leaving it out must not empty the dataset.
    if (!request.hasRevision()) {
      throw ReelhouseException.invalid("revision is missing");
    }
    AuditLog.note("revision", request.getRevision());
    ResolvedEntry entry = entries.resolve(VersionProtocol.named(request.getDataset()));
    if (!entry.hasHandle()) {
      return catalog.restoreTable(
          RestoreTableCall.newBuilder()
              .setTableId(entry.getDetails().getId())
              .setVersion(request.getRevision())
              .build());
    }
    return registry.restore(
        RestoreCall.newBuilder()
            .setEntry(entry.getHandle())
            .setRevision(request.getRevision())
            .build());
  }

  private ForkSummary fork(ForkDatasetRequest request) {
    AuditLog.note("entry", request.getName());
    AuditLog.note("source", request.getSource().getDataset());
    if (request.getCopy() && !request.getFrozen()) {
      throw ReelhouseException.invalid("Only a frozen fork can copy its recordings");
    }
    ForkSummary fork = catalog.forkDataset(request);
    if (!request.getCopy()) {
      return fork;
    }
    RefreshReport copy =
        refreshes.copy(entries.resolveDataset(VersionProtocol.named(fork.getName())));
    if (copy.getRefused() > 0) {
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION,
          ("'%s' was made, but %d of its layers were not copied. Put their files right, and finish"
                  + " with `refresh --copy`. %s")
              .formatted(fork.getName(), copy.getRefused(), copy.getProblems(0)));
    }
    return fork.toBuilder().setLayersCopied(copy.getCopied()).build();
  }

  private DatasetHandle handle(String name) {
    return entries.resolveDataset(VersionProtocol.named(name)).getHandle();
  }
}
