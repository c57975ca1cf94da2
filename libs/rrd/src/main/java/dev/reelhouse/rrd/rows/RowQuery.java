package dev.reelhouse.rrd.rows;

import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What to read of each segment.
 *
 * @param index the timeline, or null for the static data
 * @param components the identifiers to keep, or null for all
 * @param columns the names to keep, or null for all
 * @param start with {@code end}, the times to read, both included
 * @param step the distance between rows, or 0 if the data or the segment's values decide
 * @param notNull the column whose cells decide the rows
 */
public record RowQuery(
    @Nullable String index,
    EntityFilter entities,
    @Nullable Set<String> components,
    @Nullable List<String> columns,
    long start,
    long end,
    long step,
    boolean fillLatestAt,
    @Nullable String notNull,
    SampleWindows windows) {

  /** The {@code start} of a range that is open at that end. */
  public static final long EARLIEST = Long.MIN_VALUE + 1;

  /** A query without windows. */
  public RowQuery(
      @Nullable String index,
      EntityFilter entities,
      @Nullable Set<String> components,
      @Nullable List<String> columns,
      long start,
      long end,
      long step,
      boolean fillLatestAt,
      @Nullable String notNull) {
    this(
        index,
        entities,
        components,
        columns,
        start,
        end,
        step,
        fillLatestAt,
        notNull,
        SampleWindows.NONE);
  }
}
