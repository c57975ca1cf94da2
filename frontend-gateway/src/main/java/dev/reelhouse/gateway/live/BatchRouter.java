package dev.reelhouse.gateway.live;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc.CatalogServiceBlockingStub;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.catalog.ResolvedEntry;
import dev.reelhouse.proto.cloud.CreateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.DatasetDetails;
import dev.reelhouse.proto.cloud.UpdateDatasetEntryRequest;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.common.SegmentId;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.common.StoreKind;
import dev.reelhouse.proto.live.LiveBatch;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.logmsg.LogMsg;
import dev.reelhouse.proto.streams.AppendChunksCall;
import dev.reelhouse.proto.streams.RegistryStreamServiceGrpc;
import dev.reelhouse.proto.streams.RegistryStreamServiceGrpc.RegistryStreamServiceBlockingStub;
import dev.reelhouse.proto.streams.ReportSenderCall;
import dev.reelhouse.service.InternalChannels;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Takes the batches of one call to their datasets. Storing a batch again adds nothing. */
final class BatchRouter {
  private final Entries entries;
  private final CatalogServiceBlockingStub catalog;
  private final RegistryStreamServiceBlockingStub registry;

  /** A stream stays with its dataset through a rename. */
  private final Map<String, ResolvedEntry> datasets = new HashMap<>();

  BatchRouter(Entries entries, InternalChannels channels) {
    this.entries = entries;
    catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
    registry = RegistryStreamServiceGrpc.newBlockingStub(channels.registry());
  }

  void store(LiveBatch batch) {
    if (batch.getPosition() < 0
        || batch.getPosition() > Long.MAX_VALUE - batch.getMessagesCount()) {
      throw ReelhouseException.invalid("A batch's position is out of range");
    }
    Map<Destination, List<ArrowMsg>> chunks = new LinkedHashMap<>();
    List<StoreId> defaultBlueprints = new ArrayList<>();
    for (LogMsg message : batch.getMessagesList()) {
      if (message.hasArrowMsg()) {
        chunks
            .computeIfAbsent(
                Destination.of(batch, message.getArrowMsg().getStoreId()), _ -> new ArrayList<>())
            .add(message.getArrowMsg());
      } else if (message.getBlueprintActivationCommand().getMakeDefault()) {
        defaultBlueprints.add(message.getBlueprintActivationCommand().getBlueprintId());
      }
    }
    chunks.forEach(
        (destination, list) ->
            registry.appendChunks(
                AppendChunksCall.newBuilder()
                    .setEntry(handle(destination))
                    .setSegmentId(destination.segmentId)
                    .setSender(batch.getSender())
                    .setPosition(batch.getPosition())
                    .addAllChunks(list)
                    .setIsBehind(batch.getIsBehind())
                    .build()));
    defaultBlueprints.forEach(id -> makeDefault(Destination.of(batch, id)));
    if (batch.getIsLast() || chunks.isEmpty()) {
      report(batch.getSender(), batch.getIsLast(), batch.getFailure());
    }
  }

  /** Commits what a sender had sent before one of its batches was refused. */
  void abandon(long sender) {
    report(sender, true, "");
  }

  private void report(long sender, boolean hasFinished, String failure) {
    var _ =
        registry.reportSender(
            ReportSenderCall.newBuilder()
                .setSender(sender)
                .setHasFinished(hasFinished)
                .setFailure(failure)
                .build());
  }

  private record Destination(String dataset, boolean isBlueprint, String segmentId) {
    static Destination of(LiveBatch batch, StoreId id) {
      return new Destination(
          batch.getDataset().isEmpty() ? id.getApplicationId().getId() : batch.getDataset(),
          id.getKind() == StoreKind.STORE_KIND_BLUEPRINT,
          id.getRecordingId());
    }
  }

  private DatasetHandle handle(Destination destination) {
    ResolvedEntry dataset = dataset(destination.dataset);
    if (!destination.isBlueprint) {
      return dataset.getHandle();
    }
    EntryId blueprints = dataset.getDatasetDetails().getBlueprintDataset();
    return entries.resolveDataset(EntryRef.newBuilder().setId(blueprints).build()).getHandle();
  }

  private void makeDefault(Destination blueprint) {
    EntryId id = dataset(blueprint.dataset).getDetails().getId();
    DatasetDetails details =
        entries.resolve(EntryRef.newBuilder().setId(id).build()).getDatasetDetails().toBuilder()
            .clearDefaultBlueprint()
            .setDefaultBlueprintSegment(SegmentId.newBuilder().setId(blueprint.segmentId))
            .build();
    var _ =
        catalog.updateDatasetEntry(
            UpdateDatasetEntryRequest.newBuilder().setId(id).setDatasetDetails(details).build());
  }

  private ResolvedEntry dataset(String name) {
    return datasets.computeIfAbsent(name, this::findOrCreate);
  }

  private ResolvedEntry findOrCreate(String name) {
    if (name.isEmpty()) {
      throw ReelhouseException.invalid("A message has no application id to name its dataset");
    }
    AuditLog.note("entry", name);
    try {
      var _ =
          catalog.createDatasetEntry(CreateDatasetEntryRequest.newBuilder().setName(name).build());
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.ALREADY_EXISTS) {
        throw e;
      }
    }
    return entries.resolveDataset(EntryRef.newBuilder().setName(name).build());
  }
}
