package dev.reelhouse.cli.export;

import java.util.Arrays;
import java.util.stream.IntStream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** How often each level of red, green and blue occurs in some frames. */
final class PixelHistogram {
  private static final int LEVELS = 256;

  /** As in LeRobot, a large picture is thinned to about this many pixels along its longer side. */
  static final int SAMPLED_SIDE = 150;

  private final long[] counts = new long[3 * LEVELS];
  private long frames;

  void add(RgbFrame frame) {
    int step = Math.max(1, Math.max(frame.width(), frame.height()) / SAMPLED_SIDE);
    byte[] pixels = frame.pixels();
    for (int y = 0; y < frame.height(); y += step) {
      for (int x = 0; x < frame.width(); x += step) {
        for (int channel = 0; channel < 3; channel++) {
          counts[channel * LEVELS + (pixels[3 * (y * frame.width() + x) + channel] & 0xFF)]++;
        }
      }
    }
    frames++;
  }

  /** Adds what {@link #save} gave, or nothing for a missing node. */
  PixelHistogram add(JsonNode saved) {
    frames += saved.path("frames").asLong(0);
    Arrays.setAll(counts, i -> counts[i] + saved.path("counts").path(i).asLong(0));
    return this;
  }

  ObjectNode save() {
    ObjectNode saved = JsonMapper.shared().createObjectNode().put("frames", frames);
    Arrays.stream(counts).forEach(saved.putArray("counts")::add);
    return saved;
  }

  /** LeRobot's statistics of a camera, which run from 0 to 1 and have the shape [3, 1, 1]. */
  ObjectNode toJson() {
    ObjectNode json = JsonMapper.shared().createObjectNode();
    for (int channel = 0; channel < 3; channel++) {
      long[] own = Arrays.copyOfRange(counts, channel * LEVELS, (channel + 1) * LEVELS);
      long total = Arrays.stream(own).sum();
      double mean = IntStream.range(0, LEVELS).mapToDouble(i -> (double) i * own[i]).sum() / total;
      double squares =
          IntStream.range(0, LEVELS).mapToDouble(i -> Math.pow(i - mean, 2) * own[i]).sum();
      put(json, "min", levelAt(own, 0));
      put(json, "max", levelAt(own, total - 1));
      put(json, "mean", mean);
      put(json, "std", Math.sqrt(squares / total));
      for (int percent : FeatureStatistics.PERCENTILES) {
        put(
            json,
            FeatureStatistics.quantileName(percent),
            levelAt(own, (total - 1) * percent / 100));
      }
    }
    json.putArray("count").add(frames);
    return json;
  }

  private static int levelAt(long[] counts, long rank) {
    int level = 0;
    for (long seen = counts[0]; seen <= rank; seen += counts[level]) {
      level++;
    }
    return level;
  }

  private static void put(ObjectNode json, String name, double level) {
    json.withArrayProperty(name).addArray().addArray().add(level / (LEVELS - 1));
  }
}
