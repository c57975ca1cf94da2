package dev.reelhouse.registry.planning;

import com.github.benmanes.caffeine.cache.Cache;
import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Workers;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.proto.common.ApplicationId;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.RrdManifest;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.rrd.schema.MergedColumns;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/**
 * The manifests of segments, in the parts that a viewer takes. A layer never changes, so the
 * encoding of the same layers is kept in memory.
 */
@Component
final class EncodedManifests {
  private static final int PART_BYTES = 1 << 20;
  private static final int MAX_PART_BYTES = 32 << 20;
  private static final int PARTS_AHEAD = 2;

  /** About 300,000 chunks. A larger manifest is only streamed. */
  private static final int MAX_KEPT_BYTES = 16 << 20;

  /** Chunk keys name the dataset, so a fork has manifests of its own. */
  private record Key(long storageId, String segmentId, List<Long> layerIds) {}

  private final Packs packs;
  private final Cache<Key, List<RrdManifest>> kept;

  EncodedManifests(Packs packs, MemoryBudget budget) {
    this.packs = packs;
    kept =
        budget.cache(
            "manifests",
            (_, parts) -> parts.stream().mapToLong(RrdManifest::getSerializedSize).sum());
  }

  void send(DatasetRef dataset, Segment segment, Consumer<RrdManifest> sink) {
    List<Long> layerIds = segment.layers().stream().map(Layer::id).toList();
    Key key = new Key(dataset.storageId(), segment.id(), layerIds);
    if (kept.getIfPresent(key) instanceof List<RrdManifest> parts) {
      parts.forEach(sink);
      return;
    }
    List<RrdManifest> parts = new ArrayList<>();
    AtomicLong bytes = new AtomicLong();
    encode(
        dataset,
        segment,
        part -> {
          sink.accept(part);
          if (bytes.addAndGet(part.getSerializedSize()) <= MAX_KEPT_BYTES) {
            parts.add(trimmed(part));
          }
        });
    if (bytes.get() <= MAX_KEPT_BYTES) {
      kept.put(key, parts);
    }
  }

  /** As {@link #send}, but keeps nothing. */
  void encode(DatasetRef dataset, Segment segment, Consumer<RrdManifest> sink) {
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
    Deque<CompletableFuture<DataframePart>> encoding = new ArrayDeque<>();
    Runnable sendNext =
        () -> sink.accept(common.toBuilder().setData(Workers.await(encoding.remove())).build());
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

  /** A compressed payload is a view of an array that is as large as the plain bytes. */
  private static RrdManifest trimmed(RrdManifest part) {
    ByteString payload = ByteString.copyFrom(part.getData().getPayload().asReadOnlyByteBuffer());
    return part.toBuilder().setData(part.getData().toBuilder().setPayload(payload)).build();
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
