package dev.reelhouse.filter;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What a filter tests, if that is more than a column. Its text names it in batches and errors. */
public sealed interface Operand {
  /** The operands that this one is worked out from: paths, and calls that a batch must supply. */
  default List<Operand> inputs() {
    return switch (this) {
      case Constant _ -> List.of();
      case Abs(var part) -> part.inputs();
      case Arithmetic(var left, _, var right) ->
          Stream.concat(left.inputs().stream(), right.inputs().stream()).toList();
      case ValuePath _, Call _ -> List.of(this);
    };
  }

  /** A literal, as in {@link Filter}. */
  record Constant(Object value) implements Operand {
    @Override
    public String toString() {
      return value instanceof String text ? quote(text, "'") : value.toString();
    }
  }

  /**
   * Values within a column's cells. Those that {@code fields} lead to are numbered from 0, through
   * any nested lists.
   *
   * @param position an Integer, the String that names a series, or null for the whole cell
   * @param fieldsBefore how many of the fields were written before the position
   */
  record ValuePath(String column, List<String> fields, @Nullable Object position, int fieldsBefore)
      implements Operand {
    /** The whole cells of a column. */
    public static ValuePath of(String column) {
      return new ValuePath(column, List.of(), null, 0);
    }

    public boolean isWholeColumn() {
      return fields.isEmpty() && position == null;
    }

    @Override
    public String toString() {
      List<String> steps = new ArrayList<>(fields.stream().map(field -> "." + field).toList());
      if (position != null) {
        steps.add(fieldsBefore, "[" + new Constant(position) + "]");
      }
      return quote(column, "\"") + String.join("", steps);
    }
  }

  record Abs(Operand part) implements Operand {
    @Override
    public String toString() {
      return "abs(" + part + ")";
    }
  }

  /** One of {@code + - * /}, on 64-bit floating-point numbers. */
  record Arithmetic(Operand left, char symbol, Operand right) implements Operand {
    public double apply(double a, double b) {
      return switch (symbol) {
        case '+' -> a + b;
        case '-' -> a - b;
        case '*' -> a * b;
        default -> a / b;
      };
    }

    @Override
    public String toString() {
      return "(" + left + " " + symbol + " " + right + ")";
    }
  }

  /**
   * A function that the filter does not know. Whoever makes the batch supplies its values, in a
   * column whose name is the call's text.
   *
   * @param function in lower case
   */
  record Call(String function, List<Operand> arguments) implements Operand {
    @Override
    public String toString() {
      return arguments.stream()
          .map(Operand::toString)
          .collect(Collectors.joining(", ", function + "(", ")"));
    }
  }

  private static String quote(String text, String quote) {
    return quote + text.replace(quote, quote + quote) + quote;
  }
}
