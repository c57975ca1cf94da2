package dev.reelhouse.catalog.entries;

import dev.reelhouse.catalog.CatalogEndpoints;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.catalog.ApplyDatasetPolicyCall;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.catalog.ResolvedEntry;
import dev.reelhouse.proto.cloud.ApplyDatasetPolicyResponse;
import dev.reelhouse.proto.cloud.CreateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.CreateDatasetEntryResponse;
import dev.reelhouse.proto.cloud.DeleteEntryRequest;
import dev.reelhouse.proto.cloud.DeleteEntryResponse;
import dev.reelhouse.proto.cloud.EntryDetailsUpdate;
import dev.reelhouse.proto.cloud.FindEntriesRequest;
import dev.reelhouse.proto.cloud.FindEntriesResponse;
import dev.reelhouse.proto.cloud.ReadDatasetEntryResponse;
import dev.reelhouse.proto.cloud.UpdateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.UpdateDatasetEntryResponse;
import dev.reelhouse.proto.cloud.UpdateEntryRequest;
import dev.reelhouse.proto.cloud.UpdateEntryResponse;
import dev.reelhouse.proto.registry.DatasetState;
import dev.reelhouse.service.Rpcs;
import java.util.List;
import org.springframework.stereotype.Component;

/** The calls about datasets, and about entries of any kind. */
@Component
final class EntryRpcs implements CatalogEndpoints {
  private final EntryFinder entries;
  private final Catalog catalog;
  private final Descriptions descriptions;

  EntryRpcs(EntryFinder entries, Catalog catalog, Descriptions descriptions) {
    this.entries = entries;
    this.catalog = catalog;
    this.descriptions = descriptions;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(CatalogServiceGrpc.getResolveEntryMethod(), this::resolve)
        .unary(CatalogServiceGrpc.getFindEntriesMethod(), this::find)
        .unary(CatalogServiceGrpc.getUpdateEntryMethod(), this::rename)
        .unary(CatalogServiceGrpc.getDeleteEntryMethod(), this::delete)
        .unary(CatalogServiceGrpc.getCreateDatasetEntryMethod(), this::createDataset)
        .unary(CatalogServiceGrpc.getReadDatasetEntryMethod(), this::readDataset)
        .unary(CatalogServiceGrpc.getUpdateDatasetEntryMethod(), this::updateDataset)
        .unary(CatalogServiceGrpc.getApplyDatasetPolicyMethod(), this::applyPolicy);
  }

  private ResolvedEntry resolve(EntryRef ref) {
    Entry entry = entries.get(ref);
    ResolvedEntry.Builder resolved =
        ResolvedEntry.newBuilder()
            .setDetails(entry.details())
            .setOwnerName(entries.ownerName(entry));
    if (entry.kind().isDataset()) {
      resolved.setHandle(entry.handle()).setDatasetDetails(entry.datasetDetails());
    }
    return resolved.build();
  }

  private FindEntriesResponse find(FindEntriesRequest request) {
    return FindEntriesResponse.newBuilder()
        .addAllEntries(descriptions.details(entries.find(request.getFilter())))
        .build();
  }

  private UpdateEntryResponse rename(UpdateEntryRequest request) {
    if (!request.hasEntryDetailsUpdate()) {
      throw ReelhouseException.invalid("entry_details_update is missing");
    }
    EntryDetailsUpdate update = request.getEntryDetailsUpdate();
    Entry entry =
        update.hasName()
            ? catalog.rename(EntryFinder.id(request.getId()), update.getName())
            : entries.get(EntryRef.newBuilder().setId(request.getId()).build());
    return UpdateEntryResponse.newBuilder()
        .setEntryDetails(descriptions.details(List.of(entry)).getFirst())
        .build();
  }

  private DeleteEntryResponse delete(DeleteEntryRequest request) {
    catalog.delete(EntryFinder.id(request.getId()));
    return DeleteEntryResponse.getDefaultInstance();
  }

  private CreateDatasetEntryResponse createDataset(CreateDatasetEntryRequest request) {
    Tuid id = request.hasId() ? EntryFinder.id(request.getId()) : Tuid.next();
    Entry entry = catalog.createDataset(id, request.getName(), request.getPolicy());
    return CreateDatasetEntryResponse.newBuilder()
        .setDataset(Descriptions.dataset(entry, DatasetState.getDefaultInstance()))
        .build();
  }

  private ReadDatasetEntryResponse readDataset(EntryRef ref) {
    return ReadDatasetEntryResponse.newBuilder()
        .setDataset(descriptions.dataset(entries.dataset(ref)))
        .build();
  }

  private UpdateDatasetEntryResponse updateDataset(UpdateDatasetEntryRequest request) {
    if (!request.hasDatasetDetails()) {
      throw ReelhouseException.invalid("dataset_details is missing");
    }
    Entry entry =
        catalog.updateDataset(EntryFinder.id(request.getId()), request.getDatasetDetails());
    return UpdateDatasetEntryResponse.newBuilder().setDataset(descriptions.dataset(entry)).build();
  }

  private ApplyDatasetPolicyResponse applyPolicy(ApplyDatasetPolicyCall call) {
    Entry entry = catalog.applyPolicy(EntryFinder.id(call.getId()), call.getPolicy());
    return ApplyDatasetPolicyResponse.newBuilder().setDataset(descriptions.dataset(entry)).build();
  }
}
