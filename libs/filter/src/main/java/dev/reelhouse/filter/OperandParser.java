package dev.reelhouse.filter;

import com.google.common.base.Splitter;
import dev.reelhouse.filter.syntax.ExpressionParser.AtomContext;
import dev.reelhouse.filter.syntax.ExpressionParser.FactorContext;
import dev.reelhouse.filter.syntax.ExpressionParser.ProductContext;
import dev.reelhouse.filter.syntax.ExpressionParser.StepContext;
import dev.reelhouse.filter.syntax.ExpressionParser.SumContext;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.antlr.v4.runtime.Token;

/** Builds the {@link Operand} on one side of a test. */
final class OperandParser {
  private static final int MAX_FACTORS = 100;

  private int factors;

  private OperandParser() {}

  static Operand parse(SumContext node) {
    return new OperandParser().sum(node);
  }

  private Operand sum(SumContext node) {
    return chain(node.product().stream().map(this::product).toList(), node.symbols);
  }

  private Operand product(ProductContext node) {
    return chain(node.factor().stream().map(this::factor).toList(), node.symbols);
  }

  private static Operand chain(List<Operand> parts, List<Token> symbols) {
    Operand result = parts.getFirst();
    for (int i = 1; i < parts.size(); i++) {
      char symbol = symbols.get(i - 1).getText().replace('−', '-').charAt(0);
      result = new Operand.Arithmetic(result, symbol, parts.get(i));
    }
    return result;
  }

  private Operand factor(FactorContext node) {
    FilterParser.requireAtMost(++factors, MAX_FACTORS, "values in one calculation");
    if (node.literal() != null) {
      return new Operand.Constant(FilterParser.literal(node.literal()));
    }
    Operand atom = atom(node.atom());
    return node.MINUS() == null
        ? atom
        : new Operand.Arithmetic(new Operand.Constant(-1L), '*', atom);
  }

  private Operand atom(AtomContext node) {
    if (node.name() != null) {
      return path(node);
    }
    List<Operand> arguments = node.sum().stream().map(this::sum).toList();
    if (node.function == null) {
      return arguments.getFirst();
    }
    String function = node.function.getText().toLowerCase(Locale.ROOT);
    if (!function.equals("abs")) {
      return new Operand.Call(function, arguments);
    }
    if (arguments.size() != 1) {
      throw FilterParser.invalid(node.function, "abs takes one value");
    }
    return new Operand.Abs(arguments.getFirst());
  }

  private static Operand path(AtomContext node) {
    List<String> fields = new ArrayList<>();
    Object position = null;
    int fieldsBefore = 0;
    for (StepContext step : node.step()) {
      fieldsBefore = step.name() == null ? fields.size() : fieldsBefore;
      if (step.name() != null) {
        // A name without quotes takes in the dots that follow it.
        String name = FilterParser.name(step.name());
        fields.addAll(
            step.name().NAME() == null ? List.of(name) : Splitter.on('.').splitToList(name));
      } else if (position != null) {
        throw FilterParser.invalid(
            step.getStart(), "give one position, counted through nested lists");
      } else if (step.TEXT() != null) {
        position = FilterParser.unquote(step.TEXT().getText());
      } else if (step.NUMBER().getText().matches("\\d{1,9}")) {
        position = Integer.valueOf(step.NUMBER().getText());
      } else {
        throw FilterParser.invalid(step.getStart(), "a position is a whole number from 0");
      }
    }
    return new Operand.ValuePath(
        FilterParser.name(node.name()), List.copyOf(fields), position, fieldsBefore);
  }
}
