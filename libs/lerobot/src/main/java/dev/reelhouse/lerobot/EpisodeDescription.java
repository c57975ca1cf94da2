package dev.reelhouse.lerobot;

import dev.reelhouse.arrow.Fields;
import dev.reelhouse.lerobot.parquet.ParquetFile;
import dev.reelhouse.lerobot.parquet.ParquetLeaf;
import dev.reelhouse.rrd.schema.EntityPaths;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Writes what the {@code meta} folder says of an episode and of its dataset. */
record EpisodeDescription(DatasetMetadata metadata, DatasetFiles files, OpenFiles open) {
  private static final String PROPERTIES_ENTITY = EntityPaths.PROPERTIES + "/episode";
  private static final String METADATA_ENTITY = "/__lerobot";
  private static final String STATS_PREFIX = "stats/";

  void writeProperties(Episode episode, EpisodeRows rows, EpisodeOutput output) {
    ChunkWriter properties =
        new ChunkWriter(
            output,
            PROPERTIES_ENTITY,
            null,
            Component.named("index", Fields.INT64),
            Component.named("length", Fields.INT64),
            Component.named("fps", Component.FLOAT64),
            Component.named("task", Fields.UTF8),
            Component.named("robot_type", Fields.UTF8));
    properties.instances(0).addLong(episode.index());
    properties.instances(1).addLong(rows.length());
    properties.instances(2).addDouble(metadata.fps);
    List<String> tasks =
        rows.tasksOf("task_index").stream().filter(Objects::nonNull).distinct().toList();
    (tasks.isEmpty() ? episode.tasks() : tasks).forEach(properties.instances(3)::addString);
    if (metadata.robotType != null) {
      properties.instances(4).addString(metadata.robotType);
    }
    properties.writeStatic();
  }

  /** This is a row at the first frame. A query would repeat static texts in each of its rows. */
  void writeMetadata(Episode episode, EpisodeRows rows, EpisodeOutput output) {
    if (!output.wants(METADATA_ENTITY)) {
      return;
    }
    Map<String, String> texts = new LinkedHashMap<>();
    texts.put("info", metadata.infoJson);
    if (metadata.statsJson != null) {
      texts.put("stats", metadata.statsJson);
    }
    if (episode.stats() != null) {
      texts.put("episode_stats", statsJson(episode.stats()));
    }
    Component[] components =
        texts.keySet().stream()
            .map(name -> Component.named(name, Fields.UTF8))
            .toArray(Component[]::new);
    ChunkWriter row = new ChunkWriter(output, METADATA_ENTITY, rows.timeline(), components);
    List<String> values = List.copyOf(texts.values());
    for (int i = 0; i < values.size(); i++) {
      row.instances(i).addString(values.get(i));
    }
    row.addRow(rows.times()[0]);
    row.flush();
  }

  /** In the form of {@code stats.json}: each feature has its statistics by name. */
  private String statsJson(Episode.StatsPlace place) {
    return switch (place) {
      case Episode.StatsLine(long offset, int bytes) -> {
        String line = files.text(files.require(V2Tables.STATS_PATH), offset, bytes);
        yield MetadataJson.MAPPER.writeValueAsString(
            MetadataJson.parse(files, V2Tables.STATS_PATH, line).node().path("stats"));
      }
      case Episode.StatsRow(String path, long row) -> {
        ParquetFile table = open.table(OpenFiles.Table.STATISTICS, path);
        Map<String, Map<String, @Nullable Object>> features = new LinkedHashMap<>();
        for (ParquetLeaf leaf : table.leaves()) {
          String name = leaf.column();
          int last = name.lastIndexOf('/');
          if (name.startsWith(STATS_PREFIX) && last > STATS_PREFIX.length()) {
            features
                .computeIfAbsent(
                    name.substring(STATS_PREFIX.length(), last), _ -> new LinkedHashMap<>())
                .put(name.substring(last + 1), table.column(leaf).value(row));
          }
        }
        yield MetadataJson.MAPPER.writeValueAsString(features);
      }
    };
  }
}
