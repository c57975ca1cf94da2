package dev.reelhouse.lerobot;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.lerobot.parquet.ParquetColumn;
import dev.reelhouse.lerobot.parquet.ParquetFile;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongFunction;

/** The tasks and episodes of version 3, which are Parquet files. */
final class V3Tables {
  /** Tasks are the index of a pandas frame, which has this name in a file unless it has its own. */
  private static final String UNNAMED_INDEX = "__index_level_0__";

  private V3Tables() {}

  static Map<String, Map<Long, String>> tasks(DatasetFiles files) {
    return Map.of(
        "task_index",
        texts(files, "task"),
        "subtask_index",
        files.has("meta/subtasks.parquet") ? texts(files, "subtask") : Map.of());
  }

  private static Map<Long, String> texts(DatasetFiles files, String kind) {
    try (ParquetFile table = files.parquet("meta/" + kind + "s.parquet")) {
      DatasetMetadata.checkCount(files, table.rows());
      ParquetColumn indexes = table.requireColumn(kind + "_index");
      ParquetColumn texts =
          table.requireColumn(table.findColumn(kind) == null ? UNNAMED_INDEX : kind);
      Map<Long, String> byIndex = new HashMap<>();
      for (long row = 0; row < table.rows(); row++) {
        if (texts.value(row) instanceof String text) {
          byIndex.put(indexes.number(row).longValue(), text.intern());
        }
      }
      return byIndex;
    }
  }

  static List<Episode> episodes(MetadataJson info, List<String> cameras) {
    DatasetFiles files = info.files();
    List<String> tables =
        files.byPath().keySet().stream()
            .filter(path -> path.matches("meta/episodes/[^/.][^/]*/[^/.][^/]*\\.parquet"))
            .toList();
    if (tables.isEmpty()) {
      throw ReelhouseException.notFound(
          "The LeRobot dataset %s has no table in meta/episodes. Its writer must call finalize()"
              .formatted(files.root()));
    }
    List<Episode> episodes = new ArrayList<>();
    for (String path : tables) {
      try (ParquetFile table = files.parquet(path)) {
        DatasetMetadata.checkCount(files, episodes.size() + table.rows());
        read(info, cameras, path, table, episodes);
      }
    }
    return withRowsOfFiles(episodes);
  }

  private static void read(
      MetadataJson info,
      List<String> cameras,
      String path,
      ParquetFile table,
      List<Episode> episodes) {
    ParquetColumn indexes = table.requireColumn("episode_index");
    ParquetColumn firstRows = table.requireColumn("dataset_from_index");
    ParquetColumn endRows = table.requireColumn("dataset_to_index");
    ParquetColumn tasks = table.findColumn("tasks");
    LongFunction<String> dataPaths = paths(new PathTemplate(info, "data_path"), table, "data", "");
    Map<String, LongFunction<Episode.VideoSpan>> spans = new HashMap<>();
    cameras.forEach(camera -> spans.put(camera, spans(info, table, camera)));
    for (long row = 0; row < table.rows(); row++) {
      long index = indexes.number(row).longValue();
      long firstRow = firstRows.number(row).longValue();
      long endRow = endRows.number(row).longValue();
      if (index < 0 || firstRow < 0 || endRow < firstRow) {
        throw info.files()
            .damaged(path, "episode %d has the rows %d to %d".formatted(index, firstRow, endRow));
      }
      Map<String, Episode.VideoSpan> videos = new HashMap<>();
      for (var camera : spans.entrySet()) {
        videos.put(camera.getKey(), camera.getValue().apply(row));
      }
      episodes.add(
          new Episode(
              index,
              endRow - firstRow,
              tasks != null && tasks.value(row) instanceof List<?> list ? strings(list) : List.of(),
              dataPaths.apply(row),
              firstRow,
              Map.copyOf(videos),
              new Episode.StatsRow(path, row)));
    }
  }

  private static List<String> strings(List<?> values) {
    return values.stream()
        .filter(String.class::isInstance)
        .map(text -> ((String) text).intern())
        .toList();
  }

  private static LongFunction<Episode.VideoSpan> spans(
      MetadataJson info, ParquetFile table, String camera) {
    String prefix = "videos/" + camera;
    LongFunction<String> paths = paths(new PathTemplate(info, "video_path"), table, prefix, camera);
    ParquetColumn from = table.requireColumn(prefix + "/from_timestamp");
    ParquetColumn to = table.requireColumn(prefix + "/to_timestamp");
    return row ->
        new Episode.VideoSpan(
            paths.apply(row), from.number(row).doubleValue(), to.number(row).doubleValue());
  }

  private static LongFunction<String> paths(
      PathTemplate template, ParquetFile table, String prefix, String camera) {
    ParquetColumn folders = table.requireColumn(prefix + "/chunk_index");
    ParquetColumn numbers = table.requireColumn(prefix + "/file_index");
    return row ->
        template.format(
            Map.of(
                "chunk_index", folders.number(row).longValue(),
                "file_index", numbers.number(row).longValue(),
                "video_key", camera));
  }

  /** The table counts rows through the whole dataset. A file starts with its first episode. */
  private static List<Episode> withRowsOfFiles(List<Episode> episodes) {
    Map<String, Long> fileStarts = new HashMap<>();
    episodes.forEach(
        episode -> fileStarts.merge(episode.dataPath(), episode.firstRow(), Math::min));
    episodes.replaceAll(
        episode ->
            new Episode(
                episode.index(),
                episode.length(),
                episode.tasks(),
                episode.dataPath(),
                episode.firstRow() - fileStarts.getOrDefault(episode.dataPath(), 0L),
                episode.videos(),
                episode.stats()));
    return episodes;
  }
}
