package dev.reelhouse.signals;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.filter.CellValues;
import dev.reelhouse.proto.signals.FieldSummary;
import dev.reelhouse.proto.signals.PositionSummary;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/** Gathers the numbers of one struct field from cells, by their position in the cell. */
public final class PositionValues {
  /** Cells with more numbers are point clouds or tensors, whose positions mean nothing. */
  public static final int MAX_POSITIONS = 512;

  private static final int FIRST_CAPACITY = 1024;

  private double[][] values = new double[0][];
  private int[] sizes = new int[0];
  private boolean tooWide;
  private int expectedCells;

  /** Adds all cells of a column. Nulls are left out. */
  public void add(Column column, List<String> path) {
    CellValues cells = new CellValues(column, path);
    expectedCells = column.length();
    var numbers = CellValues.doubles(cells.values());
    CellValues.Visitor keep =
        (position, row) -> {
          tooWide |= position >= MAX_POSITIONS;
          if (row >= 0 && !tooWide) {
            add(position, numbers.applyAsDouble(row));
          }
        };
    for (int row = 0; row < column.length() && !tooWide; row++) {
      cells.forEach(row, keep);
    }
  }

  private void add(int position, double value) {
    if (position >= sizes.length) {
      int known = sizes.length;
      sizes = Arrays.copyOf(sizes, position + 1);
      values = Arrays.copyOf(values, position + 1);
      Arrays.fill(values, known, position + 1, new double[0]);
    }
    if (sizes[position] == values[position].length) {
      values[position] =
          Arrays.copyOf(
              values[position],
              Math.max(Math.min(expectedCells, FIRST_CAPACITY), 2 * sizes[position]));
    }
    values[position][sizes[position]++] = value;
  }

  /** Summarizes with a sample, or without {@code random} with every value. */
  FieldSummary summarize(String path, @Nullable SplittableRandom random) {
    FieldSummary.Builder field = FieldSummary.newBuilder().setPath(path).setTooWide(tooWide);
    for (int position = 0; position < sizes.length && !tooWide; position++) {
      double[] own = values[position];
      PositionSummary.Builder summary = Moments.of(own, sizes[position]);
      // NaNs sort last.
      Arrays.sort(own, 0, sizes[position]);
      int stride = random == null ? 1 : Samples.strideFor(summary.getCount());
      Samples.write(own, stride, random == null ? 0 : random.nextInt(stride), summary);
      field.addPositions(summary);
    }
    return field.build();
  }
}
