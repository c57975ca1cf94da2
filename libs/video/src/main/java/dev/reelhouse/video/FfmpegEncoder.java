package dev.reelhouse.video;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.process.ChildProcess;
import dev.reelhouse.common.process.Program;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Encodes frames again with the {@code ffmpeg} program. It is given only the samples that those
 * frames need, as a bare stream, so it never opens a source or anything that a source names.
 *
 * @param scratch a folder for its input and output
 * @param whileWaiting cancels by throwing
 */
public record FfmpegEncoder(Program ffmpeg, Path scratch, Quality quality, Runnable whileWaiting)
    implements Clip.Encoder {
  private static final long MEMORY_LIMIT_BYTES = 2L << 30;
  private static final Duration TIME_TO_START = Duration.ofMinutes(2);
  private static final Duration TIME_PER_FRAME = Duration.ofSeconds(2);
  private static final int IVF_HEADER_BYTES = 32;
  private static final int IVF_FRAME_HEADER_BYTES = 12;

  /** How close the new frames are to the old. */
  public enum Quality {
    /** Well above that of a recording. */
    HIGH,
    /** For pictures whose values are measurements, such as depth. */
    LOSSLESS
  }

  @Override
  public void encode(Mp4Track track, int[] samples, Clip.FrameVisitor visitor) {
    try {
      Path input = Files.createTempFile(scratch, "frames", ".stream");
      Path output = input.resolveSibling(input.getFileName() + ".mp4");
      try (Storage files = new Storage()) {
        run(track, samples, input, output);
        Mp4Track result = Mp4Track.open(files, files.stat(new Location.File(output)));
        if (result.sampleCount() != samples.length) {
          throw ReelhouseException.damaged(
              "Only %d of %d frames can be decoded in %s"
                  .formatted(result.sampleCount(), samples.length, track.file().location()));
        }
        result.read(
            0,
            samples.length,
            (frame, bytes) ->
                visitor.visit(frame, bytes, Keyframes.isKeyframe(result.codec(), bytes)));
      } finally {
        Files.deleteIfExists(input);
        Files.deleteIfExists(output);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void run(Mp4Track track, int[] samples, Path input, Path output) throws IOException {
    double firstShown = track.seconds(samples[0]);
    int start = startOfDecoding(track, samples);
    int end = Arrays.stream(samples).max().orElseThrow() + 1;
    writeStream(track, start, end, input);
    long skipped =
        IntStream.range(start, end)
            .filter(sample -> isDecodable(track, start, sample))
            .filter(sample -> track.seconds(sample) < firstShown)
            .count();
    long syncSamples = IntStream.range(start, end).filter(track::isSync).count();
    try {
      ChildProcess.of(ffmpeg)
          .arguments("-nostdin", "-v", "error", "-xerror")
          // At one rate for all, frames are counted and none is dropped or repeated.
          .arguments("-r", "30", "-f", demuxer(track.codec()), "-i", "file:" + input)
          .arguments("-vf", "trim=start_frame=" + skipped + ",setpts=N/(30*TB)")
          .arguments("-frames:v", Integer.toString(samples.length))
          .arguments(encoderArguments(track.codec()))
          .arguments("-g", Long.toString(Math.ceilDiv(end - start, syncSamples)))
          .arguments("-f", "mp4", "file:" + output)
          .timeLimit(TIME_TO_START.plus(TIME_PER_FRAME.multipliedBy(end - start)))
          .memoryLimitBytes(MEMORY_LIMIT_BYTES)
          .failureCode(ErrorCode.DAMAGED_DATA)
          .whileWaiting(whileWaiting)
          .run();
    } catch (ReelhouseException e) {
      throw new ReelhouseException(
          e.code(),
          ("Frames of %s must be encoded again, because Rerun plays neither B-frames nor frames"
                  + " before the first keyframe. %s")
              .formatted(track.file().location(), e.getMessage()),
          e);
    }
  }

  /** The last sync sample that is neither stored nor shown after any of the samples. */
  private static int startOfDecoding(Mp4Track track, int[] samples) {
    for (int start = Arrays.stream(samples).min().orElseThrow(); start >= 0; start--) {
      if (track.isSync(start) && isDecodable(track, start, samples[0])) {
        return start;
      }
    }
    throw ReelhouseException.damaged(
        "No keyframe comes before frame %d of %s".formatted(samples[0], track.file().location()));
  }

  /** A frame that is shown before the sync sample that it follows builds on the group before. */
  private static boolean isDecodable(Mp4Track track, int start, int sample) {
    return track.seconds(sample) >= track.seconds(start);
  }

  /** Writes Annex B as it is, and the other codecs in IVF, which only adds each frame's length. */
  private static void writeStream(Mp4Track track, int start, int end, Path file)
      throws IOException {
    boolean isIvf = !track.codec().hasNalUnits();
    try (OutputStream out = new BufferedOutputStream(Files.newOutputStream(file))) {
      if (isIvf) {
        out.write(ivfHeader(track.codec(), end - start));
      }
      track.read(
          start,
          end,
          (sample, bytes) -> {
            try {
              if (isIvf) {
                ByteBuffer header =
                    ByteBuffer.allocate(IVF_FRAME_HEADER_BYTES).order(LITTLE_ENDIAN);
                out.write(header.putInt(bytes.limit()).putLong(sample - (long) start).array());
              }
              if (isIvf || isDecodable(track, start, sample)) {
                out.write(bytes.array(), bytes.arrayOffset(), bytes.limit());
              }
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          });
    }
  }

  private static byte[] ivfHeader(VideoCodec codec, int frames) {
    String fourcc = codec == VideoCodec.AV1 ? "AV01" : codec.name() + "0";
    return ByteBuffer.allocate(IVF_HEADER_BYTES)
        .order(LITTLE_ENDIAN)
        .put("DKIF".getBytes(US_ASCII))
        .putShort((short) 0) // The version.
        .putShort((short) IVF_HEADER_BYTES)
        .put(fourcc.getBytes(US_ASCII))
        .putInt(0) // The width and the height, which the frames give.
        .putInt(30) // The rate, as a fraction.
        .putInt(1)
        .putInt(frames)
        .array();
  }

  private static String demuxer(VideoCodec codec) {
    return switch (codec) {
      case H264 -> "h264";
      case H265 -> "hevc";
      case AV1, VP8, VP9 -> "ivf";
    };
  }

  private List<String> encoderArguments(VideoCodec codec) {
    boolean lossless = quality == Quality.LOSSLESS;
    String arguments =
        switch (codec) {
          case H264 -> "libx264 -preset veryfast -bf 0 -crf " + (lossless ? 0 : 17);
          case H265 ->
              "libx265 -preset veryfast -x265-params log-level=error:bframes=0:open-gop=0:"
                  + (lossless ? "lossless=1" : "crf=17");
          case AV1 ->
              "libaom-av1 -usage realtime -cpu-used 8 -lag-in-frames 0 -b:v 0 "
                  + (lossless ? "-crf 0 -aom-params lossless=1" : "-crf 15");
          case VP9 ->
              "libvpx-vp9 -cpu-used 5 -lag-in-frames 0 -b:v 0 "
                  + (lossless ? "-lossless 1" : "-crf 15");
          case VP8 ->
              throw new ReelhouseException(ErrorCode.UNSUPPORTED, "VP8 is not encoded again");
        };
    return List.of(("-c:v " + arguments).split(" ", -1));
  }
}
