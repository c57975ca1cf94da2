package dev.reelhouse.registry.scans;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import com.google.protobuf.ByteString;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.GetDatasetManifestSchemaResponse;
import dev.reelhouse.proto.cloud.GetDatasetSchemaResponse;
import dev.reelhouse.proto.cloud.GetSchemasResponse;
import dev.reelhouse.proto.cloud.GetSegmentTableSchemaResponse;
import dev.reelhouse.proto.cloud.LayerNameFilter;
import dev.reelhouse.proto.cloud.ScanDatasetManifestResponse;
import dev.reelhouse.proto.cloud.ScanSegmentTableResponse;
import dev.reelhouse.proto.cloud.SegmentIdFilter;
import dev.reelhouse.proto.common.SchemaId;
import dev.reelhouse.proto.registry.DatasetCall;
import dev.reelhouse.proto.registry.GetSchemasCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.ScanCall;
import dev.reelhouse.registry.api.FirstReply;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.SegmentView;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** The schemas of a dataset, and the scans of its segments and layers. */
@Component
final class ScanEndpoints implements RegistryEndpoints {
  private static final int MAX_SCHEMA_IDS = 1024;

  private final Snapshots snapshots;
  private final LayerTables tables;

  /** Readers ask for the schema before each query. The list is the same until a column changes. */
  private final LoadingCache<List<Field>, dev.reelhouse.proto.common.Schema> encoded =
      Caffeine.newBuilder().weakKeys().build(fields -> Dataframes.encode(new Schema(fields)));

  ScanEndpoints(Snapshots snapshots, LayerTables tables) {
    this.snapshots = snapshots;
    this.tables = tables;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs
        .unary(ManifestRegistryServiceGrpc.getGetDatasetSchemaMethod(), this::datasetSchema)
        .unary(ManifestRegistryServiceGrpc.getGetPartitionTableSchemaMethod(), this::segmentSchema)
        .unary(ManifestRegistryServiceGrpc.getGetDatasetManifestSchemaMethod(), this::layerSchema)
        .stream(ManifestRegistryServiceGrpc.getScanPartitionTableMethod(), this::scanSegments)
        .stream(ManifestRegistryServiceGrpc.getScanDatasetManifestMethod(), this::scanLayers)
        .stream(ManifestRegistryServiceGrpc.getGetSchemasMethod(), this::schemasOfLayers);
  }

  private GetDatasetSchemaResponse datasetSchema(DatasetCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    SegmentView snapshot = snapshots.view(dataset, null, List.of());
    return GetDatasetSchemaResponse.newBuilder()
        .setSchema(encoded.get(snapshot.columns().fields()))
        .setMeta(FirstReply.meta(dataset.entryId(), snapshot.revision()))
        .build();
  }

  private GetSegmentTableSchemaResponse segmentSchema(DatasetCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Snapshot snapshot = snapshots.newest(dataset);
    return GetSegmentTableSchemaResponse.newBuilder()
        .setSchema(Dataframes.encode(new Schema(tables.segments(snapshot).fields())))
        .setMeta(FirstReply.meta(dataset.entryId(), snapshot.revision()))
        .build();
  }

  private GetDatasetManifestSchemaResponse layerSchema(DatasetCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Snapshot snapshot = snapshots.newest(dataset);
    return GetDatasetManifestSchemaResponse.newBuilder()
        .setSchema(Dataframes.encode(new Schema(tables.layers(snapshot).fields())))
        .setMeta(FirstReply.meta(dataset.entryId(), snapshot.revision()))
        .build();
  }

  private void scanSegments(ScanCall call, Replies<ScanSegmentTableResponse> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Snapshot snapshot = snapshots.newest(dataset);
    FirstReply first = new FirstReply(dataset.entryId(), snapshot.revision());
    tables
        .segments(snapshot)
        .scan(
            select(snapshot, call.getSegmentIdFilter()).map(Segment::layers).iterator(),
            call.getScanParameters(),
            data -> {
              var reply = ScanSegmentTableResponse.newBuilder().setData(data);
              first.mark(reply::setMeta);
              replies.send(reply.build());
            });
  }

  private void scanLayers(ScanCall call, Replies<ScanDatasetManifestResponse> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Snapshot snapshot = snapshots.newest(dataset);
    FirstReply first = new FirstReply(dataset.entryId(), snapshot.revision());
    LayerNameFilter filter = call.getLayerNameFilter();
    Set<String> names =
        Set.copyOf(
            (filter.hasScanOnly() ? filter.getScanOnly() : filter.getSkip()).getLayerNamesList());
    tables
        .layers(snapshot)
        .scan(
            select(snapshot, call.getSegmentIdFilter())
                .flatMap(segment -> segment.layers().stream())
                .filter(layer -> names.contains(layer.name()) == filter.hasScanOnly())
                .map(List::of)
                .iterator(),
            call.getScanParameters(),
            data -> {
              var reply = ScanDatasetManifestResponse.newBuilder().setData(data);
              first.mark(reply::setMeta);
              replies.send(reply.build());
            });
  }

  private static Stream<Segment> select(Snapshot snapshot, SegmentIdFilter filter) {
    if (filter.hasScanOnly()) {
      return snapshot.segments(filter.getScanOnly().getSegmentIdsList()).stream();
    }
    Set<String> skipped = Set.copyOf(filter.getSkip().getSegmentIdsList());
    return snapshot.segments().values().stream().filter(segment -> !skipped.contains(segment.id()));
  }

  private void schemasOfLayers(GetSchemasCall call, Replies<GetSchemasResponse> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Snapshot snapshot = snapshots.newest(dataset);
    List<SchemaId> ids = call.getRequest().getSchemaIdsList();
    if (ids.size() > MAX_SCHEMA_IDS || ids.stream().anyMatch(id -> id.getSha256().size() != 32)) {
      throw ReelhouseException.invalid(
          "schema_ids takes at most " + MAX_SCHEMA_IDS + " ids, each of 32 bytes");
    }
    Set<ByteString> wanted = ids.stream().map(SchemaId::getSha256).collect(Collectors.toSet());
    FirstReply first = new FirstReply(dataset.entryId(), snapshot.revision());
    for (HashedSchema schema : snapshot.columns().schemas()) {
      if (wanted.contains(schema.id())) {
        var reply =
            GetSchemasResponse.newBuilder()
                .setSchemaId(SchemaId.newBuilder().setSha256(schema.id()))
                .setSchema(Dataframes.encode(schema.schema()));
        first.mark(reply::setMeta);
        replies.send(reply.build());
      }
    }
  }
}
