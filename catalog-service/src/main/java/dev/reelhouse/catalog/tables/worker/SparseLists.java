package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.arrow.Column;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.vector.types.pojo.ArrowType;

/**
 * Finds the long runs of empty or null lists that Lance 7 writes wrongly.
 *
 * <p>It cuts a list column into blocks of up to 4,096 values, and counts a block's values and empty
 * lists together in 16 bits. A column with no values, or with hardly any, takes another encoding.
 */
final class SparseLists {
  private static final int BLOCK_VALUES = 4096;

  /** Counted over two blocks, since Lance's may start elsewhere. */
  private static final int MAX_EMPTY_LISTS = 50_000;

  /** With this many empty lists for each value, Lance surely takes its other encoding. */
  private static final int SPARSE_RATIO = 32;

  private long values;
  private long emptyLists;
  private long emptyInBlock;
  private long emptyInLastBlock;
  private boolean overflows;

  private SparseLists() {}

  static boolean wouldOverflow(Column column) {
    return anyLeafOverflows(column, new ArrayList<>());
  }

  private static boolean anyLeafOverflows(Column column, List<Column> lists) {
    ArrowType type = column.field().getType();
    if (type instanceof ArrowType.Struct) {
      return column.children().stream().anyMatch(member -> anyLeafOverflows(member, lists));
    }
    if (!column.children().isEmpty() && !(type instanceof ArrowType.FixedSizeList)) {
      List<Column> deeper = new ArrayList<>(lists);
      deeper.add(column);
      return anyLeafOverflows(column.items(), deeper);
    }
    if (lists.stream().mapToLong(Column::length).sum() <= MAX_EMPTY_LISTS) {
      return false;
    }
    SparseLists count = new SparseLists();
    count.walk(lists, 0, 0, lists.getFirst().length());
    return count.overflows && count.emptyLists < SPARSE_RATIO * count.values;
  }

  private void walk(List<Column> lists, int depth, int from, int to) {
    if (depth == lists.size()) {
      long blocksEnded = (values + to - from) / BLOCK_VALUES - values / BLOCK_VALUES;
      values += to - from;
      if (blocksEnded > 0) {
        emptyInLastBlock = blocksEnded == 1 ? emptyInBlock : 0;
        emptyInBlock = 0;
      }
      return;
    }
    Column list = lists.get(depth);
    for (int row = from; row < to; row++) {
      if (list.offset(row) < list.offset(row + 1)) {
        walk(lists, depth + 1, list.offset(row), list.offset(row + 1));
      } else {
        emptyLists++;
        overflows |= ++emptyInBlock + emptyInLastBlock > MAX_EMPTY_LISTS;
      }
    }
  }
}
