package dev.reelhouse.registry.checksums;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import dev.reelhouse.proto.registry.ChunkChecksumsCall;
import dev.reelhouse.proto.registry.ForkSegments;
import dev.reelhouse.proto.registry.ForkSegmentsCall;
import dev.reelhouse.proto.registry.FrozenForkServiceGrpc;
import dev.reelhouse.proto.registry.LayerChecksums;
import dev.reelhouse.registry.datasets.ForkRows;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.derived.DerivedData;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import java.util.List;
import org.springframework.stereotype.Component;

/** Gives the gateway the checksums of a frozen fork, and the catalog the segments of a new fork. */
@Component
final class FrozenForkEndpoints implements BindableService {
  private static final int IDS_AT_A_TIME = 2000;

  private final ContentChecksums checksums;
  private final LayerDigestDao digests;
  private final DerivedData derived;
  private final LayerRows layers;
  private final ForkRows forks;

  FrozenForkEndpoints(
      ContentChecksums checksums,
      LayerDigestDao digests,
      DerivedData derived,
      LayerRows layers,
      ForkRows forks) {
    this.checksums = checksums;
    this.digests = digests;
    this.derived = derived;
    this.layers = layers;
    this.forks = forks;
  }

  @Override
  public ServerServiceDefinition bindService() {
    Rpcs rpcs = new Rpcs(FrozenForkServiceGrpc.getServiceDescriptor());
    rpcs.stream(FrozenForkServiceGrpc.getReadChunkChecksumsMethod(), this::readChecksums);
    rpcs.stream(FrozenForkServiceGrpc.getListForkSegmentsMethod(), this::listSegments);
    return rpcs.build();
  }

  private void readChecksums(ChunkChecksumsCall call, Replies<LayerChecksums> replies) {
    for (List<Long> ids : Lists.partition(call.getLayerIdsList(), IDS_AT_A_TIME)) {
      List<Layer> taken = layers.withIds(digests.find(ids).keySet());
      derived.forEach(
          call.getStorageId(),
          checksums,
          taken,
          (layer, bytes) ->
              replies.send(
                  LayerChecksums.newBuilder()
                      .setLayerId(layer.id())
                      .setChecksums(ByteString.copyFrom(bytes))
                      .build()));
    }
  }

  private void listSegments(ForkSegmentsCall call, Replies<ForkSegments> replies) {
    for (List<String> ids :
        Iterables.partition(forks.segmentIds(call.getStorageId()), IDS_AT_A_TIME)) {
      replies.send(ForkSegments.newBuilder().addAllIds(ids).build());
    }
  }
}
