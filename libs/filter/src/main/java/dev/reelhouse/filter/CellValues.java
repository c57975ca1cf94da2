package dev.reelhouse.filter;

import com.google.common.primitives.UnsignedLong;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.common.ReelhouseException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/** The values that some struct fields lead to, in the cells of a column, through any lists. */
public final class CellValues {
  /** Takes a value's position in its cell, and its row in {@link #values}, or -1 for a null. */
  public interface Visitor {
    void accept(int position, int row);
  }

  /** The column, then each list's items or struct's field on the way to the values. */
  private final Column[] levels;

  private final boolean[] isList;

  /** Nothing in a cell is null, so its values are neighbours. */
  private boolean isDense = true;

  /** Fails unless the column has such fields. */
  public CellValues(Column column, List<String> fields) {
    List<Column> path = new ArrayList<>(List.of(column));
    for (int depth = 0; isList(path.getLast().field()) || depth < fields.size(); ) {
      Column last = path.getLast();
      path.add(isList(last.field()) ? last.items() : member(column, last, fields.get(depth++)));
    }
    levels = path.toArray(Column[]::new);
    isList = new boolean[levels.length];
    for (int level = 0; level < levels.length; level++) {
      isList[level] = isList(levels[level].field());
      isDense &= level == 0 || levels[level].nullCount() == 0;
    }
  }

  public static boolean isList(Field field) {
    return field.getDictionary() == null
        && (field.getType() instanceof ArrowType.List
            || field.getType() instanceof ArrowType.LargeList
            || field.getType() instanceof ArrowType.FixedSizeList);
  }

  public static boolean isNumber(Field field) {
    return field.getDictionary() == null
        && (field.getType() instanceof ArrowType.Int
            || field.getType() instanceof ArrowType.FloatingPoint);
  }

  /** Reads a column of numbers as doubles. */
  public static IntToDoubleFunction doubles(Column numbers) {
    return switch (numbers.field().getType()) {
      case ArrowType.Int type when type.getIsSigned() -> row -> (double) numbers.getLong(row);
      case ArrowType.Int _ -> row -> UnsignedLong.fromLongBits(numbers.getLong(row)).doubleValue();
      default -> numbers::getDouble;
    };
  }

  private static Column member(Column column, Column struct, String name) {
    List<String> names = struct.children().stream().map(child -> child.field().getName()).toList();
    if (!(struct.field().getType() instanceof ArrowType.Struct) || !names.contains(name)) {
      throw ReelhouseException.invalid(
          "Column '%s' has no field '%s' there. It has %s"
              .formatted(column.field().getName(), name, names));
    }
    return struct.children().get(names.indexOf(name));
  }

  /** Whether a list lies below the first {@code fields} of the struct fields and one more. */
  boolean hasListAfter(int fields) {
    int structs = 0;
    for (boolean list : isList) {
      if (list && structs > fields) {
        return true;
      }
      structs += list ? 0 : 1;
    }
    return false;
  }

  public Column values() {
    return levels[levels.length - 1];
  }

  /** Visits a cell's values in order, and returns how many it has. A null cell has none. */
  public int forEach(int row, Visitor visitor) {
    if (levels[0].isNull(row)) {
      return 0;
    }
    if (!isDense) {
      return visit(0, row, 0, false, visitor);
    }
    int from = row;
    int to = row + 1;
    for (int level = 0; level < levels.length - 1 && from < to; level++) {
      if (isList[level]) {
        from = levels[level].offset(from);
        to = levels[level].offset(to);
      }
    }
    for (int value = from; value < to; value++) {
      visitor.accept(value - from, value);
    }
    return Math.max(0, to - from);
  }

  /** A null keeps the positions that its value would have had, where the type fixes them. */
  private int visit(int level, int row, int position, boolean underNull, Visitor visitor) {
    Column column = levels[level];
    boolean isNull = underNull || column.isNull(row);
    if (level == levels.length - 1) {
      visitor.accept(position, isNull ? -1 : row);
      return position + 1;
    }
    if (!isList[level]) {
      return visit(level + 1, row, position, isNull, visitor);
    }
    int next = position;
    if (!isNull || column.field().getType() instanceof ArrowType.FixedSizeList) {
      for (int item = column.offset(row), end = column.offset(row + 1); item < end; item++) {
        next = visit(level + 1, item, next, isNull, visitor);
      }
    }
    return next;
  }
}
