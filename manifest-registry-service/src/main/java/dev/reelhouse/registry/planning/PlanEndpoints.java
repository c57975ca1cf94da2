package dev.reelhouse.registry.planning;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.proto.cloud.DirectUrlMode;
import dev.reelhouse.proto.cloud.FindChunksRequest;
import dev.reelhouse.proto.cloud.FindChunksResponse;
import dev.reelhouse.proto.cloud.QueryDatasetResponse;
import dev.reelhouse.proto.registry.FindChunksCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.QueryDatasetCall;
import dev.reelhouse.registry.api.FirstReply;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.SegmentView;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.scans.Scan;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.index.ChunkRows;
import dev.reelhouse.rrd.index.ManifestWriter;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiPredicate;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.stereotype.Component;

/** The calls that say which chunks a query needs. */
@Component
final class PlanEndpoints implements RegistryEndpoints {
  private static final int ROWS_PER_BATCH = 4096;
  private static final byte[] FIND_CHUNKS_HEADER = Ipc.header(PlanRows.FIND_CHUNKS);

  private final Snapshots snapshots;
  private final Packs packs;
  private final DirectUrls directUrls;

  PlanEndpoints(Snapshots snapshots, Packs packs, DirectUrls directUrls) {
    this.snapshots = snapshots;
    this.packs = packs;
    this.directUrls = directUrls;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.stream(ManifestRegistryServiceGrpc.getFindChunksMethod(), this::findChunks).stream(
        ManifestRegistryServiceGrpc.getQueryDatasetMethod(), this::queryDataset);
  }

  private void findChunks(FindChunksCall call, Replies<FindChunksResponse> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    FindChunksRequest request = call.getRequest();
    SegmentView snapshot =
        NamedSegments.view(snapshots, dataset, FindChunksRequests.namedSegments(request));
    snapshot.checkClient(request.getClientMeta().getProtocolLevel());
    FirstReply first = new FirstReply(dataset.entryId(), snapshot.revision());
    plan(
        FindChunksRequests.toQuery(request, snapshot),
        PlanRows.forFindChunks(dataset.storageId(), FindChunksRequests.timeline(request)),
        allowedMode(snapshot, request.getDirectUrlMode()),
        ROWS_PER_BATCH,
        (batch, _) -> {
          var reply =
              FindChunksResponse.newBuilder()
                  .setData(Dataframes.wrap(Ipc.write(FIND_CHUNKS_HEADER, batch)));
          first.mark(reply::setMeta);
          replies.send(reply.build());
          return true;
        });
  }

  private void queryDataset(QueryDatasetCall call, Replies<QueryDatasetResponse> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    SegmentView snapshot = NamedSegments.view(snapshots, dataset, call.getPartitionIdsList());
    snapshot.checkClient(call.getClientProtocolLevel());
    ChunkQuery query = QueryDatasetRequests.toQuery(call, snapshot);
    ExtraColumns extras = new ExtraColumns(call);
    PlanRows rows = PlanRows.forQueryDataset(dataset.storageId(), extras.startTimelines(snapshot));
    List<Field> fixed = rows.rows().build().schema().getFields();
    ManifestWriter manifest = extras.needsManifest(fixed) ? manifestOf(query.layers()) : null;
    List<Field> available =
        extras.available(fixed, manifest == null ? List.of() : manifest.fields());

    FirstReply first = new FirstReply(dataset.entryId(), snapshot.revision());
    Scan scan =
        new Scan(
            available,
            extras.parameters(available),
            data -> {
              var reply = QueryDatasetResponse.newBuilder().setData(data);
              first.mark(reply::setMeta);
              replies.send(reply.build());
            });
    plan(
        query,
        rows,
        call.getDirectUrlMode() == DirectUrlMode.DIRECT_URL_MODE_UNSPECIFIED
            ? DirectUrlMode.DIRECT_URL_MODE_OMIT
            : allowedMode(snapshot, call.getDirectUrlMode()),
        manifest == null ? ROWS_PER_BATCH : 1 + Scan.BATCH_BYTES / manifest.rowBytes(),
        (batch, pieces) -> {
          List<Column> columns = new ArrayList<>(batch.columns());
          if (manifest != null) {
            columns.addAll(manifest.write(pieces).columns());
          }
          return scan.accept(Batch.of(batch.rows(), columns));
        });
    scan.finish();
  }

  /** A client that read the bucket itself would not check a frozen fork's checksums. */
  private static DirectUrlMode allowedMode(SegmentView snapshot, DirectUrlMode asked) {
    return snapshot.head().frozen() ? DirectUrlMode.DIRECT_URL_MODE_OMIT : asked;
  }

  private ManifestWriter manifestOf(List<Layer> layers) {
    ManifestWriter.Builder columns = new ManifestWriter.Builder();
    packs.forEach(
        layers,
        Layer::span,
        (_, index) -> {
          columns.add(index);
          return true;
        });
    return columns.build();
  }

  private void plan(
      ChunkQuery query,
      PlanRows rows,
      DirectUrlMode mode,
      int rowsPerBatch,
      BiPredicate<Batch, List<ChunkRows>> sink) {
    RowBatcher batcher =
        new RowBatcher(
            rowsPerBatch,
            (layers, pieces) -> {
              rows.rows().clear();
              for (int i = 0; i < layers.size(); i++) {
                rows.add(layers.get(i), pieces.get(i), directUrls.grant(layers.get(i), mode));
              }
              return sink.test(rows.rows().build(), pieces);
            });
    query.run(packs, batcher::add);
    batcher.finish();
  }
}
