package dev.reelhouse.signals;

import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Operand;
import java.util.function.Function;
import java.util.stream.IntStream;

/** An interval that holds every number that a value may be. It is empty if there is no value. */
record Bounds(double min, double max) {
  static final Bounds NONE = new Bounds(Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY);
  static final Bounds ANY = new Bounds(Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY);

  static Bounds of(Operand operand, Function<Operand.ValuePath, Bounds> paths) {
    return switch (operand) {
      case Operand.Constant(Number number) ->
          new Bounds(number.doubleValue(), number.doubleValue());
      case Operand.Constant _, Operand.Call _ -> ANY;
      case Operand.ValuePath path -> paths.apply(path);
      case Operand.Abs(var part) -> of(part, paths).abs();
      case Operand.Arithmetic arithmetic ->
          of(arithmetic.left(), paths).apply(arithmetic, of(arithmetic.right(), paths));
    };
  }

  boolean isEmpty() {
    return min > max;
  }

  Bounds union(double otherMin, double otherMax) {
    return new Bounds(Math.min(min, otherMin), Math.max(max, otherMax));
  }

  private Bounds abs() {
    return isEmpty() ? NONE : new Bounds(Math.max(0, Math.max(min, -max)), Math.max(-min, max));
  }

  private Bounds apply(Operand.Arithmetic arithmetic, Bounds right) {
    if (isEmpty() || right.isEmpty()) {
      return NONE;
    }
    if (arithmetic.symbol() == '/' && right.min <= 0 && right.max >= 0) {
      return ANY;
    }
    Bounds result = NONE;
    for (double a : new double[] {min, max}) {
      for (double b : new double[] {right.min, right.max}) {
        double corner = arithmetic.apply(a, b);
        if (Double.isNaN(corner)) {
          return ANY;
        }
        result = result.union(corner, corner);
      }
    }
    return result;
  }

  /** Whether a test of a value in these bounds may have the wanted outcome. */
  boolean allows(Filter test, boolean wanted) {
    return switch (test) {
      case Filter.Not(var part) -> allows(part, !wanted);
      case Filter.And(var parts) when wanted -> parts.stream().allMatch(part -> allows(part, true));
      case Filter.And(var parts) -> parts.stream().anyMatch(part -> allows(part, false));
      case Filter.Compare(_, var operator, Number literal) ->
          orders(literal).anyMatch(order -> operator.holds(order) == wanted);
      case Filter.In(_, var literals) when wanted ->
          literals.stream()
              .anyMatch(
                  literal ->
                      !(literal instanceof Number number)
                          || orders(number).anyMatch(order -> order == 0));
      default -> true;
    };
  }

  /** The signs that comparing a value with a literal may give. */
  private IntStream orders(Number literal) {
    // A column of floats rounds the literal, and a double rounds a long of more than 53 bits.
    double exact = literal.doubleValue();
    double slack = Math.abs(exact) < 0x1p53 ? 0 : 2 * Math.ulp(exact);
    double low = Math.min(exact - slack, literal.floatValue());
    double high = Math.max(exact + slack, literal.floatValue());
    return IntStream.of(-1, 0, 1)
        .filter(
            order ->
                !isEmpty()
                    && (order < 0
                        ? min < high
                        : order > 0 ? max > low : min <= high && max >= low));
  }
}
