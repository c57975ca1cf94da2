package dev.reelhouse.catalog.tables.layout;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Copies rows between the forms that {@link StorageLayout} maps onto each other. Whatever lies
 * hidden below a null row is left behind.
 */
public final class RowCopier {
  private RowCopier() {}

  /** Rows {@code from} up to {@code to} of a batch, under a schema with the same columns. */
  public static Batch convert(Batch source, int from, int to, Schema schema) {
    BatchBuilder rows = new BatchBuilder(schema);
    for (int i = 0; i < schema.getFields().size(); i++) {
      copy(source.columns().get(i), from, to, schema.getFields().get(i), rows.column(i));
    }
    return rows.build();
  }

  /** Adds rows {@code from} up to {@code to} to {@code target}, which builds {@code field}. */
  public static void copy(Column source, int from, int to, Field field, ColumnBuilder target) {
    Objects.checkFromToIndex(from, to, source.length());
    if (source.nullCount() == source.length() || isNullType(source.field())) {
      target.addNulls(to - from);
    } else if (isNullType(field)) {
      check(IntStream.range(from, to).allMatch(source::isNull), field);
      target.addNulls(to - from);
    } else if (canCopyInBulk(source, field)) {
      target.append(source, from, to);
    } else {
      for (int start = from, end; start < to; start = end) {
        boolean nulls = source.isNull(start);
        end = start + 1;
        while (end < to && source.isNull(end) == nulls) {
          end++;
        }
        if (nulls) {
          check(isStruct(source.field()) || source.offset(start) <= source.offset(end), field);
          target.addNulls(end - start);
        } else if (isStruct(field) != isStruct(source.field())) {
          copyListsOfOne(source, start, end, field, target);
        } else if (isStruct(field)) {
          copyStructs(source, start, end, field, target);
        } else {
          copyLists(source, start, end, field, target);
        }
      }
    }
  }

  private static void copyStructs(
      Column source, int from, int to, Field field, ColumnBuilder target) {
    for (int i = 0; i < field.getChildren().size(); i++) {
      copy(member(source, field, i), from, to, field.getChildren().get(i), target.member(i));
    }
    for (int row = from; row < to; row++) {
      target.endList();
    }
  }

  /** Puts each struct in a list of its own, or takes it out. */
  private static void copyListsOfOne(
      Column source, int from, int to, Field field, ColumnBuilder target) {
    for (int row = from; row < to; row++) {
      if (isStruct(field)) {
        check(source.offset(row + 1) - source.offset(row) == 1, field);
        copy(source.items(), source.offset(row), source.offset(row + 1), field, target);
      } else {
        copy(source, row, row + 1, field.getChildren().getFirst(), target.items());
        target.endList();
      }
    }
  }

  private static void copyLists(
      Column source, int from, int to, Field field, ColumnBuilder target) {
    int size = field.getType() instanceof ArrowType.FixedSizeList list ? list.getListSize() : -1;
    for (int row = from; row < to; row++) {
      int start = source.offset(row);
      int end = source.offset(row + 1);
      check(size < 0 || end - start == size, field);
      if (start != end) {
        copy(source.items(), start, end, field.getChildren().getFirst(), target.items());
      }
      target.endList();
    }
  }

  /** True of single values, and of lists and structs that keep their form and have no null row. */
  private static boolean canCopyInBulk(Column source, Field field) {
    if (field.getChildren().isEmpty()) {
      return !isNullType(field) && !isNullType(source.field());
    }
    if (source.nullCount() > 0
        || source.children().isEmpty()
        || isStruct(field) != isStruct(source.field())
        || (field.getType() instanceof ArrowType.FixedSizeList
            && !field.getType().equals(source.field().getType()))) {
      return false;
    }
    for (int i = 0; i < field.getChildren().size(); i++) {
      Column child = isStruct(field) ? member(source, field, i) : source.items();
      if (!canCopyInBulk(child, field.getChildren().get(i))) {
        return false;
      }
    }
    return true;
  }

  private static Column member(Column struct, Field field, int index) {
    String name = field.getChildren().get(index).getName();
    Column inPlace = struct.children().get(index);
    return inPlace.field().getName().equals(name)
        ? inPlace
        : struct.children().stream()
            .filter(member -> member.field().getName().equals(name))
            .findFirst()
            .orElseThrow();
  }

  private static boolean isStruct(Field field) {
    return field.getType() instanceof ArrowType.Struct;
  }

  private static boolean isNullType(Field field) {
    return field.getType() instanceof ArrowType.Null;
  }

  private static void check(boolean condition, Field field) {
    if (!condition) {
      throw ReelhouseException.damaged(
          "A value of '%s' is not a %s".formatted(field.getName(), Fields.describeType(field)));
    }
  }
}
