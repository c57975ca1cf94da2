package dev.reelhouse.registry.previews;

import com.google.protobuf.ByteString;
import java.awt.Graphics2D;
import java.awt.RenderingHints;
import java.awt.image.BufferedImage;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Map;
import javax.imageio.ImageIO;
import javax.imageio.ImageReadParam;
import javax.imageio.ImageReader;
import javax.imageio.stream.MemoryCacheImageInputStream;
import javax.imageio.stream.MemoryCacheImageOutputStream;

/** Makes small JPEGs. A picture that cannot be read gives an {@link IOException} that says why. */
final class Pictures {
  /** A thumbnail's longer side, in pixels. */
  static final int SIDE = 240;

  private static final long MAX_PIXELS = 64_000_000;

  /** Rerun's {@code ChannelDatatype.U8}. */
  private static final Long U8 = 6L;

  /** The order of the channels, by Rerun's {@code ColorModel}. */
  private static final Map<Long, String> CHANNELS =
      Map.of(1L, "L", 2L, "RGB", 3L, "RGBA", 4L, "BGR", 5L, "BGRA");

  private Pictures() {}

  /** Decodes a JPEG or a PNG, and skips pixels so that a large one takes little memory. */
  static BufferedImage decode(byte[] file) throws IOException {
    try (var input = new MemoryCacheImageInputStream(new ByteArrayInputStream(file))) {
      var readers = ImageIO.getImageReaders(input);
      if (!readers.hasNext()) {
        throw new IOException("A picture is neither a JPEG nor a PNG");
      }
      ImageReader reader = readers.next();
      try {
        reader.setInput(input, true, true);
        int step = step(reader.getWidth(0), reader.getHeight(0));
        ImageReadParam parameters = reader.getDefaultReadParam();
        parameters.setSourceSubsampling(step, step, 0, 0);
        return reader.read(0, parameters);
      } catch (RuntimeException e) {
        throw new IOException("A picture is damaged", e);
      } finally {
        reader.dispose();
      }
    }
  }

  /** Reads the buffer of an {@code Image}, whose {@code format} is Rerun's {@code ImageFormat}. */
  static BufferedImage fromPixels(ByteBuffer pixels, Map<?, ?> format) throws IOException {
    String channels = format.get("color_model") instanceof Long model ? CHANNELS.get(model) : null;
    if (channels == null
        || format.get("pixel_format") != null
        || !U8.equals(format.get("channel_datatype"))
        || !(format.get("width") instanceof Long width)
        || !(format.get("height") instanceof Long height)) {
      throw new IOException("Only raw images of 8-bit grey, RGB or BGR have thumbnails");
    }
    int step = step(width, height);
    if (width * height * channels.length() != pixels.remaining()) {
      throw new IOException("An image's size does not match its format");
    }
    int[] offsets = "RGB".chars().map(channel -> Math.max(0, channels.indexOf(channel))).toArray();
    var image =
        new BufferedImage(
            Math.ceilDiv(width.intValue(), step),
            Math.ceilDiv(height.intValue(), step),
            BufferedImage.TYPE_INT_RGB);
    for (int y = 0; y < image.getHeight(); y++) {
      for (int x = 0; x < image.getWidth(); x++) {
        int at = pixels.position() + (y * width.intValue() + x) * step * channels.length();
        int color = 0;
        for (int offset : offsets) {
          color = (color << 8) | Byte.toUnsignedInt(pixels.get(at + offset));
        }
        image.setRGB(x, y, color);
      }
    }
    return image;
  }

  /** Taking every so many pixels leaves about twice a thumbnail's side. */
  private static int step(long width, long height) throws IOException {
    if (width < 1 || height < 1 || width > MAX_PIXELS / height) {
      throw new IOException(
          "A picture of %d by %d pixels has no thumbnail".formatted(width, height));
    }
    return (int) Math.max(1, Math.max(width, height) / (2 * SIDE));
  }

  static ByteString thumbnail(BufferedImage image) throws IOException {
    double scale = Math.min(1, (double) SIDE / Math.max(image.getWidth(), image.getHeight()));
    int width = Math.max(1, (int) Math.round(image.getWidth() * scale));
    int height = Math.max(1, (int) Math.round(image.getHeight() * scale));
    var small = new BufferedImage(width, height, BufferedImage.TYPE_INT_RGB);
    Graphics2D pen = small.createGraphics();
    pen.setRenderingHint(
        RenderingHints.KEY_INTERPOLATION, RenderingHints.VALUE_INTERPOLATION_BILINEAR);
    pen.drawImage(image, 0, 0, width, height, null);
    pen.dispose();
    ByteString.Output jpeg = ByteString.newOutput();
    try (var output = new MemoryCacheImageOutputStream(jpeg)) {
      ImageIO.write(small, "jpeg", output);
    }
    return jpeg.toByteString();
  }
}
