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
import java.util.Objects;
import org.springframework.stereotype.Component;

/** Gives segments' thumbnails. A camera that has none says why, and costs the others nothing. */
@Component
public final class SegmentCameras {
  private static final int MAX_SEGMENTS = 100;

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

  public void send(
      Snapshot snapshot, GetThumbnailsRequest request, Replies<SegmentThumbnails> replies) {
    if (request.getSegmentIdsCount() > MAX_SEGMENTS) {
      throw ReelhouseException.invalid(
          "Ask for the thumbnails of at most " + MAX_SEGMENTS + " segments");
    }
    List<Segment> segments =
        request.getSegmentIdsList().stream().distinct().map(snapshot::segment).toList();
    List<Layer> layers = Snapshot.layersOf(segments);
    long storageId = snapshot.head().storageId();
    String noImages = make(storageId, images, layers);
    String noVideos =
        videos.hasDecoder()
            ? make(storageId, videos, layers)
            : "Thumbnails of video need ffmpeg on the server";
    for (Segment segment : segments) {
      List<CameraThumbnails> cameras = new ArrayList<>();
      for (Layer layer : segment.layers()) {
        cameras.addAll(read(images, layer, noImages));
        cameras.addAll(read(videos, layer, noVideos));
      }
      cameras.sort(
          Comparator.comparing((CameraThumbnails camera) -> camera.getFramesCount() == 0)
              .thenComparing(CameraThumbnails::getEntity));
      SegmentThumbnails.Builder reply = SegmentThumbnails.newBuilder().setSegmentId(segment.id());
      cameras.stream()
          .limit(request.getCoverOnly() ? 1 : cameras.size())
          .forEach(camera -> reply.addCameras(encode(camera, request)));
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

  private static Camera encode(CameraThumbnails stored, GetThumbnailsRequest request) {
    Camera.Builder camera =
        Camera.newBuilder().setEntity(stored.getEntity()).setProblem(stored.getProblem());
    List<Thumbnail> frames = stored.getFramesList();
    for (Thumbnail frame :
        request.getCoverOnly() && !frames.isEmpty()
            ? List.of(frames.get(frames.size() / 2))
            : frames) {
      camera.addFramesBuilder().setJpeg(frame.getJpeg()).putAllTimes(frame.getTimesMap());
    }
    return camera.build();
  }
}
