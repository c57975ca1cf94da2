package dev.reelhouse.rrd.rows;

import java.util.List;
import java.util.Map;

/**
 * What a row holds of the times around its own.
 *
 * @param offsets for each column with a window, the distances of its slots from the row's time
 * @param tolerance how much older than its row or slot a value may be
 * @param toleranceByColumn what takes the place of {@code tolerance} for some columns
 */
public record SampleWindows(
    Map<String, List<Long>> offsets, long tolerance, Map<String, Long> toleranceByColumn) {
  /** A tolerance that lets a value be of any age. */
  public static final long UNLIMITED = Long.MAX_VALUE;

  public static final SampleWindows NONE = new SampleWindows(Map.of(), UNLIMITED, Map.of());

  long toleranceOf(ComponentColumn column) {
    return toleranceByColumn.getOrDefault(column.field().getName(), tolerance);
  }
}
