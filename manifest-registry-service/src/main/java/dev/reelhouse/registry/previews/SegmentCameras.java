package dev.reelhouse.registry.previews;

import com.google.protobuf.InvalidProtocolBufferException;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.browse.Camera;
import dev.reelhouse.proto.browse.GetThumbnailsRequest;
import dev.reelhouse.proto.browse.SegmentThumbnails;
import dev.reelhouse.proto.thumbnails.CameraThumbnails;
import dev.reelhouse.proto.thumbnails.LayerThumbnails;
import dev.reelhouse.proto.thumbnails.Thumbnail;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.derived.DerivedData;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.stereotype.Component;

/** Gives segments' thumbnails. A camera that has none says why, and costs the others nothing. */
@Component
public final class SegmentCameras {
  private static final int MAX_SEGMENTS = 100;
  private static final int MAX_FRAMES = 32;

  private final DerivedData derived;
  private final Tasks tasks;
  private final ImageThumbnails images;
  private final VideoThumbnails videos;

  SegmentCameras(DerivedData derived, Tasks tasks, ImageThumbnails images, VideoThumbnails videos) {
    this.derived = derived;
    this.tasks = tasks;
    this.images = images;
    this.videos = videos;
  }

  public boolean isCamera(Field column) {
    return images.isCamera(column) || videos.isCamera(column);
  }

  public void send(
      Snapshot snapshot, GetThumbnailsRequest request, Replies<SegmentThumbnails> replies) {
    if (request.getSegmentIdsCount() > MAX_SEGMENTS) {
      throw ReelhouseException.invalid(
          "Ask for the thumbnails of at most " + MAX_SEGMENTS + " segments");
    }
    if (request.getTimesCount() > 0 && request.getTimesCount() != request.getSegmentIdsCount()) {
      throw ReelhouseException.invalid("Give no times, or one for each segment");
    }
    List<Segment> segments = request.getSegmentIdsList().stream().map(snapshot::segment).toList();
    List<Layer> layers =
        Snapshot.layersOf(
            request.getSegmentIdsList().stream().distinct().map(snapshot::segment).toList());
    long storageId = snapshot.head().storageId();
    String noImages = make(storageId, images, layers);
    String noVideos =
        videos.hasDecoder()
            ? make(storageId, videos, layers)
            : "Thumbnails of video need ffmpeg on the server";
    for (int i = 0; i < segments.size(); i++) {
      Segment segment = segments.get(i);
      List<CameraThumbnails> cameras = new ArrayList<>();
      for (Layer layer : segment.layers()) {
        cameras.addAll(read(images, layer, noImages));
        cameras.addAll(read(videos, layer, noVideos));
      }
      SegmentThumbnails.Builder reply = SegmentThumbnails.newBuilder().setSegmentId(segment.id());
      List<CameraThumbnails> joined = join(cameras);
      if (!request.getCoverOnly()) {
        joined.forEach(camera -> reply.addCameras(encode(camera, spread(camera.getFramesList()))));
      } else if (!joined.isEmpty()) {
        CameraThumbnails first = joined.getFirst();
        reply.addCameras(encode(first, cover(first.getFramesList(), request, i)));
      }
      replies.send(reply.build());
    }
  }

  /** Waits for the missing thumbnails, and gives what to say of a layer that still has none. */
  private String make(long storageId, ThumbnailDerivation kind, List<Layer> layers) {
    try {
      derived.start(storageId, kind, layers).ifPresent(tasks::await);
      return "The stored thumbnails cannot be read";
    } catch (ReelhouseException e) {
      Rpcs.checkNotCancelled();
      return Objects.toString(e.getMessage(), "");
    }
  }

  private List<CameraThumbnails> read(ThumbnailDerivation kind, Layer layer, String whyNone) {
    List<CameraThumbnails> found = new ArrayList<>();
    derived.forEachExisting(kind, List.of(layer), (_, bytes) -> found.addAll(parse(layer, bytes)));
    return !found.isEmpty()
        ? found
        : kind.cameras(layer).stream()
            .map(ComponentChunks::entityOf)
            .map(
                entity ->
                    CameraThumbnails.newBuilder().setEntity(entity).setProblem(whyNone).build())
            .toList();
  }

  private static List<CameraThumbnails> parse(Layer layer, ByteBuffer bytes) {
    try {
      return LayerThumbnails.parseFrom(bytes).getCamerasList();
    } catch (InvalidProtocolBufferException e) {
      throw new ReelhouseException(
          ErrorCode.DAMAGED_DATA, layer.describe() + " has thumbnails that cannot be read", e);
    }
  }

  /** A stream has one camera in many layers. Cameras that have frames come first. */
  private static List<CameraThumbnails> join(List<CameraThumbnails> ofLayers) {
    Map<String, CameraThumbnails.Builder> byEntity = new TreeMap<>();
    for (CameraThumbnails camera : ofLayers) {
      byEntity
          .computeIfAbsent(camera.getEntity(), _ -> CameraThumbnails.newBuilder())
          .mergeFrom(camera);
    }
    for (CameraThumbnails.Builder camera : byEntity.values()) {
      // A live part is often shorter than the time between two keyframes.
      if (camera.getFramesCount() > 0 && camera.getProblem().equals(VideoThumbnails.NO_KEYFRAME)) {
        camera.clearProblem();
      }
    }
    return byEntity.values().stream()
        .map(CameraThumbnails.Builder::build)
        .sorted(Comparator.comparing(camera -> camera.getFramesCount() == 0))
        .toList();
  }

  private static List<Thumbnail> spread(List<Thumbnail> frames) {
    int count = Math.min(MAX_FRAMES, frames.size());
    return IntStream.range(0, count).mapToObj(i -> frames.get(i * frames.size() / count)).toList();
  }

  private static List<Thumbnail> cover(
      List<Thumbnail> frames, GetThumbnailsRequest request, int place) {
    if (frames.isEmpty()) {
      return frames;
    }
    String timeline = request.getTimeline();
    return List.of(
        frames.stream()
            .filter(frame -> request.getTimesCount() > 0 && frame.containsTimes(timeline))
            .min(
                Comparator.comparingDouble(
                    frame ->
                        Math.abs(
                            (double) frame.getTimesOrThrow(timeline)
                                - (double) request.getTimes(place))))
            .orElse(frames.get(frames.size() / 2)));
  }

  private static Camera encode(CameraThumbnails stored, List<Thumbnail> frames) {
    Camera.Builder camera =
        Camera.newBuilder().setEntity(stored.getEntity()).setProblem(stored.getProblem());
    for (Thumbnail frame : frames) {
      camera.addFramesBuilder().setJpeg(frame.getJpeg()).putAllTimes(frame.getTimesMap());
    }
    return camera.build();
  }
}
