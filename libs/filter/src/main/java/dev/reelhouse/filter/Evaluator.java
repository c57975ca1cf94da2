package dev.reelhouse.filter;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.common.ReelhouseException;
import java.util.BitSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Finds the rows of one batch for which a filter is true, or for which it is false. */
final class Evaluator {
  private final Batch batch;

  Evaluator(Batch batch) {
    this.batch = batch;
  }

  BitSet rows(Filter filter, boolean wanted) {
    return switch (filter) {
      case Filter.And(var parts) -> combine(parts, wanted, wanted);
      case Filter.Or(var parts) -> combine(parts, wanted, !wanted);
      case Filter.Not(var part) -> rows(part, !wanted);
      case Filter.NotTrue(var part) -> {
        BitSet rows = rows(part, true);
        if (wanted) {
          rows.flip(0, batch.rows());
        }
        yield rows;
      }
      case Filter.Computed(var operand, var test) ->
          new Evaluator(Batch.of(batch.rows(), List.of(OperandValues.of(operand, batch))))
              .rows(test, wanted);
      case Filter.Leaf leaf -> leaf(leaf, wanted);
    };
  }

  private BitSet combine(List<Filter> parts, boolean wanted, boolean intersect) {
    BitSet rows = new BitSet();
    rows.set(0, batch.rows(), intersect);
    for (Filter part : parts) {
      if (intersect) {
        rows.and(rows(part, wanted));
      } else {
        rows.or(rows(part, wanted));
      }
    }
    return rows;
  }

  private BitSet leaf(Filter.Leaf leaf, boolean wanted) {
    Column column = batch.find(leaf.column());
    if (column == null) {
      throw ReelhouseException.invalid(
          "The filter names column '" + leaf.column() + "', which does not exist");
    }
    Predicate<@Nullable Object> test = test(leaf, new Literals(column.field()), wanted);
    BitSet rows = new BitSet(batch.rows());
    for (int row = 0; row < batch.rows(); row++) {
      rows.set(row, test.test(column.value(row)));
    }
    return rows;
  }

  private static Predicate<@Nullable Object> test(
      Filter.Leaf leaf, Literals literals, boolean wanted) {
    return switch (leaf) {
      case Filter.Computed _ -> throw new IllegalArgumentException("It has no column of its own");
      case Filter.IsNull _ -> cell -> (unwrap(cell) == null) == wanted;
      case Filter.Compare(_, var operator, var literal) -> {
        Object operand = literals.convert(literal);
        yield known(value -> operator.holds(Values.compare(value, operand)) == wanted);
      }
      case Filter.In(_, var members) -> {
        Set<Object> operands = new TreeSet<>(Values::compare);
        if (!literals.isUntyped()) {
          members.forEach(member -> operands.add(literals.convert(member)));
        }
        yield known(value -> operands.contains(value) == wanted);
      }
      case Filter.Matches(_, var pattern) -> {
        literals.requireText();
        yield known(value -> pattern.matches((String) value) == wanted);
      }
      case Filter.Has(_, var literal) -> {
        Object operand = literals.convert(literal);
        Predicate<@Nullable Object> equal = known(value -> Values.compare(value, operand) == 0);
        yield cell -> cell != null && anyItem(cell, equal) == wanted;
      }
    };
  }

  private static boolean anyItem(@Nullable Object cell, Predicate<@Nullable Object> test) {
    return cell instanceof List<?> items
        ? items.stream().anyMatch(item -> anyItem(item, test))
        : test.test(cell);
  }

  /** Null, NaN and lists without exactly one item make a comparison unknown. */
  private static Predicate<@Nullable Object> known(Predicate<Object> test) {
    return cell ->
        switch (unwrap(cell)) {
          case null -> false;
          case List<?> _ -> false;
          case Double number when number.isNaN() -> false;
          case Object value -> test.test(value);
        };
  }

  private static @Nullable Object unwrap(@Nullable Object cell) {
    return cell instanceof List<?> items && items.size() == 1 ? unwrap(items.getFirst()) : cell;
  }
}
