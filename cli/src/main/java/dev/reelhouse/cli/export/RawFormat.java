package dev.reelhouse.cli.export;

import dev.reelhouse.common.ReelhouseException;
import java.util.Map;

/**
 * The layout of an {@code Image}'s pixels.
 *
 * @param fourcc by which FFmpeg knows the layout
 */
record RawFormat(String fourcc, int bitsPerPixel, int width, int height) {
  private static final long UNSIGNED_BYTES = 6;
  private static final int MAX_SIDE = 0xFFFF;

  /** Reads a value of {@code Image:format}. The numbers are those of Rerun's enums. */
  static RawFormat of(String entity, Map<?, ?> format) {
    if (format.get("width") instanceof Long wide
        && format.get("height") instanceof Long high
        && Math.max(wide, high) <= MAX_SIDE) {
      int width = wide.intValue();
      int height = high.intValue();
      long code = 0;
      if (format.get("pixel_format") instanceof Long packed) {
        code = packed;
      } else if (format.get("color_model") instanceof Long model
          && Long.valueOf(UNSIGNED_BYTES).equals(format.get("channel_datatype"))) {
        code = model;
      }
      RawFormat known =
          switch ((int) code) {
            case 1, 30 -> new RawFormat("Y800", 8, width, height);
            case 2 -> new RawFormat("RGB\030", 24, width, height);
            case 3 -> new RawFormat("RGBA", 32, width, height);
            case 4 -> new RawFormat("BGR\030", 24, width, height);
            case 5 -> new RawFormat("BGRA", 32, width, height);
            case 26 -> new RawFormat("NV12", 12, width, height);
            case 27 -> new RawFormat("YUY2", 16, width, height);
            default -> null;
          };
      if (known != null) {
        return known;
      }
    }
    throw ReelhouseException.invalid(
        "%s is not 8-bit L, RGB, RGBA, BGR, BGRA, NV12 or YUY2. Its Image:format is %s"
            .formatted(entity, format));
  }

  long bytes() {
    return (long) width * height * bitsPerPixel / Byte.SIZE;
  }
}
