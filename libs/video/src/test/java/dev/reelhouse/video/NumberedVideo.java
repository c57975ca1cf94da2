package dev.reelhouse.video;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.reelhouse.common.process.ChildProcess;
import dev.reelhouse.common.process.Program;
import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Videos whose frames show their number as eight black or white bars. */
final class NumberedVideo {
  static final Program FFMPEG = new Program("ffmpeg", null, "The tests need it.");
  static final int FRAMES = 40;
  static final int FPS = 25;
  private static final int SIDE = 64;

  private NumberedVideo() {}

  static Path write(Path file, String encoder) {
    byte[] pixels = new byte[FRAMES * SIDE * SIDE];
    for (int i = 0; i < pixels.length; i++) {
      int frame = i / (SIDE * SIDE);
      pixels[i] = (byte) (((frame >> (i % SIDE / 8)) & 1) * 255);
    }
    ChildProcess.of(FFMPEG)
        .arguments("-v error -f rawvideo -pix_fmt gray -s 64x64 -r 25 -i -".split(" "))
        .arguments(("-pix_fmt yuv420p -c:v " + encoder).split(" "))
        .arguments(file.toString())
        .input(stdin -> stdin.write(pixels))
        .run();
    return file;
  }

  /** The numbers that a new decoder shows for the samples. */
  static List<Integer> decode(VideoCodec codec, List<byte[]> samples) {
    var stream = new ByteArrayOutputStream();
    if (!codec.hasNalUnits()) {
      String header = "DKIF\0\0 \0" + (codec == VideoCodec.AV1 ? "AV01" : codec + "0");
      ByteBuffer bytes = ByteBuffer.allocate(32).order(LITTLE_ENDIAN);
      bytes.put(header.getBytes(StandardCharsets.US_ASCII)).putInt(0).putInt(FPS).putInt(1);
      stream.writeBytes(bytes.array());
    }
    for (int i = 0; i < samples.size(); i++) {
      if (!codec.hasNalUnits()) {
        ByteBuffer header = ByteBuffer.allocate(12).order(LITTLE_ENDIAN);
        stream.writeBytes(header.putInt(samples.get(i).length).putLong(i).array());
      }
      stream.writeBytes(samples.get(i));
    }
    String format = !codec.hasNalUnits() ? "ivf" : codec == VideoCodec.H264 ? "h264" : "hevc";
    byte[] pixels =
        ChildProcess.of(FFMPEG)
            .arguments("-v", "error", "-xerror", "-r", "25", "-f", format, "-i", "-")
            .arguments("-f", "rawvideo", "-pix_fmt", "gray", "-")
            .input(stream::writeTo)
            .run(InputStream::readAllBytes);
    List<Integer> numbers = new ArrayList<>();
    for (int start = 0; start < pixels.length; start += SIDE * SIDE) {
      int number = 0;
      for (int bar = 0; bar < 8; bar++) {
        number |= (Byte.toUnsignedInt(pixels[start + 32 * SIDE + 8 * bar + 4]) >> 7) << bar;
      }
      numbers.add(number);
    }
    return numbers;
  }
}
