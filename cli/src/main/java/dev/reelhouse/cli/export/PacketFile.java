package dev.reelhouse.cli.export;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.process.ChildProcess;
import dev.reelhouse.common.process.Program;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Packets or images on disk, for ffmpeg to read. The container is IVF, which gives each its length
 * and its number, so ffmpeg need not guess at either.
 */
final class PacketFile implements AutoCloseable {
  private static final Program FFMPEG =
      new Program("ffmpeg", null, "Install it, with libx264, in a folder on PATH.");
  private static final List<String> AS_PPM =
      List.of("-fps_mode", "passthrough", "-pix_fmt", "rgb24", "-c:v", "ppm", "-f", "image2pipe");
  private static final int HEADER_BYTES = 32;
  private static final int PACKET_HEADER_BYTES = 12;

  /** FFmpeg's name for it. */
  final String codec;

  private final Path path;
  private final RandomAccessFile file;
  private final List<Long> offsets = new ArrayList<>();
  private long bytes = HEADER_BYTES;

  /** The width and the height are left to the packets. */
  PacketFile(Path folder, String codec, double fps) throws IOException {
    this(folder, codec, fourcc(codec), 0, 0, fps);
  }

  PacketFile(Path folder, RawFormat format, double fps) throws IOException {
    this(folder, "rawvideo", format.fourcc(), format.width(), format.height(), fps);
  }

  private PacketFile(Path folder, String codec, String fourcc, int width, int height, double fps)
      throws IOException {
    this.codec = codec;
    path = Files.createTempFile(folder, "packets", ".ivf");
    file = new RandomAccessFile(path.toFile(), "rw");
    ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES).order(LITTLE_ENDIAN);
    header.put("DKIF".getBytes(UTF_8)).putShort((short) 0).putShort((short) HEADER_BYTES);
    header.put(fourcc.getBytes(UTF_8)).putShort((short) width).putShort((short) height);
    // The rate is a fraction.
    header.putInt((int) Math.round(fps * 1000)).putInt(1000);
    file.write(header.array());
  }

  private static String fourcc(String codec) {
    return switch (codec) {
      case "av1" -> "AV01";
      // Under any other name, FFmpeg adds each picture to the one before it.
      case "png" -> "MPNG";
      default -> (codec.toUpperCase(Locale.ROOT) + "0").substring(0, 4);
    };
  }

  static ChildProcess.Builder ffmpeg() {
    return ChildProcess.of(FFMPEG)
        .arguments("-nostdin", "-y", "-v", "error", "-xerror")
        .failureCode(ErrorCode.DAMAGED_DATA);
  }

  /** A call of ffmpeg that has this file as its input. */
  ChildProcess.Builder ffmpegReading() {
    // FFmpeg knows the other codecs by their four characters, and has several decoders for them.
    boolean isNamed = !Set.of("av1", "vp8", "vp9").contains(codec);
    return ffmpeg()
        .arguments(isNamed ? List.of("-c:v", codec) : List.of())
        .arguments("-f", "ivf", "-i", "file:" + path);
  }

  int count() {
    return offsets.size();
  }

  long bytes() {
    return bytes;
  }

  void add(ByteBuffer packet) throws IOException {
    ByteBuffer framed = ByteBuffer.allocate(PACKET_HEADER_BYTES + packet.remaining());
    framed.order(LITTLE_ENDIAN).putInt(packet.remaining()).putLong(count()).put(packet.duplicate());
    file.seek(bytes);
    file.write(framed.array());
    offsets.add(bytes);
    bytes += framed.capacity();
  }

  ByteBuffer get(int index) throws IOException {
    long start = offsets.get(index) + PACKET_HEADER_BYTES;
    byte[] packet =
        new byte[(int) ((index + 1 < count() ? offsets.get(index + 1) : bytes) - start)];
    file.seek(start);
    file.readFully(packet);
    return ByteBuffer.wrap(packet);
  }

  interface FrameReader {
    void read(int index, RgbFrame frame) throws IOException;
  }

  /** Decodes all packets. Fails unless each gives one picture, or rows would get the wrong ones. */
  void decode(FrameReader reader) {
    checkCount(decode(ffmpegReading(), 1, "null", reader), 1);
  }

  /**
   * As {@link #decode}, but reads only every {@code step}th picture and the last, thinned to about
   * {@code side} pixels along its longer side. Returns the first picture whole, or null if the size
   * changes, and then what was read is of no use.
   */
  @Nullable RgbFrame decodeThinned(int step, int side, FrameReader reader) throws IOException {
    Path whole = path.resolveSibling(path.getFileName() + ".ppm");
    String every = "max(1,floor(max(iw,ih)/" + side + "))";
    try {
      // FFmpeg counts from 0 again when the format of the pictures changes.
      int pictures =
          decode(
              ffmpegReading()
                  .arguments("-vf", "select='eq(n,0)'")
                  .arguments(AS_PPM)
                  .arguments("file:" + whole),
              step,
              "scale='ceil(iw/%1$s)':'ceil(ih/%1$s)':flags=neighbor+full_chroma_int"
                  .formatted(every),
              reader);
      try (InputStream in = new BufferedInputStream(Files.newInputStream(whole))) {
        RgbFrame first = RgbFrame.read(in);
        if (RgbFrame.read(in) != null) {
          return null;
        }
        checkCount(pictures, step);
        return first;
      }
    } finally {
      Files.deleteIfExists(whole);
    }
  }

  private int decode(ChildProcess.Builder ffmpeg, int step, String filter, FrameReader reader) {
    int last = count() - 1;
    return ffmpeg
        .arguments("-vf", "select='not(mod(n," + step + "))+gte(n," + last + ")'," + filter)
        .arguments(AS_PPM)
        .arguments("pipe:1")
        .run(
            stdout -> {
              int read = 0;
              for (RgbFrame frame; (frame = RgbFrame.read(stdout)) != null; read++) {
                reader.read(Math.min(read * step, last), frame);
              }
              return read;
            });
  }

  private void checkCount(int pictures, int step) {
    if (pictures != Math.ceilDiv(count() - 1, step) + 1) {
      throw ReelhouseException.damaged(
          count() + " packets do not give one picture each. Some may be lost or damaged");
    }
  }

  @Override
  public void close() throws IOException {
    file.close();
    Files.deleteIfExists(path);
  }
}
