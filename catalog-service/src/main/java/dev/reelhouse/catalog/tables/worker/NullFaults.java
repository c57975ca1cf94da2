package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.arrow.Column;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.jspecify.annotations.Nullable;

/**
 * Finds the nulls that Lance 7 writes but cannot read. Reading them back would abort the worker.
 *
 * <ul>
 *   <li>Vectors whose items are all null get a width of 0.
 *   <li>Its "full zip" reader miscounts the values of a list that lies inside a struct with null
 *       rows. Lance takes that encoding for wide values, and for lists that are mostly empty.
 * </ul>
 */
final class NullFaults {
  private static final int WIDE_VALUE_BYTES = 256;

  /** Lance calls lists sparse when their levels take more bits than this for each value. */
  private static final int SPARSE_LEVEL_BITS = 32;

  /**
   * What lies above a column.
   *
   * @param emptyLists how many lists on the way are empty or null
   */
  private record Ancestors(
      int lists, int structs, long emptyLists, boolean nullStruct, boolean nullStructAboveList) {}

  private NullFaults() {}

  /** What is wrong with a column, or null. */
  static @Nullable String find(Column column) {
    return find(column, new Ancestors(0, 0, 0, false, false));
  }

  private static @Nullable String find(Column column, Ancestors above) {
    ArrowType type = column.field().getType();
    if (type instanceof ArrowType.FixedSizeList && hasOnlyNullItems(column)) {
      return "its vectors hold only nulls";
    }
    if (column.children().isEmpty() || type instanceof ArrowType.FixedSizeList) {
      boolean misread =
          above.nullStructAboveList
              && column.nullCount() < column.length()
              && (isSparse(column, above) || isWide(column));
      return misread
          ? "it has null structs around lists that are sparse or hold wide values"
          : null;
    }
    Ancestors here =
        type instanceof ArrowType.Struct
            ? new Ancestors(
                above.lists,
                above.structs + 1,
                above.emptyLists,
                above.nullStruct || column.nullCount() > 0,
                above.nullStructAboveList)
            : new Ancestors(
                above.lists + 1,
                above.structs,
                above.emptyLists + countEmptyLists(column),
                above.nullStruct,
                above.nullStruct);
    for (Column child : column.children()) {
      if (find(child, here) instanceof String fault) {
        return fault;
      }
    }
    return null;
  }

  private static boolean hasOnlyNullItems(Column vectors) {
    Column items = vectors;
    while (items.field().getType() instanceof ArrowType.FixedSizeList) {
      items = items.items();
    }
    return vectors.nullCount() < vectors.length() && items.nullCount() == items.length();
  }

  private static long countEmptyLists(Column list) {
    return IntStream.range(0, list.length())
        .filter(row -> list.offset(row) == list.offset(row + 1))
        .count();
  }

  private static boolean isSparse(Column values, Ancestors above) {
    int mostBits = bitsFor(above.lists) + bitsFor(2 * above.lists + above.structs + 1);
    return (values.length() + above.emptyLists) * mostBits
        > (long) SPARSE_LEVEL_BITS * values.length();
  }

  private static boolean isWide(Column values) {
    // The margin is for offsets and for a vector's bitmap.
    return IntStream.range(0, values.length())
        .anyMatch(row -> values.byteSize(row, row + 1) >= WIDE_VALUE_BYTES * 3 / 4);
  }

  private static int bitsFor(int greatest) {
    return Integer.SIZE - Integer.numberOfLeadingZeros(greatest);
  }
}
