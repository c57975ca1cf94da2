package dev.reelhouse.lerobot;

import com.google.common.base.Strings;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where an episode's data is. Paths are below the dataset's root.
 *
 * @param firstRow within its data file
 * @param videos by feature
 */
public record Episode(
    long index,
    long length,
    List<String> tasks,
    String dataPath,
    long firstRow,
    Map<String, VideoSpan> videos,
    @Nullable StatsPlace stats) {

  /** The frames from one time of a file up to another. */
  public record VideoSpan(String path, double fromSeconds, double toSeconds) {}

  /** Where the episode's statistics are. */
  public sealed interface StatsPlace {}

  /** A line of {@code episodes_stats.jsonl}, in version 2.1. */
  record StatsLine(long offset, int bytes) implements StatsPlace {}

  /** A row of a table of episodes, in version 3. */
  record StatsRow(String path, long row) implements StatsPlace {}

  /** The files that hold its rows and frames. */
  public Stream<String> paths() {
    return Stream.concat(Stream.of(dataPath), videos.values().stream().map(VideoSpan::path));
  }

  /** The name that LeRobot gives it, such as {@code episode_000007}. */
  public String name() {
    return "episode_" + Strings.padStart(Long.toString(index), 6, '0');
  }
}
