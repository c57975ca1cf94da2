package dev.reelhouse.registry.datasets;

import com.google.common.collect.Lists;
import com.google.protobuf.Empty;
import dev.reelhouse.proto.registry.DatasetCall;
import dev.reelhouse.proto.registry.LayerLocations;
import dev.reelhouse.proto.registry.LocateLayersCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.rrd.RegisteredFileProtos;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Rpcs;
import org.springframework.stereotype.Component;

/** What the catalog and the gateway need to know of datasets as a whole. */
@Component
final class DatasetEndpoints implements RegistryEndpoints {
  private final Heads heads;
  private final SnapshotCache snapshots;
  private final LayerRows layers;

  DatasetEndpoints(Heads heads, SnapshotCache snapshots, LayerRows layers) {
    this.heads = heads;
    this.snapshots = snapshots;
    this.layers = layers;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(
            ManifestRegistryServiceGrpc.getDescribeDatasetsMethod(),
            call -> heads.describe(call.getStorageIdsList()))
        .unary(ManifestRegistryServiceGrpc.getDropDatasetMethod(), this::drop)
        .unary(ManifestRegistryServiceGrpc.getLocateLayersMethod(), this::locate);
  }

  private Empty drop(DatasetCall call) {
    long storageId = Handles.storageId(call.getEntry());
    heads.drop(storageId);
    snapshots.forget(storageId);
    return Empty.getDefaultInstance();
  }

  private LayerLocations locate(LocateLayersCall call) {
    // Fails for a deleted dataset.
    Head head = heads.read(call.getStorageId());
    return LayerLocations.newBuilder()
        .setFrozen(head.frozen())
        .addAllLayers(
            Lists.transform(
                layers.locate(call.getStorageId(), call.getLayerIdsList()),
                RegisteredFileProtos::encode))
        .build();
  }
}
