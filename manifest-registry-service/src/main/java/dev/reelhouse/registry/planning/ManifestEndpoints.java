package dev.reelhouse.registry.planning;

import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.cloud.GetRrdManifestResponse;
import dev.reelhouse.proto.common.ApplicationId;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.RrdManifest;
import dev.reelhouse.proto.registry.GetRrdManifestCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.registry.api.FirstReply;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.SegmentView;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.rrd.schema.MergedColumns;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** The manifest of one segment: the chunks of all its layers, each with its key. */
@Component
final class ManifestEndpoints implements RegistryEndpoints {
  private static final int PART_BYTES = 1 << 20;
  private static final int MAX_PART_BYTES = 32 << 20;
  private static final int PARTS_AHEAD = 2;

  private final Snapshots snapshots;
  private final Packs packs;

  ManifestEndpoints(Snapshots snapshots, Packs packs) {
    this.snapshots = snapshots;
    this.packs = packs;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.stream(ManifestRegistryServiceGrpc.getGetRrdManifestMethod(), this::forViewer);
  }

  private void forViewer(GetRrdManifestCall call, Replies<GetRrdManifestResponse> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    SegmentView snapshot = NamedSegments.view(snapshots, dataset, call.getRequest().getSegmentId());
    snapshot.checkClient(call.getRequest().getClientMeta().getProtocolLevel());
    Segment segment = snapshot.segment(call.getRequest().getSegmentId().getId());
    HashedSchema schema = schemaOf(segment);
    RrdManifest common =
        RrdManifest.newBuilder()
            .setStoreId(
                StoreId.newBuilder()
                    .setKind(dataset.handle().getStoreKind())
                    .setRecordingId(segment.id())
                    .setApplicationId(ApplicationId.newBuilder().setId("reelhouse")))
            .setSorbetSchema(Dataframes.encode(schema.schema()))
            .setSorbetSchemaSha256(schema.id())
            .build();
    SegmentManifest rows = new SegmentManifest(packs, dataset, segment);
    byte[] header = Ipc.header(new Schema(rows.fields()));
    FirstReply first = new FirstReply(dataset.meta(snapshot));
    Deque<CompletableFuture<DataframePart>> encoding = new ArrayDeque<>();
    Runnable sendNext =
        () -> {
          var manifest = common.toBuilder().setData(Workers.await(encoding.remove()));
          var reply = GetRrdManifestResponse.newBuilder().setRrdManifest(manifest);
          first.mark(reply::setMeta);
          replies.send(reply.build());
        };
    // Every part repeats the schemas, which must stay a small share of it. A few parts are
    // built at a time.
    rows.send(
        Math.clamp(32L * common.getSerializedSize(), PART_BYTES, MAX_PART_BYTES),
        batch -> {
          encoding.add(
              CompletableFuture.supplyAsync(
                  () -> Dataframes.compress(Ipc.write(header, batch.get())), Workers.pool()));
          if (encoding.size() > PARTS_AHEAD) {
            sendNext.run();
          }
          return true;
        });
    while (!encoding.isEmpty()) {
      sendNext.run();
    }
  }

  private static HashedSchema schemaOf(Segment segment) {
    if (segment.layers().size() == 1) {
      return segment.layers().getFirst().schema();
    }
    MergedColumns merged = MergedColumns.EMPTY;
    for (Layer layer : segment.layers()) {
      merged = merged.plus(layer.schema(), 1);
    }
    return HashedSchema.of(merged.fields());
  }
}
