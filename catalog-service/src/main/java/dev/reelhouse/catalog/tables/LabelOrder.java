package dev.reelhouse.catalog.tables;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/** The labels of a categorical column, such as low, medium and high, in their order. */
final class LabelOrder {
  /** What a batch may grow by for labels that none of its rows has. */
  private static final long MAX_REPEATED_BYTES = 32 << 10;

  /** Labels that would pass this are not taken in: such a column holds ids, not categories. */
  private static final long MAX_BYTES = 64 << 10;

  private final Column labels;
  private final Map<@Nullable Object, Integer> ranks = new HashMap<>();

  LabelOrder(Column labels) {
    this.labels = labels;
    for (int rank = 0; rank < labels.length(); rank++) {
      ranks.put(labels.value(rank), rank);
    }
  }

  static LabelOrder empty(Field column) {
    return new LabelOrder(new ColumnBuilder(Field.nullable("labels", column.getType())).build());
  }

  Column labels() {
    return labels;
  }

  /** Known labels keep their order. A new one goes before the next known one in {@code given}. */
  LabelOrder with(Column given) {
    if (given.byteSize(0, given.length()) > MAX_BYTES) {
      return this;
    }
    Map<Integer, List<Integer>> newBeforeRank = new HashMap<>();
    Set<@Nullable Object> seen = new HashSet<>();
    for (int row = given.length() - 1, next = labels.length(); row >= 0; row--) {
      Object label = given.value(row);
      if (ranks.get(label) instanceof Integer rank) {
        next = rank;
      } else if (label != null && seen.add(label)) {
        newBeforeRank.computeIfAbsent(next, _ -> new ArrayList<>()).add(row);
      }
    }
    if (seen.isEmpty()) {
      return this;
    }
    ColumnBuilder merged = new ColumnBuilder(labels.field());
    for (int rank = 0; rank <= labels.length(); rank++) {
      for (int row : newBeforeRank.getOrDefault(rank, List.of()).reversed()) {
        merged.append(given, row, row + 1);
      }
      merged.append(labels, rank, Math.min(rank + 1, labels.length()));
    }
    return merged.byteSize() > MAX_BYTES ? this : new LabelOrder(merged.build());
  }

  /**
   * The same rows, with their dictionary in this order. It holds every label where they fit the
   * index type and a share of {@link #MAX_REPEATED_BYTES}, and otherwise only those in use.
   */
  Column applyTo(Column column, int categoricalColumns) {
    Column used = Objects.requireNonNull(column.dictionary());
    int[] usedRanks =
        IntStream.range(0, used.length())
            .map(row -> ranks.getOrDefault(used.value(row), -1))
            .filter(rank -> rank >= 0)
            .sorted()
            .toArray();
    ArrowType.Int index = column.field().getDictionary().getIndexType();
    long capacity = 1L << Math.min(32, index.getBitWidth() - (index.getIsSigned() ? 1 : 0));
    boolean all =
        labels.length() + (long) used.length() - usedRanks.length <= capacity
            && labels.byteSize(0, labels.length()) <= MAX_REPEATED_BYTES / categoricalColumns;
    ColumnBuilder ordered = new ColumnBuilder(column.field());
    (all ? IntStream.range(0, labels.length()) : IntStream.of(usedRanks))
        .forEach(rank -> ordered.addLabel(labels, rank));
    ordered.append(column, 0, column.length());
    return ordered.build();
  }
}
