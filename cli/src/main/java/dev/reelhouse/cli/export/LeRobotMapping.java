package dev.reelhouse.cli.export;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Splitter;
import dev.reelhouse.cli.client.DatasetColumns;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;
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
  static final String RAW_IMAGE = "Image:buffer";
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
  final Set<String> warnings = new ConcurrentSkipListSet<>();
  final @Nullable String task;
  final @Nullable String taskColumn;

  /** The first segment's {@code info.json}, or a missing node. */
  final JsonNode original;

  private final ExportSource source;
  private final Map<String, Field> fields = new LinkedHashMap<>();
  private final boolean hasOriginalRate;
  private final boolean hasOriginalFeatures;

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
    hasOriginalFeatures =
        flags.state.isEmpty() && flags.action.isEmpty() && flags.cameras.isEmpty();
    if (hasOriginalFeatures) {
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
    List<?> texts = latest(segment, INFO);
    return texts.isEmpty()
        ? MissingNode.getInstance()
        : JsonMapper.shared().readTree(String.valueOf(texts.getFirst()));
  }

  /**
   * The units of the timeline from one row to the next. One dataset may hold episodes of several
   * LeRobot datasets, so this also compares a segment's own {@code info.json} with the first's.
   */
  double period(String segment) {
    JsonNode info = originalInfo(segment);
    for (String key : info.path("features").propertyNames()) {
      if (hasOriginalFeatures && !original.path("features").has(key)) {
        warnings.add("The feature '%s' was left out, as the first segment lacks it".formatted(key));
      }
    }
    double own = info.path("fps").asDouble(fps);
    check(
        own == fps || !hasOriginalRate,
        "It has %s fps and the first has %s. Give --fps, or choose with --where"
            .formatted(own, fps));
    if (timeline.kind() != Timeline.Kind.SEQUENCE) {
      return 1e9 / fps;
    }
    check(own >= fps, "It has %s fps, and --fps cannot be more than that".formatted(own));
    return own / fps;
  }

  /** The instances of a column's last cell in a segment, or none. */
  List<?> latest(String segment, String column) {
    List<@Nullable Object> values = new ArrayList<>();
    if (fields.containsKey(column)) {
      cells(segment, column, "latest_at", "at", Long.MAX_VALUE)
          .forEachRow(
              row -> {
                if (row.apply(column) instanceof List<?> instances) {
                  values.addAll(instances);
                }
              });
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

  /** A column or an entity, which struct members may follow, as in {@code /odom.twist.twist}. */
  private FeatureSource source(String name, String segment) {
    // Filters quote the column, and people copy from them.
    String text = name.replaceFirst("^\"(.*)\"", "$1");
    for (int end = text.length(); end > 0; end = text.lastIndexOf('.', end - 1)) {
      if (numbersAt(text.substring(0, end)) instanceof String column) {
        var path = Splitter.on('.').omitEmptyStrings().splitToList(text.substring(end));
        return source(column, path, segment);
      }
    }
    return source(column(text, SCALARS), List.of(), segment);
  }

  /** The column of that name, or else the entity's scalars or its one ROS or Protobuf message. */
  private @Nullable String numbersAt(String name) {
    String entity = EntityPaths.canonical(name);
    List<String> messages =
        fields.keySet().stream()
            .filter(column -> column.endsWith(":message") && column.startsWith(entity + ":"))
            .toList();
    return Stream.concat(
            Stream.of(name, "/" + name, entity + SCALARS),
            messages.size() == 1 ? messages.stream() : Stream.of())
        .filter(
            column ->
                fields.get(column) instanceof Field field
                    && Sorbet.kind(field) == Sorbet.Kind.COMPONENT)
        .findFirst()
        .orElse(null);
  }

  private FeatureSource source(String column, List<String> path, String segment) {
    String namesColumn = entityOf(column) + ":SeriesLines:names";
    List<?> names = column.endsWith(SCALARS) ? latest(segment, namesColumn) : List.of();
    return !names.isEmpty() && names.size() == latest(segment, column).size()
        ? new FeatureSource(column, path, namesColumn, names)
        : new FeatureSource(column, path, null, List.of());
  }

  private void addVector(String key, List<String> names, String segment) {
    if (names.isEmpty()) {
      return;
    }
    List<FeatureSource> sources = names.stream().map(name -> source(name, segment)).toList();
    List<String> labels = new ArrayList<>();
    for (FeatureSource each : sources) {
      List<String> members = new ArrayList<>();
      each.forEachValue(
          latest(segment, each.column()),
          (member, value) -> {
            check(
                value instanceof Number || value instanceof Boolean,
                "'%s%s' is no number. Give a column of numbers, or a field such as /odom.twist.twist"
                    .formatted(each.column(), member));
            members.add(member);
          });
      check(!members.isEmpty(), "'%s' has no value in segment '%s'".formatted(each, segment));
      String prefix = sources.size() > 1 ? entityOf(each.column()).substring(1) + "." : "";
      for (int i = 0; i < members.size(); i++) {
        String member = members.get(i);
        String place =
            Collections.frequency(members, member) > 1 ? "." + (i - members.indexOf(member)) : "";
        if (each.namesColumn() != null) {
          labels.add(prefix + each.names().get(i));
        } else {
          labels.add(
              member.isEmpty() ? each.column() + "." + i : prefix + member.substring(1) + place);
        }
      }
    }
    TabularFeature feature = TabularFeature.of(key, "float32", labels.size(), sources);
    labels.forEach(feature.description().putArray("names")::add);
    tabular.add(feature);
  }

  private void addCamera(String key, String path, boolean isDepth, JsonNode info) {
    check(CAMERA_KEY.matcher(key).matches(), "The camera '" + key + "' cannot name a folder");
    String entity = EntityPaths.canonical(path);
    String component =
        Stream.of(VIDEO, IMAGE, RAW_IMAGE)
            .filter(each -> fields.containsKey(entity + ":" + each))
            .findFirst()
            .orElseThrow(
                () ->
                    ReelhouseException.invalid(
                        "The camera '%s' has no %s, %s or %s"
                            .formatted(entity, VIDEO, IMAGE, RAW_IMAGE)));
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
      tabular.add(
          new TabularFeature(
              key, copy, List.of(source(column, List.of(), source.segments.getFirst()))));
    } else {
      warnings.add("The feature '%s' (%s) was left out".formatted(key, dtype));
    }
  }
}
