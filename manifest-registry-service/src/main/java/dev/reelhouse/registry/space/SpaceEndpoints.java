package dev.reelhouse.registry.space;

import dev.reelhouse.common.Nanos;
import dev.reelhouse.proto.space.RegistrySpaceServiceGrpc;
import dev.reelhouse.proto.space.StoredUpload;
import dev.reelhouse.registry.space.Uploads.Upload;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import java.util.Set;
import org.springframework.stereotype.Component;

/** The calls behind {@code reelhouse du} and {@code reelhouse uploads}. */
@Component
final class SpaceEndpoints implements BindableService {
  private final StorageMeter meter;
  private final Uploads uploads;
  private final UploadReferences references;

  SpaceEndpoints(StorageMeter meter, Uploads uploads, UploadReferences references) {
    this.meter = meter;
    this.uploads = uploads;
    this.references = references;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(RegistrySpaceServiceGrpc.getServiceDescriptor())
            .unary(
                RegistrySpaceServiceGrpc.getMeasureMethod(),
                call -> meter.measure(call.getTableUrlsByNameMap()))
            .stream(
                RegistrySpaceServiceGrpc.getListUploadsMethod(),
                (call, replies) -> {
                  Holders holders = references.find(call.getTableUrlsByNameMap());
                  uploads.list(call.getSelection()).stream()
                      .map(upload -> encode(upload, holders.of(upload.location())))
                      .filter(u -> !(call.getSelection().getOnlyUnused() && u.getFile().getUsed()))
                      .forEach(replies::send);
                })
            .stream(
                RegistrySpaceServiceGrpc.getRemoveUnusedUploadsMethod(),
                (call, replies) ->
                    uploads.removeUnused(
                        call.getSelection(),
                        call.getTableUrlsByNameMap(),
                        upload -> replies.send(encode(upload, Set.of()))))
            .build();
  }

  private static StoredUpload encode(Upload upload, Set<Holder> holders) {
    StoredUpload.Builder stored = StoredUpload.newBuilder();
    stored
        .getFileBuilder()
        .setKey(upload.key())
        .setSizeBytes(upload.size())
        .setUploadedAt(Protos.timestamp(Nanos.of(upload.uploadedAt())))
        .setUsed(!holders.isEmpty());
    for (Holder holder : holders) {
      if (holder.table().isEmpty()) {
        stored.addStorageIds(holder.storageId());
      } else {
        stored.getFileBuilder().addEntries(holder.table());
      }
    }
    return stored.build();
  }
}
