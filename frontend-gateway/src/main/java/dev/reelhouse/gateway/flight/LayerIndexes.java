package dev.reelhouse.gateway.flight;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.google.common.collect.Iterators;
import com.google.protobuf.ByteString;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.gateway.fetch.LayerFiles;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.rows.PlannedSegment;
import dev.reelhouse.proto.rows.ReadLayerIndexesCall;
import dev.reelhouse.proto.rows.RowPlan;
import dev.reelhouse.proto.rows.RowSchemaCall;
import dev.reelhouse.proto.rows.RowsServiceGrpc;
import dev.reelhouse.proto.rows.RowsServiceGrpc.RowsServiceBlockingStub;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.rows.KeyframeIndex;
import dev.reelhouse.rrd.rows.QuerySegment;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.storage.ObjectStore;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.stereotype.Component;

/** The schemas and chunk indexes that row queries need. Both are immutable, and so are cached. */
@Component
final class LayerIndexes {
  private static final int SEGMENTS_PER_CALL = 256;
  private static final long BYTES_PER_CALL = 8 << 20;

  /** About what a field and its metadata take on the heap. */
  private static final int FIELD_BYTES = 1500;

  private final RowsServiceBlockingStub registry;
  private final LayerFiles files;
  private final KeyframeIndexes keyframes;
  private final ObjectStore store;
  private final Cache<Long, ChunkIndex> indexes;
  private final Cache<ByteString, List<Field>> schemas;

  LayerIndexes(
      InternalChannels channels,
      LayerFiles files,
      KeyframeIndexes keyframes,
      ObjectStore store,
      MemoryBudget budget) {
    registry = RowsServiceGrpc.newBlockingStub(channels.registry());
    this.files = files;
    this.keyframes = keyframes;
    this.store = store;
    indexes = budget.cache("row_indexes", (_, index) -> 200L + index.block().capacity());
    schemas = budget.cache("row_schemas", (_, fields) -> FIELD_BYTES * (1L + fields.size()));
  }

  List<Field> fields(DatasetHandle dataset, RowPlan plan) {
    var call =
        RowSchemaCall.newBuilder()
            .setEntry(dataset)
            .setRevision(plan.getRevision())
            .setLiveVersion(plan.getLiveVersion());
    return schemas.get(
        plan.getSchemaId(),
        _ -> Dataframes.decode(registry.getRowSchema(call.build())).getFields());
  }

  /** The plan's segments, whose indexes are fetched as the reader comes to them. */
  Iterator<QuerySegment> segments(DatasetHandle dataset, RowPlan plan, Query query) {
    List<List<PlannedSegment>> groups = new ArrayList<>();
    long bytes = BYTES_PER_CALL;
    for (PlannedSegment segment : plan.getSegmentsList()) {
      if (bytes >= BYTES_PER_CALL || groups.getLast().size() == SEGMENTS_PER_CALL) {
        groups.add(new ArrayList<>());
        bytes = 0;
      }
      groups.getLast().add(segment);
      bytes += segment.getIndexBytes();
    }
    return Iterators.concat(
        Iterators.transform(groups.iterator(), group -> open(dataset, plan, group, query)));
  }

  private Iterator<QuerySegment> open(
      DatasetHandle dataset, RowPlan plan, List<PlannedSegment> group, Query query) {
    Map<Long, String> segmentIds = new HashMap<>();
    group.forEach(
        segment -> segment.getLayerIdsList().forEach(id -> segmentIds.put(id, segment.getId())));
    ReadLayerIndexesCall none =
        ReadLayerIndexesCall.newBuilder()
            .setEntry(dataset)
            .setRevision(plan.getRevision())
            .setLiveVersion(plan.getLiveVersion())
            .build();
    Map<Long, ChunkIndex> found =
        indexes.getAll(
            segmentIds.keySet(),
            missing -> {
              var call = none.toBuilder();
              missing.forEach(id -> call.putLayers(id, segmentIds.get(id)));
              return fetch(call.build());
            });
    // Only a loader's scattered samples repay reading all of a video for its keyframes.
    Supplier<Map<Long, KeyframeIndex>> keyframesByLayer =
        query.command.has("values")
            ? keyframes.of(none.toBuilder().putAllLayers(segmentIds).build(), found)
            : Map::of;
    long storageId = Handles.storageId(dataset);
    Function<Long, LayerFiles.Id> toId = id -> new LayerFiles.Id(storageId, id);
    Map<LayerFiles.Id, LayerFile> located =
        files.locate(segmentIds.keySet().stream().map(toId).toList());
    Function<Long, StoredLayer> toLayer =
        id -> {
          LayerFile file = requireNonNull(located.get(toId.apply(id)));
          // A frozen fork must not get cached chunks that another dataset read without checksums.
          long cacheId = file.checksums() == null ? id : ~id;
          return new StoredLayer(
              cacheId,
              requireNonNull(found.get(id)),
              file,
              store,
              () -> keyframesByLayer.get().get(id));
        };
    return Iterators.transform(
        group.iterator(),
        segment ->
            new QuerySegment(
                segment.getId(),
                segment.getLayerIdsList().stream().map(toLayer).toList(),
                query.values(segment)));
  }

  private Map<Long, ChunkIndex> fetch(ReadLayerIndexesCall call) {
    Map<Long, ChunkIndex> fetched = new HashMap<>();
    registry
        .readLayerIndexes(call)
        .forEachRemaining(
            layer ->
                fetched.put(
                    layer.getLayerId(),
                    new ChunkIndex(ByteBuffer.wrap(layer.getBlock().toByteArray()))));
    return fetched;
  }
}
