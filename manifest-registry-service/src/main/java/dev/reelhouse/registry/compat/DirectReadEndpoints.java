package dev.reelhouse.registry.compat;

import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.proto.common.EncoderVersion;
import dev.reelhouse.proto.common.RerunChunk;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.registry.FetchPartitionManifestCall;
import dev.reelhouse.proto.registry.FetchPartitionManifestReply;
import dev.reelhouse.proto.registry.GetChunksCall;
import dev.reelhouse.proto.registry.GetChunksReply;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.QueryDatasetCall;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.derived.LayerOpener;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.planning.NamedSegments;
import dev.reelhouse.registry.planning.QueryDatasetRequests;
import dev.reelhouse.registry.planning.SegmentManifest;
import dev.reelhouse.registry.scans.Scan;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.ByteRange;
import java.util.Arrays;
import java.util.List;
import org.springframework.stereotype.Component;

/** Chunks and manifests straight from the registry, without the gateway's fetch. */
@Component
final class DirectReadEndpoints implements RegistryEndpoints {
  private static final int PART_BYTES = 1 << 20;

  private final Snapshots snapshots;
  private final Packs packs;
  private final LayerOpener opener;

  DirectReadEndpoints(Snapshots snapshots, Packs packs, LayerOpener opener) {
    this.snapshots = snapshots;
    this.packs = packs;
    this.opener = opener;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.stream(ManifestRegistryServiceGrpc.getGetChunksMethod(), this::getChunks);
    rpcs.stream(ManifestRegistryServiceGrpc.getFetchPartitionManifestMethod(), this::scanManifest);
  }

  private void scanManifest(
      FetchPartitionManifestCall call, Replies<FetchPartitionManifestReply> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Segment segment =
        NamedSegments.view(snapshots, dataset, call.getId()).segment(call.getId().getId());
    SegmentManifest rows = new SegmentManifest(packs, dataset, segment);
    Scan scan =
        new Scan(
            rows.fields(),
            call.getScanParameters(),
            data -> replies.send(FetchPartitionManifestReply.newBuilder().setData(data).build()));
    rows.send(PART_BYTES, batch -> scan.accept(batch.get()));
    scan.finish();
  }

  private void getChunks(GetChunksCall call, Replies<GetChunksReply> replies) {
    QueryDatasetCall selection =
        QueryDatasetCall.newBuilder()
            .addAllPartitionIds(call.getPartitionIdsList())
            .addAllChunkIds(call.getChunkIdsList())
            .addAllEntityPaths(call.getEntityPathsList())
            .setQuery(call.getQuery())
            .build();
    QueryDatasetRequests.toQuery(
            selection,
            NamedSegments.view(
                snapshots, DatasetRef.of(call.getEntry()), call.getPartitionIdsList()))
        .run(
            packs,
            (layer, chosen) -> {
              List<ByteRange> frames =
                  Arrays.stream(chosen.chunks()).mapToObj(chosen.index()::frame).toList();
              StoredLayer stored = opener.among(List.of(layer)).apply(layer);
              stored
                  .file()
                  .forEachMessage(
                      stored.store(), frames, message -> replies.send(toReply(layer, message)));
              return true;
            });
  }

  private static GetChunksReply toReply(Layer layer, ArrowMsg message) {
    return GetChunksReply.newBuilder()
        .setPartitionId(Protos.segmentId(layer.segmentId()))
        .setChunk(
            RerunChunk.newBuilder()
                .setEncoderVersion(EncoderVersion.ENCODER_VERSION_V0)
                .setPayload(UnsafeByteOperations.unsafeWrap(Chunk.payload(message))))
        .build();
  }
}
