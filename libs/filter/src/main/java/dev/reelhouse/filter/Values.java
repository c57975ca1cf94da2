package dev.reelhouse.filter;

import java.math.BigDecimal;
import org.apache.arrow.vector.types.pojo.Field;

/** Orders values: Booleans, Strings, and numbers, which are Long, Double or BigDecimal. */
public final class Values {
  private Values() {}

  /** Numbers compare by exact value, and text by code point. Neither may be NaN. */
  public static int compare(Object left, Object right) {
    return switch (left) {
      case Long a when right instanceof Long b -> Long.compare(a, b);
      case Boolean a -> Boolean.compare(a, (Boolean) right);
      case String a -> compareText(a, (String) right);
      default -> compareNumbers((Number) left, (Number) right);
    };
  }

  /** A literal in the form that a column's values have. Throws if it does not suit the column. */
  public static Object forColumn(Field column, Object literal) {
    return new Literals(column).convertValue(literal);
  }

  private static int compareNumbers(Number left, Number right) {
    double a = left.doubleValue();
    double b = right.doubleValue();
    // Rounding keeps order, so only numbers that round alike need a closer look.
    if (a != b) {
      return a < b ? -1 : 1;
    }
    return Double.isInfinite(a) ? 0 : exact(left).compareTo(exact(right));
  }

  private static BigDecimal exact(Number number) {
    return switch (number) {
      case BigDecimal big -> big;
      case Long whole -> BigDecimal.valueOf(whole);
      default -> new BigDecimal(number.doubleValue());
    };
  }

  private static int compareText(String left, String right) {
    for (int i = 0; i < Math.min(left.length(), right.length()); i++) {
      if (left.charAt(i) != right.charAt(i)) {
        return Integer.compare(left.codePointAt(i), right.codePointAt(i));
      }
    }
    return Integer.compare(left.length(), right.length());
  }
}
