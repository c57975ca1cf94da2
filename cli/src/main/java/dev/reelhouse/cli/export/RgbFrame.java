package dev.reelhouse.cli.export;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.io.ByteStreams;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.jspecify.annotations.Nullable;

/** A decoded picture, as it passes from and to ffmpeg in the PPM format. */
@SuppressWarnings("ArrayRecordComponent")
record RgbFrame(int width, int height, byte[] pixels) {
  /** Gives null at the end of the stream. */
  static @Nullable RgbFrame read(InputStream in) throws IOException {
    if (word(in).isEmpty()) {
      return null;
    }
    int width = Integer.parseInt(word(in));
    int height = Integer.parseInt(word(in));
    var _ = word(in); // The greatest level.
    byte[] pixels = new byte[Math.multiplyExact(3 * width, height)];
    ByteStreams.readFully(in, pixels);
    return new RgbFrame(width, height, pixels);
  }

  private static String word(InputStream in) throws IOException {
    StringBuilder word = new StringBuilder();
    for (int next = in.read(); next > ' '; next = in.read()) {
      word.append((char) next);
    }
    return word.toString();
  }

  void write(OutputStream out) throws IOException {
    out.write(("P6\n" + width + " " + height + "\n255\n").getBytes(UTF_8));
    out.write(pixels);
  }
}
