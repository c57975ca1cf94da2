package dev.reelhouse.cli.export;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.cli.output.ParquetOutput;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** What is known of all episodes so far. It is the checkpoint, and in the end the meta folder. */
final class LeRobotTotals {
  static final int FILES_IN_FOLDER = 1000;
  private static final String FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}";

  /** LeRobot reads the tasks with pandas, and takes each one's text from the index. */
  private static final String TEXT_IS_INDEX =
      """
      {"index_columns": ["task"], "column_indexes": [], "columns": [
      {"name": "task_index", "field_name": "task_index", "pandas_type": "int64", "numpy_type": "int64", "metadata": null},
      {"name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": null}]}
      """;

  /** The columns of a data file. */
  final List<TabularFeature> features;

  int parts;
  int episodes;
  long frames;

  private final LeRobotMapping mapping;
  private final ExportFolder folder;
  private final ObjectNode saved;
  private final ObjectNode tasks;
  private final ObjectNode cameras;
  private final ObjectNode histograms;

  LeRobotTotals(LeRobotMapping mapping, ExportFolder folder) {
    this.mapping = mapping;
    this.folder = folder;
    features = new ArrayList<>(mapping.tabular);
    for (String key : LeRobotMapping.ROW_NUMBERS) {
      features.add(
          TabularFeature.of(key, key.equals("timestamp") ? "float32" : "int64", 1, List.of()));
    }
    saved = folder.checkpoint();
    parts = saved.path("parts").asInt(0);
    episodes = saved.path("episodes").asInt(0);
    frames = saved.path("frames").asLong(0);
    tasks = saved.withObjectProperty("tasks");
    cameras = saved.withObjectProperty("cameras");
    histograms = saved.withObjectProperty("histograms");
  }

  void save() throws IOException {
    folder.saveCheckpoint(
        saved.put("parts", parts).put("episodes", episodes).put("frames", frames));
  }

  int taskIndex(String task) {
    if (!tasks.has(task)) {
      tasks.put(task, tasks.size());
    }
    return tasks.path(task).asInt();
  }

  void addCamera(CameraClip clip, String segment) {
    String key = clip.camera.key();
    if (!cameras.has(key)) {
      describe(clip, cameras.putObject(key));
    }
    JsonNode shape = cameras.path(key).path("shape");
    if (shape.path(0).asInt() != clip.height || shape.path(1).asInt() != clip.width) {
      throw ReelhouseException.invalid(
          "%s is %dx%d in segment '%s', and %sx%s before. A LeRobot camera has one size"
              .formatted(
                  clip.camera.entity(),
                  clip.width,
                  clip.height,
                  segment,
                  shape.path(1),
                  shape.path(0)));
    }
    if (!clip.camera.isDepth()) {
      histograms.set(
          key, new PixelHistogram().add(histograms.path(key)).add(clip.histogram.save()).save());
    }
  }

  private void describe(CameraClip clip, ObjectNode feature) {
    int channels = clip.camera.isDepth() ? 1 : 3;
    feature.put("dtype", "video").putArray("shape").add(clip.height).add(clip.width).add(channels);
    feature.putArray("names").add("height").add("width").add("channels");
    ObjectNode info = feature.putObject("info").put("video.pix_fmt", "yuv420p");
    if (clip.isCopy && clip.camera.info() instanceof ObjectNode original) {
      info.setAll(original);
    }
    info.put("video.height", clip.height)
        .put("video.width", clip.width)
        .put("video.channels", channels);
    info.put("video.codec", clip.packets().codec).put("has_audio", false).set("video.fps", fps());
    info.put("is_depth_map", clip.camera.isDepth());
  }

  private JsonNode fps() {
    double fps = mapping.fps;
    return JsonMapper.shared()
        .valueToTree(fps == Math.rint(fps) ? (Object) (int) fps : (Object) fps);
  }

  /** A part's rows as an Arrow stream, which stays for the statistics of the whole. */
  Path rowsOf(int part) {
    return folder.work.resolve("rows-" + part + ".arrows");
  }

  void writeTable(ParquetOutput parquet, Batch table, Path stream, String name) throws IOException {
    Files.write(stream, Ipc.write(table));
    parquet.convert(stream, table.schema(), folder.root.resolve(name + ".parquet"));
  }

  /** {@code info.json} comes last, so that nothing takes an unfinished export for a dataset. */
  void writeMetadata(ParquetOutput parquet) throws IOException {
    List<ObjectNode> rows = new ArrayList<>();
    tasks.forEachEntry(
        (text, index) ->
            rows.add(tasks.objectNode().put("task_index", index.asInt()).put("task", text)));
    Batch table = JsonRows.toBatch(rows, Map.of("pandas", TEXT_IS_INDEX));
    writeTable(parquet, table, folder.scratch.resolve("tasks.arrows"), "meta/tasks");
    folder.writeJson("meta/stats.json", statistics());
    ObjectNode info = saved.objectNode().put("codebase_version", "v3.0");
    info.put("robot_type", mapping.original.path("robot_type").stringValueOpt().orElse(null))
        .set("fps", fps());
    info.put("total_episodes", episodes)
        .put("total_frames", frames)
        .put("total_tasks", tasks.size());
    info.put("chunks_size", FILES_IN_FOLDER)
        .put("data_files_size_in_mb", 100)
        .put("video_files_size_in_mb", 200);
    info.putObject("splits").put("train", "0:" + episodes);
    info.put("data_path", "data/" + FILE + ".parquet");
    info.put("video_path", cameras.isEmpty() ? null : "videos/{video_key}/" + FILE + ".mp4");
    ObjectNode described = info.putObject("features");
    features.forEach(feature -> described.set(feature.key(), feature.description()));
    described.setAll(cameras);
    folder.writeJson("meta/info.json", info);
  }

  private ObjectNode statistics() throws IOException {
    ObjectNode all = saved.objectNode();
    for (int i = 0; i < features.size(); i++) {
      TabularFeature feature = features.get(i);
      if (!feature.type().equals(Fields.UTF8)) {
        FeatureStatistics statistics = new FeatureStatistics(feature, frames);
        for (int part = 0; part < parts; part++) {
          statistics.add(
              Ipc.read(ByteBuffer.wrap(Files.readAllBytes(rowsOf(part)))).columns().get(i));
        }
        all.set(feature.key(), statistics.toJson());
      }
    }
    histograms.forEachEntry(
        (key, counts) -> all.set(key, new PixelHistogram().add(counts).toJson()));
    return all;
  }
}
