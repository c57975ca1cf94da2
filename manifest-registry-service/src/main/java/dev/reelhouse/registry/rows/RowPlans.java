package dev.reelhouse.registry.rows;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.proto.rows.LayerIndex;
import dev.reelhouse.proto.rows.PlanRowsCall;
import dev.reelhouse.proto.rows.PlannedSegment;
import dev.reelhouse.proto.rows.ReadLayerIndexesCall;
import dev.reelhouse.proto.rows.RowPlan;
import dev.reelhouse.proto.rows.RowSchemaCall;
import dev.reelhouse.proto.rows.SegmentChoice;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.SegmentView;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.scans.LayerTables;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Replies;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Tells the gateway which layers a row query reads, and gives it their schema and indexes. */
@Component
public final class RowPlans {
  private final Snapshots snapshots;
  private final LayerTables tables;
  private final Packs packs;

  /** A snapshot's list of fields is the same object until a column changes. */
  private final LoadingCache<List<Field>, ByteString> schemaIds =
      Caffeine.newBuilder()
          .weakKeys()
          .build(
              fields ->
                  ByteString.copyFrom(
                      Hashing.sha256().hashBytes(Ipc.header(new Schema(fields))).asBytes()));

  RowPlans(Snapshots snapshots, LayerTables tables, Packs packs) {
    this.snapshots = snapshots;
    this.tables = tables;
    this.packs = packs;
  }

  RowPlan plan(PlanRowsCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Long revision = call.hasRevision() ? call.getRevision() : null;
    SegmentChoice choice = call.getSegments();
    if (revision != null && call.getLiveVersion() != 0) {
      Snapshot snapshot = snapshots.at(dataset, revision, call.getLiveVersion());
      return plan(snapshot, choose(snapshot, choice), call.getTimeline());
    }
    if (choice.getOnlyListed() && choice.getWhere().isBlank()) {
      SegmentView view = snapshots.view(dataset, revision, choice.getIdsList());
      return plan(view, view.segments(choice.getIdsList()), call.getTimeline());
    }
    Snapshot snapshot =
        revision == null ? snapshots.newest(dataset) : snapshots.at(dataset, revision);
    return plan(snapshot, choose(snapshot, choice), call.getTimeline());
  }

  private RowPlan plan(SegmentView dataset, Collection<Segment> segments, String timeline) {
    RowPlan.Builder plan =
        RowPlan.newBuilder()
            .setRevision(dataset.revision())
            .setLiveVersion(dataset.head().liveVersion())
            .setSchemaId(schemaIds.get(dataset.columns().fields()));
    segments.forEach(segment -> plan.addSegments(describe(segment, timeline)));
    return plan.build();
  }

  public Collection<Segment> choose(Snapshot snapshot, SegmentChoice choice) {
    if (choice.getWhere().isBlank()) {
      return choice.getOnlyListed()
          ? snapshot.segments(choice.getIdsList())
          : snapshot.segments().values();
    }
    Set<String> listed = new HashSet<>(choice.getIdsList());
    return tables.select(snapshot, Filter.parse(choice.getWhere())).stream()
        .filter(segment -> !choice.getOnlyListed() || listed.contains(segment.id()))
        .toList();
  }

  private static PlannedSegment describe(Segment segment, String timeline) {
    PlannedSegment.Builder planned =
        PlannedSegment.newBuilder()
            .setId(segment.id())
            .setStart(Long.MAX_VALUE)
            .setEnd(Long.MIN_VALUE);
    for (Layer layer : segment.layers()) {
      planned
          .addLayerIds(layer.id())
          .setChunkBytes(planned.getChunkBytes() + layer.chunkBytes())
          .setIndexBytes(planned.getIndexBytes() + layer.span().indexBytes());
      for (int i = 0; i < layer.schema().timelines().size(); i++) {
        if (layer.schema().timelines().get(i).name().equals(timeline)) {
          planned
              .setStart(Math.min(planned.getStart(), layer.ranges()[2 * i]))
              .setEnd(Math.max(planned.getEnd(), layer.ranges()[2 * i + 1]));
        }
      }
    }
    return planned.build();
  }

  dev.reelhouse.proto.common.Schema schema(RowSchemaCall call) {
    SegmentView view =
        planned(
            DatasetRef.of(call.getEntry()), call.getRevision(), call.getLiveVersion(), List.of());
    return Dataframes.encode(new Schema(view.columns().fields()));
  }

  private SegmentView planned(
      DatasetRef dataset, long revision, long liveVersion, Collection<String> segmentIds) {
    return liveVersion == 0
        ? snapshots.view(dataset, revision, segmentIds)
        : snapshots.at(dataset, revision, liveVersion);
  }

  void indexes(ReadLayerIndexesCall call, Replies<LayerIndex> replies) {
    Set<String> segmentIds = new HashSet<>(call.getLayersMap().values());
    SegmentView view =
        planned(
            DatasetRef.of(call.getEntry()), call.getRevision(), call.getLiveVersion(), segmentIds);
    List<Layer> layers = Snapshot.layersOf(view.segments(segmentIds));
    layers.removeIf(layer -> !call.containsLayers(layer.id()));
    packs.forEach(
        layers,
        Layer::span,
        (layer, index) -> {
          ByteString block = UnsafeByteOperations.unsafeWrap(index.block());
          replies.send(LayerIndex.newBuilder().setLayerId(layer.id()).setBlock(block).build());
          return true;
        });
  }
}
