package dev.reelhouse.filter;

import dev.reelhouse.arrow.Batch;
import java.util.BitSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * A condition on rows. For a row it is true, false or, as in SQL, unknown.
 *
 * <p>A literal is a {@link Values value}: a Boolean, a number or a String. It may also be a {@link
 * java.time.Duration}.
 */
public sealed interface Filter {
  /** True of every row. */
  static Filter all() {
    return new And(List.of());
  }

  /** Reads the syntax of {@code docs/filters.md}. Blank text is {@link #all}. */
  static Filter parse(String text) {
    return text.isBlank() ? all() : FilterParser.parse(text);
  }

  /** The rows for which this is true. An unknown column or a type mismatch is an error. */
  default BitSet matches(Batch batch) {
    return new Evaluator(batch).rows(this, true);
  }

  /** The names of the columns that this reads. Those of calls are among them. */
  default Set<String> columns() {
    Set<String> names = new LinkedHashSet<>();
    inputs()
        .forEach(
            input ->
                names.add(
                    input instanceof Operand.ValuePath path ? path.column() : input.toString()));
    return names;
  }

  /** The paths and calls that this reads. */
  default Set<Operand> inputs() {
    Set<Operand> inputs = new LinkedHashSet<>();
    switch (this) {
      case And(var parts) -> parts.forEach(part -> inputs.addAll(part.inputs()));
      case Or(var parts) -> parts.forEach(part -> inputs.addAll(part.inputs()));
      case Not(var part) -> inputs.addAll(part.inputs());
      case NotTrue(var part) -> inputs.addAll(part.inputs());
      case Computed computed -> inputs.addAll(computed.operand().inputs());
      case Leaf leaf -> inputs.add(Operand.ValuePath.of(leaf.column()));
    }
    return inputs;
  }

  /** True when it has no parts. */
  record And(List<Filter> parts) implements Filter {}

  /** False when it has no parts. */
  record Or(List<Filter> parts) implements Filter {}

  /** SQL's negation, which leaves the unknown unknown. */
  record Not(Filter part) implements Filter {}

  /** The complement: true where the part is false or unknown. */
  record NotTrue(Filter part) implements Filter {}

  /** A test of one column. */
  sealed interface Leaf extends Filter {
    String column();
  }

  /** A test of an operand's values, which {@code test} knows as a column. */
  record Computed(Operand operand, Filter test) implements Leaf {
    @Override
    public String column() {
      return operand.toString();
    }
  }

  record Compare(String column, Operator operator, Object literal) implements Leaf {}

  record In(String column, List<Object> literals) implements Leaf {}

  record IsNull(String column) implements Leaf {}

  record Matches(String column, TextPattern pattern) implements Leaf {}

  /** True when a list holds the literal. */
  record Has(String column, Object literal) implements Leaf {}

  enum Operator {
    EQUAL,
    LESS,
    LESS_OR_EQUAL,
    GREATER,
    GREATER_OR_EQUAL;

    /** Whether it holds, given the sign of comparing a value with the literal. */
    public boolean holds(int order) {
      return switch (this) {
        case EQUAL -> order == 0;
        case LESS -> order < 0;
        case LESS_OR_EQUAL -> order <= 0;
        case GREATER -> order > 0;
        case GREATER_OR_EQUAL -> order >= 0;
      };
    }
  }
}
