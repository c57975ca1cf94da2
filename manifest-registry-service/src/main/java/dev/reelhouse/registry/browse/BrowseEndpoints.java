package dev.reelhouse.registry.browse;

import com.google.common.primitives.Floats;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.browse.ColumnNames;
import dev.reelhouse.proto.browse.DatasetSummary;
import dev.reelhouse.proto.browse.EntityOutline;
import dev.reelhouse.proto.browse.ListTasksRequest;
import dev.reelhouse.proto.browse.OutlineSegmentRequest;
import dev.reelhouse.proto.browse.SegmentOutline;
import dev.reelhouse.proto.browse.SegmentSignals;
import dev.reelhouse.proto.browse.TaskList;
import dev.reelhouse.proto.browse.TimelineRange;
import dev.reelhouse.proto.registry.BrowseCall;
import dev.reelhouse.proto.registry.RegistryBrowseServiceGrpc;
import dev.reelhouse.registry.checksums.ContentChecksums;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.previews.SegmentCameras;
import dev.reelhouse.registry.previews.SegmentPlots;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.index.Outline;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.tasks.TaskRpcs;
import dev.reelhouse.tasks.TaskState;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.stereotype.Component;

/** Serves {@code RegistryBrowseService}. */
@Component
final class BrowseEndpoints implements BindableService {
  private static final int MAX_ENTITIES = 500;
  private static final int DENSITY_PARTS = 200;

  private final Snapshots snapshots;
  private final SegmentPages pages;
  private final Packs packs;
  private final Tasks tasks;
  private final ContentChecksums checksums;
  private final SegmentCameras cameras;
  private final SegmentPlots plots;

  BrowseEndpoints(
      Snapshots snapshots,
      SegmentPages pages,
      Packs packs,
      Tasks tasks,
      ContentChecksums checksums,
      SegmentCameras cameras,
      SegmentPlots plots) {
    this.checksums = checksums;
    this.cameras = cameras;
    this.plots = plots;
    this.snapshots = snapshots;
    this.pages = pages;
    this.packs = packs;
    this.tasks = tasks;
  }

  @Override
  public ServerServiceDefinition bindService() {
    Rpcs rpcs = new Rpcs(RegistryBrowseServiceGrpc.getServiceDescriptor());
    rpcs.unary(RegistryBrowseServiceGrpc.getSummarizeDatasetMethod(), this::summarize);
    rpcs.stream(
        RegistryBrowseServiceGrpc.getListSegmentsMethod(),
        (call, replies) -> pages.list(snapshot(call), call.getSegments(), replies));
    rpcs.unary(RegistryBrowseServiceGrpc.getOutlineSegmentMethod(), this::outline);
    rpcs.unary(RegistryBrowseServiceGrpc.getListTasksMethod(), this::listTasks);
    rpcs.unary(RegistryBrowseServiceGrpc.getListColumnsMethod(), this::listColumns);
    rpcs.stream(
        RegistryBrowseServiceGrpc.getGetThumbnailsMethod(),
        (call, replies) -> cameras.send(snapshot(call), call.getThumbnails(), replies));
    rpcs.unary(RegistryBrowseServiceGrpc.getPlotSegmentMethod(), this::plot);
    return rpcs.build();
  }

  private Snapshot snapshot(BrowseCall call) {
    return snapshots.newest(DatasetRef.of(call.getEntry()));
  }

  private DatasetSummary summarize(BrowseCall call) {
    Snapshot snapshot = snapshot(call);
    List<Layer> layers = Snapshot.layersOf(snapshot.segments().values());
    long entities =
        snapshot.columns().fields().stream()
            .map(field -> field.getMetadata().get(Sorbet.ENTITY_PATH))
            .filter(Objects::nonNull)
            .distinct()
            .count();
    DatasetSummary.Builder summary = DatasetSummary.newBuilder();
    if (snapshot.head().frozen()) {
      ContentChecksums.Progress progress = checksums.progress(snapshot);
      summary.setChecksummedLayers(progress.layersDone());
      progress.digest().ifPresent(summary::setDigest);
    }
    return summary
        .setRevision(snapshot.revision())
        .setFrozen(snapshot.head().frozen())
        .setSegments(snapshot.segments().size())
        .setLayers(layers.size())
        .setChunks(layers.stream().mapToLong(Layer::chunks).sum())
        .setSizeBytes(layers.stream().mapToLong(Layer::chunkBytes).sum())
        .setIncompleteLayers((int) layers.stream().filter(SegmentPages::isIncomplete).count())
        .setLiveSegments(
            (int)
                layers.stream()
                    .filter(SegmentPages::isLive)
                    .map(Layer::segmentId)
                    .distinct()
                    .count())
        .setHasCameras(snapshot.columns().fields().stream().anyMatch(cameras::isCamera))
        .setEntities((int) entities)
        .addAllTimelines(snapshot.columns().timelines().stream().map(Timeline::name).toList())
        .build();
  }

  private ColumnNames listColumns(BrowseCall call) {
    Snapshot snapshot = snapshot(call);
    ColumnNames.Builder reply =
        ColumnNames.newBuilder().addAllSegmentColumns(pages.columns(snapshot));
    for (Field field : snapshot.columns().fields()) {
      if (field.getName().startsWith("/")
          && !field.getName().startsWith("/__")
          && field.getChildren().size() == 1
          && field.getChildren().getFirst().getType().equals(Fields.UTF8)) {
        reply.addTextColumns(field.getName());
      }
    }
    return reply.build();
  }

  private SegmentOutline outline(BrowseCall call) {
    OutlineSegmentRequest request = call.getOutline();
    List<Layer> layers = snapshot(call).segment(request.getSegmentId()).layers();
    Outline outline = new Outline(layers.stream().map(layer -> packs.index(layer.span())).toList());
    Optional<Outline.Range> shown = choose(outline.ranges(), request);
    var reply = SegmentOutline.newBuilder().setTotalEntities(outline.entities().size());
    outline.ranges().forEach(range -> reply.addTimelines(encode(range)));
    shown.ifPresent(range -> reply.setTimeline(encode(range)));
    for (var named : outline.entities().entrySet().stream().limit(MAX_ENTITIES).toList()) {
      Outline.Entity entity = named.getValue();
      EntityOutline.Builder row =
          reply
              .addEntitiesBuilder()
              .setPath(named.getKey())
              .setChunks(entity.chunks())
              .setRows(entity.rows())
              .setSizeBytes(entity.bytes())
              .setHasStatic(entity.hasStatic());
      shown.ifPresent(
          range -> row.addAllDensity(Floats.asList(entity.density(range, DENSITY_PARTS))));
    }
    return reply.build();
  }

  private SegmentSignals plot(BrowseCall call) {
    Snapshot snapshot = snapshot(call);
    Segment segment = snapshot.segment(call.getOutline().getSegmentId());
    Outline outline =
        new Outline(segment.layers().stream().map(layer -> packs.index(layer.span())).toList());
    return choose(outline.ranges(), call.getOutline())
        .map(range -> plots.draw(snapshot.head().storageId(), segment, range))
        .orElse(SegmentSignals.getDefaultInstance());
  }

  private static Optional<Outline.Range> choose(
      List<Outline.Range> ranges, OutlineSegmentRequest request) {
    if (!request.hasTimeline()) {
      return ranges.stream()
          .min(Comparator.comparing(range -> range.timeline().name().startsWith("log_")));
    }
    String name = request.getTimeline();
    return Optional.of(
        ranges.stream()
            .filter(range -> range.timeline().name().equals(name))
            .findFirst()
            .orElseThrow(
                () -> ReelhouseException.notFound("The segment has no timeline '" + name + "'")));
  }

  private static TimelineRange encode(Outline.Range range) {
    return TimelineRange.newBuilder()
        .setName(range.timeline().name())
        .setKind(range.timeline().kind().label())
        .setStart(range.start())
        .setEnd(range.end())
        .build();
  }

  private TaskList listTasks(BrowseCall call) {
    // Refuses a dataset that has been dropped.
    var _ = snapshot(call);
    long storageId = DatasetRef.of(call.getEntry()).storageId();
    ListTasksRequest request = call.getTasks();
    TaskList.Builder reply = TaskList.newBuilder().putAllCounts(tasks.countByStatus(storageId));
    long limit = Integer.toUnsignedLong(request.getLimit());
    for (TaskState task : tasks.newest(storageId, request.getProblemsOnly(), limit)) {
      reply.addTasks(TaskRpcs.toRow(task));
    }
    return reply.build();
  }
}
