package dev.reelhouse.registry.previews;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.process.ChildProcess;
import dev.reelhouse.common.process.Program;
import dev.reelhouse.proto.thumbnails.CameraThumbnails;
import dev.reelhouse.proto.thumbnails.Thumbnail;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.video.Keyframes;
import dev.reelhouse.video.VideoCodec;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;

/** The thumbnails of video streams: some keyframes, which one {@code ffmpeg} decodes. */
@Component
final class VideoThumbnails extends ThumbnailDerivation {
  static final String NO_KEYFRAME = "The video has no keyframe";

  private static final String KIND = "video thumbnails";
  private static final String SCALE =
      "scale=%d:%d:force_original_aspect_ratio=decrease".formatted(Pictures.SIDE, Pictures.SIDE);
  private static final int IVF_HEADER_BYTES = 32;
  private static final int IVF_FRAME_HEADER_BYTES = 12;

  private final Program ffmpeg;

  VideoThumbnails(MemoryBudget budget, @Value("${reelhouse.lerobot.ffmpeg:}") String path) {
    super(KIND, Set.of("VideoStream:sample"), budget);
    ffmpeg =
        new Program(
            "ffmpeg", path.isEmpty() ? null : Path.of(path), "Install FFmpeg on the server.");
  }

  @Override
  public String kind() {
    return KIND;
  }

  boolean hasDecoder() {
    return ffmpeg.find().isPresent();
  }

  @Override
  void addFrames(ComponentChunks pictures, CameraThumbnails.Builder camera) throws IOException {
    List<VideoCodec> codecs = new ArrayList<>(possibleCodecs(pictures));
    List<Thumbnail.Builder> frames = new ArrayList<>();
    List<byte[]> packets = new ArrayList<>();
    pickFrames(
        pictures,
        (chunk, row, sample) -> {
          Optional<VideoCodec> fitting =
              codecs.stream().filter(codec -> Keyframes.isKeyframe(codec, sample)).findFirst();
          if (fitting.isPresent()) {
            codecs.retainAll(List.of(fitting.get()));
            frames.add(frameAt(chunk, row));
            packets.add(copy(sample));
          }
          return fitting.isPresent();
        });
    if (packets.isEmpty()) {
      throw new IOException(NO_KEYFRAME);
    }
    List<byte[]> bitmaps = decode(codecs.getFirst(), packets);
    if (bitmaps.size() != packets.size()) {
      throw new IOException(
          "ffmpeg decoded %d of %d keyframes".formatted(bitmaps.size(), packets.size()));
    }
    for (int i = 0; i < frames.size(); i++) {
      camera.addFrames(frames.get(i).setJpeg(Pictures.thumbnail(Pictures.decode(bitmaps.get(i)))));
    }
  }

  /**
   * A live stream names its codec once, so its later parts and layers do not. Their first keyframe
   * tells which it is.
   */
  private static List<VideoCodec> possibleCodecs(ComponentChunks pictures) throws IOException {
    List<?> named = pictures.sibling("VideoStream:codec").firstCell();
    if (named.isEmpty()) {
      return List.of(VideoCodec.values());
    }
    Optional<VideoCodec> known =
        named.getFirst() instanceof Long fourcc ? VideoCodec.ofFourcc(fourcc) : Optional.empty();
    return List.of(known.orElseThrow(() -> new IOException("The video names no known codec")));
  }

  private List<byte[]> decode(VideoCodec codec, List<byte[]> packets) throws IOException {
    String format =
        switch (codec) {
          case H264 -> "h264";
          case H265 -> "hevc";
          case AV1, VP8, VP9 -> "ivf";
        };
    try {
      return ChildProcess.of(ffmpeg)
          .arguments("-v", "error", "-threads", "1", "-f", format, "-i", "pipe:0", "-vf", SCALE)
          .arguments("-fps_mode", "passthrough", "-frames:v", Integer.toString(packets.size()))
          .arguments("-pix_fmt", "bgr24", "-c:v", "bmp", "-f", "image2pipe", "pipe:1")
          .timeLimit(Duration.ofMinutes(5))
          .memoryLimitBytes(1L << 30)
          .whileWaiting(Rpcs::checkNotCancelled)
          .failureCode(ErrorCode.DAMAGED_DATA)
          .input(stdin -> write(codec, packets, stdin))
          .run(VideoThumbnails::readBitmaps);
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.DAMAGED_DATA) {
        throw e;
      }
      throw new IOException(e.getMessage(), e);
    }
  }

  private static void write(VideoCodec codec, List<byte[]> packets, OutputStream out)
      throws IOException {
    switch (codec) {
      case H264, H265 -> {
        // Ending the sequence makes the next keyframe a fresh start, whatever its picture order.
        byte[] endOfSequence =
            codec == VideoCodec.H264 ? new byte[] {0, 0, 1, 10} : new byte[] {0, 0, 1, 72, 1};
        for (byte[] packet : packets) {
          out.write(packet);
          out.write(endOfSequence);
        }
      }
      case AV1 -> writeIvf("AV01", packets, out);
      case VP8 -> writeIvf("VP80", packets, out);
      case VP9 -> writeIvf("VP90", packets, out);
    }
  }

  /** The header leaves the size at 0, since a keyframe has it. There is one frame a second. */
  private static void writeIvf(String fourcc, List<byte[]> packets, OutputStream out)
      throws IOException {
    ByteBuffer header = littleEndian(IVF_HEADER_BYTES).put("DKIF".getBytes(US_ASCII));
    header.putShort((short) 0).putShort((short) IVF_HEADER_BYTES).put(fourcc.getBytes(US_ASCII));
    out.write(header.putInt(0).putInt(1).putInt(1).putInt(packets.size()).array());
    for (int i = 0; i < packets.size(); i++) {
      out.write(
          littleEndian(IVF_FRAME_HEADER_BYTES).putInt(packets.get(i).length).putLong(i).array());
      out.write(packets.get(i));
    }
  }

  private static ByteBuffer littleEndian(int bytes) {
    return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** A BMP file has its length after its first two bytes. */
  private static List<byte[]> readBitmaps(InputStream stdout) throws IOException {
    ByteBuffer all = ByteBuffer.wrap(stdout.readAllBytes()).order(ByteOrder.LITTLE_ENDIAN);
    List<byte[]> files = new ArrayList<>();
    while (all.hasRemaining()) {
      byte[] file = new byte[all.getInt(all.position() + 2)];
      all.get(file);
      files.add(file);
    }
    return files;
  }
}
