package dev.reelhouse.lerobot;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import tools.jackson.databind.JsonNode;

/** The tasks and episodes of version 2, which are JSON lines. */
final class V2Tables {
  static final String STATS_PATH = "meta/episodes_stats.jsonl";

  private V2Tables() {}

  static Map<String, Map<Long, String>> tasks(DatasetFiles files) {
    Map<Long, String> tasks = new HashMap<>();
    forEachLine(
        files,
        "meta/tasks.jsonl",
        line -> {
          tasks.put(line.count("task_index"), line.text("task").intern());
          DatasetMetadata.checkCount(files, tasks.size());
        });
    return Map.of("task_index", tasks);
  }

  static List<Episode> episodes(MetadataJson info, List<String> cameras) {
    Map<Long, Episode.StatsLine> stats = statsLines(info.files());
    long episodesPerFolder = (long) Math.ceil(info.positive("chunks_size"));
    List<Episode> episodes = new ArrayList<>();
    forEachLine(
        info.files(),
        "meta/episodes.jsonl",
        line -> {
          long index = line.count("episode_index");
          Map<String, Object> parts = new HashMap<>();
          parts.put("episode_index", index);
          parts.put("episode_chunk", index / episodesPerFolder);
          Map<String, Episode.VideoSpan> videos = new HashMap<>();
          for (String camera : cameras) {
            parts.put("video_key", camera);
            String path = new PathTemplate(info, "video_path").format(parts);
            videos.put(camera, new Episode.VideoSpan(path, 0, Double.POSITIVE_INFINITY));
          }
          List<String> tasks =
              line.node()
                  .path("tasks")
                  .valueStream()
                  .filter(JsonNode::isString)
                  .map(task -> task.stringValue().intern())
                  .toList();
          episodes.add(
              new Episode(
                  index,
                  line.count("length"),
                  tasks,
                  new PathTemplate(info, "data_path").format(parts),
                  0,
                  Map.copyOf(videos),
                  stats.get(index)));
          DatasetMetadata.checkCount(info.files(), episodes.size());
        });
    return episodes;
  }

  private static Map<Long, Episode.StatsLine> statsLines(DatasetFiles files) {
    Map<Long, Episode.StatsLine> lines = new HashMap<>();
    if (files.has(STATS_PATH)) {
      files.lines(
          STATS_PATH,
          (text, offset, bytes) -> {
            long episode = MetadataJson.parse(files, STATS_PATH, text).count("episode_index");
            lines.put(episode, new Episode.StatsLine(offset, bytes));
            DatasetMetadata.checkCount(files, lines.size());
          });
    }
    return lines;
  }

  private static void forEachLine(DatasetFiles files, String path, Consumer<MetadataJson> visitor) {
    files.lines(path, (text, _, _) -> visitor.accept(MetadataJson.parse(files, path, text)));
  }
}
