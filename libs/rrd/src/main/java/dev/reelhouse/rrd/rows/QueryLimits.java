package dev.reelhouse.rrd.rows;

/**
 * How much one query works on at a time.
 *
 * @param windowBytes of chunks that are read together
 * @param windowCells rows times columns that are resolved together
 * @param batchBytes a result batch ends with the row that reaches this size
 */
public record QueryLimits(long windowBytes, int windowCells, long batchBytes) {
  /**
   * Batches fit in a core's cache, and are not among the garbage collector's costly large objects.
   */
  public static final QueryLimits DEFAULT = new QueryLimits(16 << 20, 1 << 19, 384 << 10);
}
