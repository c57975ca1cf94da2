package dev.reelhouse.cli.export;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import dev.reelhouse.video.BFrames;
import dev.reelhouse.video.Keyframes;
import dev.reelhouse.video.Mp4Track;
import dev.reelhouse.video.VideoCodec;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One camera's packets of an episode: first as they were logged, then one for each row. */
final class CameraClip implements AutoCloseable {
  /** LeRobot takes its statistics from at least this many frames of an episode. */
  private static final int SAMPLED_FRAMES = 100;

  /** So many groups of pictures are spread well enough to take those frames from their starts. */
  private static final int SAMPLED_GROUPS = 20;

  private static final int PNG_MAGIC = 0x89;
  private static final int JPEG_MAGIC = 0xFF;

  final LeRobotMapping.CameraFeature camera;
  PixelHistogram histogram = new PixelHistogram();
  int width;
  int height;
  boolean isCopy;

  /** The most rows in a row that show one picture. */
  int longestHold;

  private final double fps;
  private final Path scratch;
  private final List<Long> times = new ArrayList<>();
  private final List<Integer> keyframes = new ArrayList<>();

  /** Some packet seems not to hold one picture, which only decoding all of them can settle. */
  private boolean hasOddPacket;

  private @Nullable VideoCodec codec;
  private @Nullable BFrames bFrames;
  private @Nullable RawFormat raw;
  private @Nullable PacketFile packets;

  CameraClip(LeRobotMapping.CameraFeature camera, double fps, Path scratch) {
    this.camera = camera;
    this.fps = fps;
    this.scratch = scratch;
  }

  /** Fetches the span, from the frame that shows at its start. */
  void fetch(LeRobotMapping mapping, String segment, ExportSource.TimeSpan span)
      throws IOException {
    if (camera.component().equals(LeRobotMapping.VIDEO)) {
      List<?> fourcc = mapping.latest(segment, camera.entity() + ":VideoStream:codec");
      codec =
          VideoCodec.ofFourcc(!fourcc.isEmpty() && fourcc.getFirst() instanceof Long n ? n : 0)
              .orElseThrow(
                  () ->
                      ReelhouseException.invalid(
                          camera.entity() + " has no known VideoStream:codec"));
      bFrames = new BFrames(codec);
    }
    if (camera.component().equals(LeRobotMapping.RAW_IMAGE)) {
      List<?> formats = mapping.latest(segment, camera.entity() + ":Image:format");
      raw =
          RawFormat.of(
              camera.entity(),
              !formats.isEmpty() && formats.getFirst() instanceof Map<?, ?> format
                  ? format
                  : Map.of());
    }
    String index = mapping.timeline.name();
    long[] start = {span.start()};
    mapping
        .cells(segment, camera.column(), "latest_at", "at", span.start())
        .forEachRow(row -> start[0] = row.apply(index) instanceof Long time ? time : start[0]);
    Iterator<Batch> batches =
        mapping
            .cells(segment, camera.column(), "range", "range", List.of(start[0], span.end()))
            .batches();
    while (batches.hasNext()) {
      Batch batch = batches.next();
      Column cells = batch.columns().getLast();
      Column at = requireNonNull(batch.find(index));
      for (int row = 0; row < batch.rows(); row++) {
        for (int item = cells.offset(row);
            item < cells.offset(row + 1) && !at.isNull(row);
            item++) {
          add(EntityTable.blob(cells.items(), item), at.getLong(row));
        }
      }
    }
    if (packets == null) {
      throw ReelhouseException.invalid(camera.entity() + " has no picture that can be decoded");
    }
  }

  private void add(ByteBuffer packet, long time) throws IOException {
    boolean isKeyframe = codec == null || Keyframes.isKeyframe(codec, packet);
    if (!packet.hasRemaining() || (packets == null && !isKeyframe)) {
      return;
    }
    if (bFrames != null && bFrames.isIn(packet)) {
      throw ReelhouseException.invalid(
          "%s has a B-frame at %d, so rows would get the wrong pictures. A VideoStream must have none"
              .formatted(camera.entity(), time));
    }
    if (raw != null && packet.remaining() != raw.bytes()) {
      throw ReelhouseException.invalid(
          "%s has %d bytes at %d, and a picture of %dx%d has %d"
              .formatted(
                  camera.entity(),
                  packet.remaining(),
                  time,
                  raw.width(),
                  raw.height(),
                  raw.bytes()));
    }
    if (packets == null) {
      packets =
          raw != null
              ? new PacketFile(scratch, raw, fps)
              : new PacketFile(scratch, codecName(packet), fps);
    }
    if (isKeyframe) {
      keyframes.add(times.size());
    }
    hasOddPacket |=
        codec != null && codec.hasNalUnits() && Keyframes.countPictures(codec, packet) != 1;
    times.add(time);
    packets.add(packet);
  }

  private String codecName(ByteBuffer first) {
    if (codec != null) {
      return codec == VideoCodec.H265 ? "hevc" : codec.name().toLowerCase(Locale.ROOT);
    }
    return switch (first.get(0) & 0xFF) {
      case PNG_MAGIC -> "png";
      case JPEG_MAGIC -> "mjpeg";
      default -> throw ReelhouseException.invalid(camera.entity() + " is neither JPEG nor PNG");
    };
  }

  long firstTime() {
    return times.getFirst();
  }

  /**
   * How far its latest packet lags behind a steady rate from its first one. It is 0 unless each is
   * within half a period of its place.
   */
  long jitter(double period) {
    double latest = 0;
    for (int i = 0; i < times.size(); i++) {
      double lag = (double) (times.get(i) - firstTime()) - i * period;
      if (Math.abs(lag) >= period / 2) {
        return 0;
      }
      latest = Math.max(latest, lag);
    }
    return (long) Math.ceil(latest);
  }

  PacketFile packets() {
    return requireNonNull(packets);
  }

  /** Afterwards packet i is the latest picture at {@code rowTimes[i]}. More packets may follow. */
  void align(long[] rowTimes) throws IOException {
    int[] shown = new int[rowTimes.length];
    for (int row = 0, packet = 0, hold = 0; row < shown.length; row++) {
      while (packet + 1 < times.size() && times.get(packet + 1) <= rowTimes[row]) {
        packet++;
      }
      shown[row] = packet;
      hold = row > 0 && shown[row - 1] == packet ? hold + 1 : 1;
      longestHold = Math.max(longestHold, hold);
    }
    // MP4 cannot hold VP8.
    isCopy =
        codec != null
            && codec != VideoCodec.VP8
            && IntStream.range(0, shown.length).allMatch(row -> shown[row] == row);
    try {
      isCopy = isCopy && measure(shown.length);
      if (!isCopy) {
        encode(shown);
      }
    } catch (ReelhouseException e) {
      throw new ReelhouseException(e.code(), camera.entity() + ": " + e.getMessage(), e);
    }
  }

  private static int sampleStep(int frames) {
    return Math.max(1, frames / SAMPLED_FRAMES);
  }

  private void noteSize(RgbFrame frame) {
    width = frame.width();
    height = frame.height();
  }

  private boolean sample(PacketFile video, int step, int frames) throws IOException {
    RgbFrame first =
        video.decodeThinned(
            step,
            PixelHistogram.SAMPLED_SIDE,
            (index, frame) -> {
              if (index < frames) {
                histogram.add(frame);
              }
            });
    if (first != null) {
      noteSize(first);
    }
    return first != null;
  }

  /**
   * Where there are enough keyframes, only those and the packets after them are decoded. Returns
   * whether the pictures have one size.
   */
  private boolean measure(int rows) throws IOException {
    keyframes.removeIf(packet -> packet >= rows);
    if (hasOddPacket || keyframes.size() < SAMPLED_GROUPS || rows <= SAMPLED_FRAMES) {
      return sample(packets(), sampleStep(rows), rows);
    }
    int each = Math.ceilDiv(SAMPLED_FRAMES, keyframes.size());
    int groups = Math.ceilDiv(SAMPLED_FRAMES, each);
    try (PacketFile starts = new PacketFile(scratch, packets().codec, fps)) {
      for (int i = 0; i < groups; i++) {
        int first = keyframes.get(i * keyframes.size() / groups);
        for (int packet = first; packet < Math.min(first + each, rows); packet++) {
          starts.add(packets().get(packet));
        }
      }
      return sample(starts, 1, starts.count());
    }
  }

  private void encode(int[] shown) throws IOException {
    if (camera.isDepth()) {
      throw ReelhouseException.invalid("depth can be copied but not cut");
    }
    histogram = new PixelHistogram();
    Path encoded = Files.createTempFile(scratch, "encoded", ".mp4");
    try (PacketFile logged = packets()) {
      PacketFile.ffmpeg()
          .arguments("-f", "image2pipe", "-c:v", "ppm", "-framerate", "30", "-i", "pipe:0")
          .arguments("-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p")
          .arguments("-c:v", "libx264", "-preset", "veryfast", "-crf", "20", "-g", "2", "-bf", "0")
          .arguments("-f", "mp4", "file:" + encoded)
          .input(stdin -> feed(logged, shown, stdin))
          .run();
    }
    width += width % 2;
    height += height % 2;
    packets = new PacketFile(scratch, "h264", fps);
    try (Storage files = new Storage()) {
      Mp4Track track = Mp4Track.open(files, files.stat(new Location.File(encoded)));
      if (track.sampleCount() != shown.length) {
        throw ReelhouseException.damaged("some pictures cannot be decoded");
      }
      track.read(
          0,
          shown.length,
          (_, packet) -> {
            try {
              packets().add(packet);
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          });
    }
    Files.delete(encoded);
  }

  private void feed(PacketFile logged, int[] shown, OutputStream encoder) {
    int[] row = {0};
    logged.decode(
        (index, frame) -> {
          for (; row[0] < shown.length && shown[row[0]] == index; row[0]++) {
            frame.write(encoder);
            if (row[0] % sampleStep(shown.length) == 0) {
              noteSize(frame);
              histogram.add(frame);
            }
          }
        });
  }

  @Override
  public void close() throws IOException {
    if (packets != null) {
      packets.close();
    }
  }
}
