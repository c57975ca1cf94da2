package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.catalog.tables.layout.RowEquality;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;

/** Finds the last of a write's rows that has a key. Rows are numbered through all its batches. */
final class KeyIndex {
  private final List<List<Column>> keys = new ArrayList<>();
  private final int[] firstRows;

  /** An open-addressing table. A slot has a key's hash above and its row plus one below. */
  private final long[] slots;

  private final BitSet superseded = new BitSet();

  KeyIndex(List<Batch> batches, List<String> key) {
    firstRows = new int[batches.size() + 1];
    for (int i = 0; i < batches.size(); i++) {
      Batch batch = batches.get(i);
      keys.add(key.stream().map(name -> Objects.requireNonNull(batch.find(name))).toList());
      firstRows[i + 1] = firstRows[i] + batch.rows();
    }
    slots = new long[Math.max(1 << 14, Integer.highestOneBit(rows() + rows() / 2 + 1) * 2)];
    for (int batch = 0; batch < batches.size(); batch++) {
      for (int row = 0; row < batches.get(batch).rows(); row++) {
        int hash = hash(keys.get(batch), row);
        int slot = slotOf(hash, keys.get(batch), row);
        if (slots[slot] != 0) {
          superseded.set((int) slots[slot] - 1);
        }
        slots[slot] = (long) hash << 32 | (firstRows[batch] + row + 1);
      }
    }
  }

  int rows() {
    return firstRows[firstRows.length - 1];
  }

  /** Whether a later row has the same key. */
  boolean isSuperseded(int number) {
    return superseded.get(number);
  }

  /** The number of the row with this key, or -1. */
  int find(List<Column> key, int row) {
    return (int) slots[slotOf(hash(key, row), key, row)] - 1;
  }

  int batchOf(int number) {
    int found = Arrays.binarySearch(firstRows, number);
    return found >= 0 ? found : -found - 2;
  }

  int firstRowOf(int batch) {
    return firstRows[batch];
  }

  private int slotOf(int hash, List<Column> key, int row) {
    int mask = slots.length - 1;
    int slot = hash & mask;
    while (slots[slot] != 0
        && !((int) (slots[slot] >>> 32) == hash && hasKey((int) slots[slot] - 1, key, row))) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  private boolean hasKey(int number, List<Column> key, int row) {
    int batch = batchOf(number);
    for (int i = 0; i < key.size(); i++) {
      if (!RowEquality.equal(
          keys.get(batch).get(i), number - firstRows[batch], key.get(i), row, 1)) {
        return false;
      }
    }
    return true;
  }

  private static int hash(List<Column> key, int row) {
    long hash = 0;
    for (int i = 0; i < key.size(); i++) {
      hash = RowEquality.mix(hash, RowEquality.hash(key.get(i), row));
    }
    return (int) (hash >>> 32);
  }
}
