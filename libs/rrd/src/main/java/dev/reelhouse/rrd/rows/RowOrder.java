package dev.reelhouse.rrd.rows;

import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What makes a row old: its time on a timestamp timeline, or the time in its id. An id tells when
 * the row was logged or converted, which may be long after it was recorded.
 *
 * @param timeline the timeline to go by, or null to choose one for each segment
 */
public record RowOrder(boolean byRowId, @Nullable String timeline) {
  public static final RowOrder RECORDING_TIME = new RowOrder(false, null);
  public static final RowOrder ROW_ID = new RowOrder(true, null);

  /** The SDK stamps this timeline by itself, so it too may only tell when data was converted. */
  private static final String LOG_TIME = "log_time";

  /** The timeline that gives the age of a segment's rows, or null if their ids do. */
  @Nullable Timeline choose(List<StoredLayer> segment) {
    if (byRowId) {
      return null;
    }
    Map<String, Long> rows = countRowsOnTimestampTimelines(segment);
    String chosen = timeline == null ? mostComplete(rows) : timeline;
    return chosen != null && rows.containsKey(chosen)
        ? new Timeline(chosen, Timeline.Kind.TIMESTAMP)
        : null;
  }

  /** The timeline with the most rows. {@code log_time} wins only with over twice as many. */
  private static @Nullable String mostComplete(Map<String, Long> rows) {
    String best = null;
    long most = 0;
    for (var candidate : rows.entrySet()) {
      if (!candidate.getKey().equals(LOG_TIME) && candidate.getValue() > most) {
        best = candidate.getKey();
        most = candidate.getValue();
      }
    }
    return Objects.requireNonNullElse(rows.get(LOG_TIME), 0L) > 2 * most ? LOG_TIME : best;
  }

  private static Map<String, Long> countRowsOnTimestampTimelines(List<StoredLayer> segment) {
    Map<String, Long> rows = new TreeMap<>();
    for (StoredLayer layer : segment) {
      ChunkIndex index = layer.index();
      List<Timeline> timelines = index.timelines();
      for (int number = 0; number < timelines.size(); number++) {
        if (timelines.get(number).kind() != Timeline.Kind.TIMESTAMP) {
          continue;
        }
        long count = 0;
        for (int chunk = 0; chunk < index.chunkCount(); chunk++) {
          count += index.hasTimes(chunk, number) ? index.rows(chunk) : 0;
        }
        rows.merge(timelines.get(number).name(), count, Long::sum);
      }
    }
    return rows;
  }
}
