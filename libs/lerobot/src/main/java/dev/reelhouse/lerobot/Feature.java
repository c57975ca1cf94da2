package dev.reelhouse.lerobot;

import dev.reelhouse.rrd.schema.EntityPaths;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;

/**
 * A column or a camera, as {@code info.json} describes it.
 *
 * @param names of a vector's values, or of an image's axes
 * @param isDepth whether it is a picture of distances
 */
record Feature(String key, String dtype, List<String> names, boolean isDepth) {
  /** What a feature becomes. */
  enum Kind {
    /** A column that only says which row this is. */
    ROW_NUMBER,
    /** An index into a table of texts. */
    TASK,
    SCALARS,
    /** Integers that a double may not hold. */
    LONGS,
    TEXT,
    IMAGE,
    VIDEO,
    LANGUAGE,
    UNKNOWN
  }

  private static final Set<String> ROW_NUMBERS =
      Set.of("index", "episode_index", "frame_index", "timestamp");

  static Feature parse(String key, JsonNode node) {
    String dtype = node.path("dtype").stringValue("");
    List<String> names = strings(node.path("names")).toList();
    boolean isDepthMap =
        Stream.of(
                "/info/is_depth_map", "/info/video.is_depth_map", "/video_info/video.is_depth_map")
            .anyMatch(flag -> node.at(flag).booleanValue(false));
    return new Feature(
        key, dtype, names, dtype.equals("image") ? channels(node, names) == 1 : isDepthMap);
  }

  /** Names come as one string, a list, a list of lists, or an object such as {"motors": [...]}. */
  private static Stream<String> strings(JsonNode node) {
    return node.isString()
        ? Stream.of(node.stringValue())
        : node.valueStream().flatMap(Feature::strings);
  }

  /** LeRobot writes the channels as the first axis or as the last. */
  private static int channels(JsonNode node, List<String> axes) {
    JsonNode shape = node.path("shape");
    int named = Math.max(axes.indexOf("channel"), axes.indexOf("channels"));
    if (named >= 0 && named < shape.size()) {
      return shape.path(named).intValue(0);
    }
    int first = shape.path(0).intValue(0);
    return first == 1 || first == 3 ? first : shape.path(shape.size() - 1).intValue(0);
  }

  Kind kind() {
    if (ROW_NUMBERS.contains(key)) {
      return Kind.ROW_NUMBER;
    }
    if (key.equals("task_index") || key.equals("subtask_index")) {
      return Kind.TASK;
    }
    return switch (dtype) {
      case "float16", "float32", "float64", "bool" -> Kind.SCALARS;
      case "int8", "int16", "int32", "uint8", "uint16", "uint32" -> Kind.SCALARS;
      case "int64", "uint64" -> Kind.LONGS;
      case "string" -> Kind.TEXT;
      case "image" -> Kind.IMAGE;
      case "video" -> Kind.VIDEO;
      case "language" -> Kind.LANGUAGE;
      default -> Kind.UNKNOWN;
    };
  }

  String entityPath() {
    return EntityPaths.canonical(kind() == Kind.TASK ? key.replace("_index", "") : key);
  }
}
