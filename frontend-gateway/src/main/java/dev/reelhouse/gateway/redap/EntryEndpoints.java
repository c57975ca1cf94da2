package dev.reelhouse.gateway.redap;

import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.gateway.live.Viewers;
import dev.reelhouse.proto.catalog.ApplyDatasetPolicyCall;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc.CatalogServiceBlockingStub;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.cloud.ApplyDatasetPolicyRequest;
import dev.reelhouse.proto.cloud.ApplyDatasetPolicyResponse;
import dev.reelhouse.proto.cloud.CreateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.CreateDatasetEntryResponse;
import dev.reelhouse.proto.cloud.DatasetDetails;
import dev.reelhouse.proto.cloud.DeleteEntryRequest;
import dev.reelhouse.proto.cloud.DeleteEntryResponse;
import dev.reelhouse.proto.cloud.ReadDatasetEntryResponse;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc;
import dev.reelhouse.proto.cloud.UpdateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.UpdateDatasetEntryResponse;
import dev.reelhouse.proto.cloud.UpdateEntryRequest;
import dev.reelhouse.proto.cloud.UpdateEntryResponse;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.StreamRelay;
import io.grpc.Channel;
import org.springframework.stereotype.Component;

/** Entries of any kind, their events, and the entries of datasets. */
@Component
final class EntryEndpoints implements RedapEndpoints {
  private final Entries entries;
  private final Channel catalogChannel;
  private final CatalogServiceBlockingStub catalog;
  private final Viewers viewers;

  EntryEndpoints(Entries entries, InternalChannels channels, Viewers viewers) {
    this.viewers = viewers;
    this.entries = entries;
    this.catalogChannel = channels.catalog();
    this.catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(RerunCloudServiceGrpc.getFindEntriesMethod(), catalog::findEntries)
        .unary(RerunCloudServiceGrpc.getUpdateEntryMethod(), this::rename)
        .unary(RerunCloudServiceGrpc.getDeleteEntryMethod(), this::delete)
        .unary(RerunCloudServiceGrpc.getCreateDatasetEntryMethod(), this::createDataset)
        .unary(RerunCloudServiceGrpc.getReadDatasetEntryMethod(), _ -> readDataset())
        .unary(RerunCloudServiceGrpc.getUpdateDatasetEntryMethod(), this::updateDataset)
        .unary(RerunCloudServiceGrpc.getApplyDatasetPolicyMethod(), this::applyPolicy)
        // The first message only says that the stream is subscribed: see EarlyHeaders.
        .asyncStream(
            RerunCloudServiceGrpc.getWatchEventsMethod(),
            (request, events) -> {
              viewers.noteWatcher(Rpcs.headers());
              StreamRelay.from(catalogChannel, CatalogServiceGrpc.getWatchEventsMethod())
                  .invoke(request, events);
            });
  }

  private UpdateEntryResponse rename(UpdateEntryRequest request) {
    EntryId id = entries.id(request.getId());
    if (request.getEntryDetailsUpdate().hasName()) {
      AuditLog.note("name", request.getEntryDetailsUpdate().getName());
    }
    UpdateEntryResponse reply = catalog.updateEntry(request.toBuilder().setId(id).build());
    entries.forgetNames();
    return reply;
  }

  private DeleteEntryResponse delete(DeleteEntryRequest request) {
    DeleteEntryResponse reply =
        catalog.deleteEntry(request.toBuilder().setId(entries.id(request.getId())).build());
    entries.forgetNames();
    return reply;
  }

  private CreateDatasetEntryResponse createDataset(CreateDatasetEntryRequest request) {
    AuditLog.note("name", request.getName());
    CreateDatasetEntryResponse reply = catalog.createDatasetEntry(request);
    AuditLog.note("entry", Protos.tuid(reply.getDataset().getDetails().getId().getId()));
    return reply;
  }

  private ReadDatasetEntryResponse readDataset() {
    return catalog.readDatasetEntry(EntryRef.newBuilder().setId(entries.id()).build());
  }

  private UpdateDatasetEntryResponse updateDataset(UpdateDatasetEntryRequest request) {
    var update = request.toBuilder().setId(entries.id(request.getId()));
    DatasetDetails details = request.getDatasetDetails();
    if (ClientVersion.isBefore(34) && details.hasBlueprintDataset()) {
      // Such a client does not know this field, so leaving it out is no wish to clear it.
      DatasetDetails stored =
          entries.resolve(EntryRef.newBuilder().setId(update.getId()).build()).getDatasetDetails();
      if (stored.hasDefaultSegmentTableBlueprintSegment()
          && !details.hasDefaultSegmentTableBlueprintSegment()) {
        update
            .getDatasetDetailsBuilder()
            .setDefaultSegmentTableBlueprintSegment(
                stored.getDefaultSegmentTableBlueprintSegment());
      }
    }
    return catalog.updateDatasetEntry(update.build());
  }

  private ApplyDatasetPolicyResponse applyPolicy(ApplyDatasetPolicyRequest request) {
    return catalog.applyDatasetPolicy(
        ApplyDatasetPolicyCall.newBuilder()
            .setId(entries.id())
            .setPolicy(request.getPolicy())
            .build());
  }
}
