package dev.reelhouse.gateway.space;

import com.google.protobuf.Any;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.cloud.EntryFilter;
import dev.reelhouse.proto.cloud.EntryKind;
import dev.reelhouse.proto.cloud.FindEntriesRequest;
import dev.reelhouse.proto.cloud.LanceTable;
import dev.reelhouse.proto.cloud.ReadTableEntryRequest;
import dev.reelhouse.proto.space.RegistrySpaceServiceGrpc;
import dev.reelhouse.proto.space.SpaceCall;
import dev.reelhouse.proto.space.SpaceServiceGrpc;
import dev.reelhouse.proto.space.StorageUsage;
import dev.reelhouse.proto.space.StoredUpload;
import dev.reelhouse.proto.space.StoredUsage;
import dev.reelhouse.proto.space.UploadSelection;
import dev.reelhouse.proto.space.UploadedFile;
import dev.reelhouse.proto.space.UsageRow;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Rpcs;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.LongFunction;
import java.util.stream.Stream;
import org.springframework.stereotype.Component;

/** {@code SpaceService}. It tells the registry where the tables are, and names its datasets. */
@Component
final class SpaceProtocol implements PublicProtocol {
  private final Entries entries;
  private final RegistrySpaceServiceGrpc.RegistrySpaceServiceBlockingStub registry;
  private final CatalogServiceGrpc.CatalogServiceBlockingStub catalog;

  SpaceProtocol(Entries entries, InternalChannels channels) {
    this.entries = entries;
    this.registry = RegistrySpaceServiceGrpc.newBlockingStub(channels.registry());
    this.catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
  }

  @Override
  public void addRoutes(Routes routes) {
    routes.grpc(
        new Rpcs(SpaceServiceGrpc.getServiceDescriptor())
            .unary(SpaceServiceGrpc.getMeasureStorageMethod(), _ -> measure()).stream(
                    SpaceServiceGrpc.getListUploadsMethod(),
                    (selection, replies) ->
                        relay(registry.listUploads(call(selection)), replies::send))
                .stream(
                    SpaceServiceGrpc.getRemoveUnusedUploadsMethod(),
                    (selection, replies) -> {
                      AuditLog.note("prefix", selection.getKeyPrefix());
                      relay(registry.removeUnusedUploads(call(selection)), replies::send);
                    })
                .build(),
        method -> method.equals("RemoveUnusedUploads") ? Rule.WRITE_ALL : Rule.READ_ALL);
  }

  private StorageUsage measure() {
    StoredUsage usage = registry.measure(call(UploadSelection.getDefaultInstance()));
    LongFunction<String> names = datasetNames();
    return usage.getTotals().toBuilder()
        .addAllRows(
            usage.getRowsList().stream()
                .map(
                    row ->
                        row.getStorageId() == 0
                            ? row.getRow()
                            : row.getRow().toBuilder()
                                .setEntry(names.apply(row.getStorageId()))
                                .build())
                .sorted(Comparator.comparing(UsageRow::getEntry).thenComparing(UsageRow::getKind))
                .toList())
        .build();
  }

  private void relay(Iterator<StoredUpload> uploads, Consumer<UploadedFile> replies) {
    LongFunction<String> names = datasetNames();
    uploads.forEachRemaining(
        upload ->
            replies.accept(
                upload.getFile().toBuilder()
                    .clearEntries()
                    .addAllEntries(
                        Stream.concat(
                                upload.getFile().getEntriesList().stream(),
                                upload.getStorageIdsList().stream().map(names::apply))
                            .filter(name -> !name.isEmpty())
                            .sorted()
                            .toList())
                    .build()));
  }

  /** Looks each name up once. It is empty for a dataset that has just been deleted. */
  private LongFunction<String> datasetNames() {
    Map<Long, String> names = new HashMap<>();
    return storageId -> names.computeIfAbsent(storageId, id -> entries.findName(id).orElse(""));
  }

  private SpaceCall call(UploadSelection selection) {
    SpaceCall.Builder call = SpaceCall.newBuilder().setSelection(selection);
    var tables =
        FindEntriesRequest.newBuilder()
            .setFilter(EntryFilter.newBuilder().addEntryKinds(EntryKind.ENTRY_KIND_TABLE));
    for (EntryDetails table : catalog.findEntries(tables.build()).getEntriesList()) {
      urlOf(table).ifPresent(url -> call.putTableUrlsByName(table.getName(), url));
    }
    return call.build();
  }

  /** Empty for a system table, and for one that has just been deleted. */
  private Optional<String> urlOf(EntryDetails table) {
    try {
      var request = ReadTableEntryRequest.newBuilder().setId(table.getId()).build();
      Any provider = catalog.readTableEntry(request).getTable().getProviderDetails();
      return provider.is(LanceTable.class)
          ? Optional.of(
              Protos.parseStored(LanceTable.parser(), provider.getValue().toByteArray())
                  .getTableUrl())
          : Optional.empty();
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.NOT_FOUND) {
        throw e;
      }
      return Optional.empty();
    }
  }
}
