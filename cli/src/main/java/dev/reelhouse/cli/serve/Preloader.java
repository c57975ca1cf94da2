package dev.reelhouse.cli.serve;

import com.google.protobuf.Any;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.cli.sources.Registration;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.catalog.ResolvedEntry;
import dev.reelhouse.proto.cloud.CreateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.cloud.DataSourceKind;
import dev.reelhouse.proto.cloud.LanceTable;
import dev.reelhouse.proto.cloud.ReadTableEntryRequest;
import dev.reelhouse.proto.cloud.RegisterTableRequest;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.Location;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.PrintWriter;
import java.util.Optional;

/** Registers what {@code --dataset} and {@code --table} name, with the calls the gateway makes. */
public final class Preloader {

  private final CatalogServiceGrpc.CatalogServiceBlockingStub catalog;
  private final ManifestRegistryServiceGrpc.ManifestRegistryServiceBlockingStub registry;
  private final PrintWriter out;

  public Preloader(InternalChannels channels, PrintWriter out) {
    this.catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
    this.registry = ManifestRegistryServiceGrpc.newBlockingStub(channels.registry());
    this.out = out;
  }

  /** Overwrites, which adds new files, replaces changed ones and leaves the others as they are. */
  public void loadDataset(NamedSource source) {
    RegisterCall call =
        RegisterCall.newBuilder()
            .setEntry(findOrCreateDataset(source.name()))
            .setOnDuplicate(IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE)
            .setSkipUnchanged(true)
            .addDataSources(
                DataSource.newBuilder()
                    .setStorageUrl(source.location().toString())
                    .setTyp(DataSourceKind.DATA_SOURCE_KIND_RRD)
                    .setPrefix(true))
            .build();
    Registration registration;
    try {
      registration = new Registration(registry.registerWithDataset(call), 0);
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.INVALID_ARGUMENT) {
        throw e;
      }
      // Such as a folder that has no recordings yet.
      out.printf("Dataset %s: %s%n", source.name(), e.getStatus().getDescription());
      return;
    }
    if (registration.recordings() == 0) {
      out.printf("Dataset %s: no new or changed files%n", source.name());
      return;
    }
    registration.await(registry::queryTasksOnCompletion, _ -> {});
    registration.summarize(source.name(), new Output(out, false));
  }

  private DatasetHandle findOrCreateDataset(String name) {
    if (find(name).isEmpty()) {
      var _ =
          catalog.createDatasetEntry(CreateDatasetEntryRequest.newBuilder().setName(name).build());
    }
    return find(name)
        .filter(ResolvedEntry::hasHandle)
        .orElseThrow(() -> taken(name, "an entry that is not a dataset"))
        .getHandle();
  }

  void loadTable(NamedSource source) {
    Optional<ResolvedEntry> existing = find(source.name());
    if (existing.isEmpty()) {
      LanceTable table = LanceTable.newBuilder().setTableUrl(source.location().toString()).build();
      var _ =
          catalog.registerTable(
              RegisterTableRequest.newBuilder()
                  .setName(source.name())
                  .setProviderDetails(Any.pack(table, ""))
                  .build());
    } else if (existing.get().hasHandle() || !isAt(existing.get(), source.location())) {
      throw taken(source.name(), "another entry");
    }
    out.printf("Table %s: %s%n", source.name(), source.location());
  }

  private boolean isAt(ResolvedEntry table, Location location) {
    var request = ReadTableEntryRequest.newBuilder().setId(table.getDetails().getId()).build();
    Any provider = catalog.readTableEntry(request).getTable().getProviderDetails();
    try {
      Location registered = Location.parse(provider.unpack(LanceTable.class).getTableUrl());
      return AllowedRoots.resolve(registered)
          .resolve("")
          .equals(AllowedRoots.resolve(location).resolve(""));
    } catch (InvalidProtocolBufferException systemTable) {
      return false;
    }
  }

  private Optional<ResolvedEntry> find(String name) {
    try {
      return Optional.of(catalog.resolveEntry(EntryRef.newBuilder().setName(name).build()));
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() == Status.Code.NOT_FOUND) {
        return Optional.empty();
      }
      throw e;
    }
  }

  private static ReelhouseException taken(String name, String by) {
    return new ReelhouseException(
        ErrorCode.ALREADY_EXISTS,
        "The name '%s' belongs to %s; choose another with NAME=PATH".formatted(name, by));
  }
}
