package dev.reelhouse.lerobot;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** What a dataset's {@code meta} folder says. It is immutable, and holds on to no store. */
public final class DatasetMetadata {
  public static final String INFO_PATH = "meta/info.json";

  private static final String STATS_PATH = "meta/stats.json";
  private static final int MAX_EPISODES = 250_000;

  final String infoJson;
  final @Nullable String statsJson;

  /** Version 2 has files for each episode. In version 3 episodes share them. */
  final boolean sharesFiles;

  final double fps;
  final @Nullable String robotType;
  final List<Feature> features = new ArrayList<>();

  /** The texts that {@code task_index} and {@code subtask_index} stand for, by those keys. */
  final Map<String, Map<Long, String>> taskTables;

  private final Set<String> taskTexts = new HashSet<>();
  private final Map<String, Episode> episodes = new LinkedHashMap<>();

  /** Reads the folder, or fails with a message that names the file at fault. */
  public DatasetMetadata(DatasetFiles files) {
    infoJson = files.text(INFO_PATH);
    statsJson = files.has(STATS_PATH) ? files.text(STATS_PATH) : null;
    MetadataJson info = MetadataJson.parse(files, INFO_PATH, infoJson);
    String version = info.text("codebase_version");
    if (!version.matches("v?[23](\\..*)?")) {
      throw new ReelhouseException(
          ErrorCode.UNSUPPORTED,
          "%s is a LeRobot dataset of version '%s'. Reelhouse reads v2.0, v2.1 and v3.0"
              .formatted(files.root(), version));
    }
    sharesFiles = version.matches("v?3.*");
    fps = info.positive("fps");
    robotType = info.node().path("robot_type").stringValueOpt().orElse(null);
    JsonNode described = info.node().path("features");
    info.require(described.isObject() && !described.isEmpty(), "features", "an object of features");
    described.forEachEntry((key, node) -> features.add(Feature.parse(key, node)));
    List<String> cameras =
        features.stream().filter(f -> f.kind() == Feature.Kind.VIDEO).map(Feature::key).toList();

    taskTables = sharesFiles ? V3Tables.tasks(files) : V2Tables.tasks(files);
    taskTables.values().forEach(table -> taskTexts.addAll(table.values()));
    List<Episode> listed =
        sharesFiles ? V3Tables.episodes(info, cameras) : V2Tables.episodes(info, cameras);
    listed.sort(Comparator.comparingLong(Episode::index));
    for (Episode episode : listed) {
      if (episodes.put(episode.name(), episode) != null) {
        throw files.damaged("meta", "it lists episode " + episode.index() + " twice");
      }
    }
  }

  /** Refuses a table of episodes or tasks before it fills the heap. */
  static void checkCount(DatasetFiles files, long count) {
    if (count > MAX_EPISODES) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED, files.root() + " has more than 250,000 episodes or tasks");
    }
  }

  /** In ascending order, in which their files are read once. */
  public Collection<Episode> episodes() {
    return Collections.unmodifiableCollection(episodes.values());
  }

  public @Nullable Episode findEpisode(String name) {
    return episodes.get(name);
  }

  boolean knowsTasksOf(Episode episode) {
    return !episode.tasks().isEmpty() && taskTexts.containsAll(episode.tasks());
  }

  /** About how much heap this takes. */
  public long heapBytes() {
    long bytes = infoJson.length() + (statsJson == null ? 0L : statsJson.length());
    for (Episode episode : episodes.values()) {
      bytes += 300 + 100L * episode.videos().size();
    }
    return bytes + 200L * taskTables.values().stream().mapToInt(Map::size).sum();
  }
}
