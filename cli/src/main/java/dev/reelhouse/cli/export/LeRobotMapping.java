package dev.reelhouse.cli.export;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.cli.client.DatasetColumns;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.MissingNode;
import tools.jackson.databind.node.ObjectNode;

/** Which columns become which features: by the flags, or else as the dataset came from LeRobot. */
final class LeRobotMapping {
  static final String VIDEO = "VideoStream:sample";
  static final List<String> EVERYTHING = List.of("/**", "/__properties/**", "/__lerobot");
  static final List<String> ROW_NUMBERS =
      List.of("timestamp", "frame_index", "episode_index", "index", "task_index");
  private static final String IMAGE = "EncodedImage:blob";
  private static final String SCALARS = ":Scalars:scalars";
  private static final String INFO = "/__lerobot:info";
  private static final Pattern CAMERA_KEY =
      Pattern.compile("[^/\\\\\\p{Cntrl}.][^/\\\\\\p{Cntrl}]*");

  /**
   * A feature that is a video.
   *
   * @param component that of packets or of images
   */
  record CameraFeature(
      String key, String entity, String component, boolean isDepth, JsonNode info) {
    String column() {
      return entity + ":" + component;
    }
  }

  final Timeline timeline;
  final double fps;
  final List<TabularFeature> tabular = new ArrayList<>();
  final List<CameraFeature> cameras = new ArrayList<>();
  final List<String> warnings = new ArrayList<>();
  final @Nullable String task;
  final @Nullable String taskColumn;

  /** The first segment's {@code info.json}, or a missing node. */
  final JsonNode original;

  private final ExportSource source;
  private final Map<String, Field> fields = new LinkedHashMap<>();
  private final boolean hasOriginalRate;

  LeRobotMapping(ExportSource source, LeRobotOptions flags) {
    this.source = source;
    source.fields().forEach(field -> fields.put(field.getName(), field));
    String first = source.segments.getFirst();
    String index = flags.index != null ? flags.index : source.curationIndex;
    if (index == null && fields.containsKey(INFO)) {
      index = fields.containsKey("frame_index") ? "frame_index" : "timestamp";
    }
    List<Timeline> timelines =
        fields.values().stream()
            .filter(field -> Sorbet.kind(field) == Sorbet.Kind.TIME)
            .map(Timeline::of)
            .toList();
    List<String> names = timelines.stream().map(Timeline::name).toList();
    int place = index == null ? (names.size() == 1 ? 0 : -1) : names.indexOf(index);
    check(place >= 0, "--index needs one of the timelines " + names);
    timeline = timelines.get(place);
    check(
        source.curationIndex == null || source.curationIndex.equals(timeline.name()),
        "--index must be the curation's timeline, " + source.curationIndex);
    original = originalInfo(first);
    hasOriginalRate = flags.fps == null;
    fps = flags.fps != null ? flags.fps : original.path("fps").asDouble(0);
    check(fps > 0 && fps <= 10_000, "--fps needs the rows a second, from 1 to 10000");
    check(flags.task == null || flags.taskColumn == null, "Give --task or --task-column, not both");
    task = flags.task;
    check(
        task != null || flags.taskColumn != null || !original.isMissingNode(),
        "LeRobot needs a task: give --task or --task-column");
    taskColumn =
        task != null
            ? null
            : column(flags.taskColumn == null ? "/task" : flags.taskColumn, ":TextDocument:text");
    if (flags.state.isEmpty() && flags.action.isEmpty() && flags.cameras.isEmpty()) {
      original.path("features").properties().forEach(f -> addOriginal(f.getKey(), f.getValue()));
      check(!tabular.isEmpty() || !cameras.isEmpty(), "Give --state, --action or --camera");
    }
    addVector("action", flags.action, first);
    addVector("observation.state", flags.state, first);
    flags.cameras.forEach(
        (name, entity) ->
            addCamera("observation.images." + name, entity, false, MissingNode.getInstance()));
  }

  private static void check(boolean holds, String message) {
    if (!holds) {
      throw ReelhouseException.invalid(message);
    }
  }

  private JsonNode originalInfo(String segment) {
    List<@Nullable Object> texts = latest(segment, INFO);
    return texts.isEmpty()
        ? MissingNode.getInstance()
        : JsonMapper.shared().readTree(String.valueOf(texts.getFirst()));
  }

  /** One dataset may hold episodes of several LeRobot datasets. */
  void checkRate(String segment) {
    double own = hasOriginalRate ? originalInfo(segment).path("fps").asDouble(fps) : fps;
    check(
        own == fps, "It has %s fps and the first has %s. Choose with --where".formatted(own, fps));
  }

  /** The values of a column's last cell in a segment, or none. */
  List<@Nullable Object> latest(String segment, String column) {
    List<@Nullable Object> values = new ArrayList<>();
    if (fields.containsKey(column)) {
      cells(segment, column, "latest_at", "at", Long.MAX_VALUE)
          .forEachRow(row -> TabularFeature.flatten(row.apply(column), values));
    }
    return values;
  }

  FlightCalls.Answer cells(String segment, String column, String op, String key, Object value) {
    return source.query(
        List.of(segment),
        "op",
        op,
        "index",
        timeline.name(),
        "entities",
        EVERYTHING,
        "columns",
        List.of(column),
        key,
        value);
  }

  String entityOf(String column) {
    return requireNonNull(requireNonNull(fields.get(column)).getMetadata().get(Sorbet.ENTITY_PATH));
  }

  /** A column by its name, or by its entity if it has the usual component. */
  private String column(String name, String usual) {
    String ofEntity = EntityPaths.canonical(name) + usual;
    return fields.containsKey(ofEntity)
        ? ofEntity
        : new DatasetColumns(List.copyOf(fields.values())).component(name).getName();
  }

  private void addVector(String key, List<String> names, String segment) {
    if (names.isEmpty()) {
      return;
    }
    List<String> columns = names.stream().map(name -> column(name, SCALARS)).toList();
    List<String> labels = new ArrayList<>();
    for (String column : columns) {
      List<@Nullable Object> values = latest(segment, column);
      check(
          !values.isEmpty()
              && values.stream().allMatch(v -> v instanceof Number || v instanceof Boolean),
          "'%s' must hold only numbers, in segment '%s' too".formatted(column, segment));
      List<@Nullable Object> own = latest(segment, entityOf(column) + ":SeriesLines:names");
      for (int i = 0; i < values.size(); i++) {
        String prefix = columns.size() > 1 ? entityOf(column).substring(1) + "." : "";
        labels.add(own.size() == values.size() ? prefix + own.get(i) : column + "." + i);
      }
    }
    TabularFeature feature = TabularFeature.of(key, "float32", labels.size(), columns);
    labels.forEach(feature.description().putArray("names")::add);
    tabular.add(feature);
  }

  private void addCamera(String key, String path, boolean isDepth, JsonNode info) {
    check(CAMERA_KEY.matcher(key).matches(), "The camera '" + key + "' cannot name a folder");
    String entity = EntityPaths.canonical(path);
    String component = fields.containsKey(entity + ":" + VIDEO) ? VIDEO : IMAGE;
    check(
        fields.containsKey(entity + ":" + component),
        "The camera '%s' has neither %s nor %s".formatted(entity, VIDEO, IMAGE));
    cameras.add(new CameraFeature(key, entity, component, isDepth, info));
  }

  private void addOriginal(String key, JsonNode description) {
    if (ROW_NUMBERS.contains(key)) {
      return;
    }
    String entity = EntityPaths.canonical(key);
    String dtype = description.path("dtype").asString("").replace("float16", "float32");
    String column =
        entity
            + (dtype.equals("string")
                ? ":TextDocument:text"
                : dtype.endsWith("int64") ? ":values" : SCALARS);
    if (fields.containsKey(entity + ":" + VIDEO) || fields.containsKey(entity + ":" + IMAGE)) {
      JsonNode info = description.path("info");
      boolean isDepth =
          info.path("is_depth_map").asBoolean(false)
              || info.path("video.is_depth_map").asBoolean(false);
      addCamera(key, key, isDepth, info);
      if (dtype.equals("image")) {
        warnings.add("The images of '" + key + "' were encoded as video");
      }
    } else if (TabularFeature.typeOf(dtype) != null && fields.containsKey(column)) {
      ObjectNode copy = ((ObjectNode) description.deepCopy()).put("dtype", dtype);
      tabular.add(new TabularFeature(key, copy, List.of(column)));
    } else {
      warnings.add("The feature '%s' (%s) was left out".formatted(key, dtype));
    }
  }
}
