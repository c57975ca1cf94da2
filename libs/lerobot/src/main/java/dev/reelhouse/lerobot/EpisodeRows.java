package dev.reelhouse.lerobot;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.lerobot.parquet.ParquetColumn;
import dev.reelhouse.lerobot.parquet.ParquetFile;
import dev.reelhouse.lerobot.parquet.ParquetLeaf;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * An episode's rows in its data file.
 *
 * @param first the file's row that is the episode's first
 * @param times of each row on the timeline
 * @param tasks of each row, by {@code task_index} and {@code subtask_index}; null if it has no text
 */
record EpisodeRows(
    String episodeName,
    ParquetFile file,
    long first,
    Timeline timeline,
    long[] times,
    double fps,
    Map<String, List<@Nullable String>> tasks) {
  private static final Timeline FRAME_INDEX = new Timeline("frame_index", Timeline.Kind.SEQUENCE);
  private static final Timeline TIMESTAMP = new Timeline("timestamp", Timeline.Kind.DURATION);
  private static final int MAX_ROWS = 2_000_000;

  static EpisodeRows read(DatasetMetadata metadata, Episode episode, ParquetFile file) {
    long length = metadata.sharesFiles ? episode.length() : file.rows();
    if (length > MAX_ROWS) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED, "Episode " + episode.index() + " has more than 2,000,000 rows");
    }
    if (length == 0) {
      throw ReelhouseException.damaged(
          "Episode %d has no rows in %s".formatted(episode.index(), file.object().location()));
    }
    boolean countsFrames = file.findColumn(FRAME_INDEX.name()) != null;
    Timeline timeline = countsFrames ? FRAME_INDEX : TIMESTAMP;
    ParquetColumn timeColumn = file.requireColumn(timeline.name());
    ParquetColumn owners = metadata.sharesFiles ? file.findColumn("episode_index") : null;
    long[] times = new long[(int) length];
    for (int i = 0; i < times.length; i++) {
      long row = episode.firstRow() + i;
      Number time = timeColumn.number(row);
      times[i] = countsFrames ? time.longValue() : nanos(time.doubleValue());
      if (owners != null && owners.number(row).longValue() != episode.index()) {
        throw ReelhouseException.damaged(
            "meta/episodes gives row %d of %s to episode %d, but the row is of episode %s"
                .formatted(row, file.object().location(), episode.index(), owners.number(row)));
      }
    }
    Map<String, List<@Nullable String>> tasks = new HashMap<>();
    metadata.taskTables.forEach(
        (key, texts) -> {
          if (file.findColumn(key) instanceof ParquetColumn column) {
            tasks.put(key, lookUp(column, episode.firstRow(), times.length, texts));
          }
        });
    return new EpisodeRows(
        episode.name(), file, episode.firstRow(), timeline, times, metadata.fps, tasks);
  }

  private static List<@Nullable String> lookUp(
      ParquetColumn indexes, long firstRow, int length, Map<Long, String> texts) {
    List<@Nullable String> found = new ArrayList<>(length);
    for (int i = 0; i < length; i++) {
      int at = i;
      found.add(null);
      indexes.visit(
          firstRow + i, isNull -> found.set(at, isNull ? null : texts.get(indexes.currentLong())));
    }
    return found;
  }

  private static long nanos(double seconds) {
    return Math.round(seconds * 1e9);
  }

  int length() {
    return times.length;
  }

  List<@Nullable String> tasksOf(String key) {
    return tasks.getOrDefault(key, List.of());
  }

  /** The time on the timeline, this long after the episode's start. */
  long timeAt(double seconds) {
    return timeline.equals(FRAME_INDEX) ? Math.round(seconds * fps) : nanos(seconds);
  }

  /** The leaf that holds the values of a feature that has one, or null if the file lacks it. */
  @Nullable ParquetColumn valuesOf(Feature feature) {
    return feature.kind() == Feature.Kind.IMAGE
        ? member(feature, "bytes")
        : file.findColumn(feature.key());
  }

  /** The one leaf of a feature that lies in a struct's member of that name, or null. */
  @Nullable ParquetColumn member(Feature feature, String name) {
    List<ParquetLeaf> leaves =
        file.leavesOf(feature.key()).stream().filter(leaf -> leaf.liesIn(name)).toList();
    return leaves.size() == 1 ? file.column(leaves.getFirst()) : null;
  }
}
