package dev.reelhouse.registry.planning;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.cloud.GetRrdManifestResponse;
import dev.reelhouse.proto.common.ApplicationId;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.common.SegmentId;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.RrdManifest;
import dev.reelhouse.proto.registry.FetchPartitionManifestCall;
import dev.reelhouse.proto.registry.FetchPartitionManifestReply;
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
import dev.reelhouse.registry.scans.Scan;
import dev.reelhouse.rrd.ChunkAddress;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.ChunkRows;
import dev.reelhouse.rrd.index.ManifestWriter;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.rrd.schema.MergedColumns;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.ByteRange;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Field;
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
    rpcs.stream(ManifestRegistryServiceGrpc.getGetRrdManifestMethod(), this::forViewer).stream(
        ManifestRegistryServiceGrpc.getFetchPartitionManifestMethod(), this::scan);
  }

  private void forViewer(GetRrdManifestCall call, Replies<GetRrdManifestResponse> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    SegmentView snapshot = including(dataset, call.getRequest().getSegmentId());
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
    Rows rows = new Rows(dataset, segment);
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

  private void scan(FetchPartitionManifestCall call, Replies<FetchPartitionManifestReply> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Rows rows = new Rows(dataset, including(dataset, call.getId()).segment(call.getId().getId()));
    Scan scan =
        new Scan(
            rows.fields(),
            call.getScanParameters(),
            data -> replies.send(FetchPartitionManifestReply.newBuilder().setData(data).build()));
    rows.send(PART_BYTES, batch -> scan.accept(batch.get()));
    scan.finish();
  }

  private SegmentView including(DatasetRef dataset, SegmentId id) {
    if (!id.hasId()) {
      throw ReelhouseException.invalid("The segment id is missing");
    }
    return snapshots.view(dataset, null, List.of(id.getId()));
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

  /** The rows of a segment's manifest, layer after layer: the viewer lets the last static win. */
  private final class Rows {
    private final long storageId;
    private final List<Layer> layers;
    private final List<ChunkIndex> indexes = new ArrayList<>();
    private final ManifestWriter writer;

    Rows(DatasetRef dataset, Segment segment) {
      storageId = dataset.storageId();
      layers = segment.layers();
      packs.forEach(layers, Layer::span, (_, index) -> indexes.add(index));
      writer = ManifestWriter.of(indexes);
    }

    List<Field> fields() {
      return Stream.concat(writer.fields().stream(), Stream.of(PlanRows.CHUNK_KEY)).toList();
    }

    /** The sink may build each part on any thread. */
    void send(int partBytes, Predicate<Supplier<Batch>> sink) {
      RowBatcher parts =
          new RowBatcher(
              1 + partBytes / writer.rowBytes(),
              (owners, pieces) -> sink.test(() -> build(owners, pieces)));
      for (int i = 0; i < layers.size(); i++) {
        parts.add(layers.get(i), ChunkRows.all(indexes.get(i)).getFirst());
      }
      parts.finish();
    }

    private Batch build(List<Layer> owners, List<ChunkRows> pieces) {
      ColumnBuilder keys = new ColumnBuilder(PlanRows.CHUNK_KEY);
      int rows = pieces.stream().mapToInt(piece -> piece.chunks().length).sum();
      keys.reserve(rows, (long) rows * ChunkAddress.BYTES);
      ByteBuffer key = ByteBuffer.allocate(ChunkAddress.BYTES).order(LITTLE_ENDIAN);
      for (int i = 0; i < pieces.size(); i++) {
        long layerId = owners.get(i).id();
        for (int chunk : pieces.get(i).chunks()) {
          ByteRange frame = pieces.get(i).index().frame(chunk);
          new ChunkAddress(storageId, layerId, frame.offset(), frame.length()).write(key);
          keys.addBytes(key, 0, ChunkAddress.BYTES);
        }
      }
      List<Column> columns = new ArrayList<>(writer.write(pieces).columns());
      columns.add(keys.build());
      return Batch.of(rows, columns);
    }
  }
}
