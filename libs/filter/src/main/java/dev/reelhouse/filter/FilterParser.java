package dev.reelhouse.filter;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Ascii;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter.Operator;
import dev.reelhouse.filter.syntax.ExpressionLexer;
import dev.reelhouse.filter.syntax.ExpressionParser;
import dev.reelhouse.filter.syntax.ExpressionParser.ComparisonContext;
import dev.reelhouse.filter.syntax.ExpressionParser.ConjunctionContext;
import dev.reelhouse.filter.syntax.ExpressionParser.DisjunctionContext;
import dev.reelhouse.filter.syntax.ExpressionParser.GroupContext;
import dev.reelhouse.filter.syntax.ExpressionParser.ItemContext;
import dev.reelhouse.filter.syntax.ExpressionParser.LiteralContext;
import dev.reelhouse.filter.syntax.ExpressionParser.MembershipContext;
import dev.reelhouse.filter.syntax.ExpressionParser.NameContext;
import dev.reelhouse.filter.syntax.ExpressionParser.NegationContext;
import dev.reelhouse.filter.syntax.ExpressionParser.PatternContext;
import dev.reelhouse.filter.syntax.ExpressionParser.PredicateContext;
import dev.reelhouse.filter.syntax.ExpressionParser.RangeContext;
import dev.reelhouse.filter.syntax.ExpressionParser.TermContext;
import dev.reelhouse.filter.syntax.ExpressionParser.TestContext;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.DateTimeException;
import java.util.List;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.antlr.v4.runtime.BailErrorStrategy;
import org.antlr.v4.runtime.CharStreams;
import org.antlr.v4.runtime.CommonTokenStream;
import org.antlr.v4.runtime.RecognitionException;
import org.antlr.v4.runtime.Token;
import org.antlr.v4.runtime.misc.ParseCancellationException;

/** Turns text into a {@link Filter}. */
final class FilterParser {
  private static final int MAX_LENGTH = 1_000_000;
  private static final int MAX_DEPTH = 100;
  private static final int MAX_TESTS = 2_000;
  private static final Pattern WHOLE_NUMBER = Pattern.compile("[+-]?\\d{1,40}");

  private FilterParser() {}

  static Filter parse(String text) {
    requireAtMost(text.length(), MAX_LENGTH, "characters");
    var tokens = new CommonTokenStream(new ExpressionLexer(CharStreams.fromString(text)));
    tokens.fill();
    int depth = 0;
    int tests = 0;
    for (Token token : tokens.getTokens()) {
      switch (token.getType()) {
        case ExpressionLexer.OPEN -> requireAtMost(++depth, MAX_DEPTH, "levels of parentheses");
        case ExpressionLexer.CLOSE -> depth--;
        case ExpressionLexer.NAME, ExpressionLexer.QUOTED_NAME ->
            requireAtMost(++tests, MAX_TESTS, "conditions");
        default -> {}
      }
    }
    var parser = new ExpressionParser(tokens);
    parser.removeErrorListeners();
    parser.setErrorHandler(new BailErrorStrategy());
    try {
      return disjunction(parser.filter().disjunction());
    } catch (ParseCancellationException e) {
      throw unexpected(((RecognitionException) requireNonNull(e.getCause())).getOffendingToken());
    }
  }

  static void requireAtMost(int count, int limit, String what) {
    if (count > limit) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED, "A filter may have at most " + limit + " " + what);
    }
  }

  private static ReelhouseException unexpected(Token token) {
    String found = "unexpected " + Ascii.truncate(token.getText(), 40, "...");
    return invalid(
        token,
        switch (token.getType()) {
          case Token.EOF -> "it ends too soon";
          case ExpressionLexer.NAME, ExpressionLexer.QUOTED_NAME ->
              found + " (text goes in 'single quotes', a column name in \"double quotes\")";
          case ExpressionLexer.NULL -> found + " (write IS NULL or IS NOT NULL)";
          case ExpressionLexer.OTHER ->
              "'\"‘’“”".contains(token.getText()) ? "this quote is never closed" : found;
          default -> found;
        });
  }

  static ReelhouseException invalid(Token token, String problem) {
    return ReelhouseException.invalid(
        "Invalid filter at character " + (token.getStartIndex() + 1) + ": " + problem);
  }

  private static Filter disjunction(DisjunctionContext node) {
    List<Filter> parts = node.conjunction().stream().map(FilterParser::conjunction).toList();
    return parts.size() == 1 ? parts.getFirst() : new Filter.Or(parts);
  }

  private static Filter conjunction(ConjunctionContext node) {
    List<Filter> parts = node.negation().stream().map(FilterParser::negation).toList();
    return parts.size() == 1 ? parts.getFirst() : new Filter.And(parts);
  }

  private static Filter negation(NegationContext node) {
    Filter term = term(node.term());
    return node.NOT().size() % 2 == 0 ? term : new Filter.Not(term);
  }

  private static Filter term(TermContext node) {
    if (node instanceof GroupContext group) {
      return disjunction(group.disjunction());
    }
    PredicateContext predicate = (PredicateContext) node;
    Operand operand = OperandParser.parse(predicate.sum());
    TestContext test = predicate.test();
    if (test instanceof ComparisonContext comparison) {
      return comparison(operand, comparison);
    }
    if (operand instanceof Operand.Constant) {
      throw unexpected(predicate.getStart());
    }
    if (test == null) {
      return about(operand, column -> new Filter.Compare(column, Operator.EQUAL, true));
    }
    Filter filter = about(operand, column -> test(column, test));
    return test.getToken(ExpressionLexer.NOT, 0) == null ? filter : new Filter.Not(filter);
  }

  private static Filter comparison(Operand left, ComparisonContext node) {
    String symbol = node.OPERATOR().getText();
    Operand right = OperandParser.parse(node.sum());
    if (left instanceof Operand.Constant(var literal)) {
      if (right instanceof Operand.Constant) {
        throw unexpected(node.sum().getStart());
      }
      String mirrored =
          switch (symbol) {
            case "<" -> ">";
            case ">" -> "<";
            case "<=", "≤" -> ">=";
            case ">=", "≥" -> "<=";
            default -> symbol;
          };
      return about(right, column -> compare(column, mirrored, literal));
    }
    if (right instanceof Operand.Constant(var literal)) {
      return about(left, column -> compare(column, symbol, literal));
    }
    // A plain word there is far more often text that lacks its quotes than a column.
    if (right instanceof Operand.ValuePath path
        && path.isWholeColumn()
        && !path.column().contains(":")) {
      throw unexpected(node.sum().getStart());
    }
    return about(new Operand.Arithmetic(left, '-', right), column -> compare(column, symbol, 0L));
  }

  private static Filter about(Operand operand, Function<String, Filter> test) {
    return operand instanceof Operand.ValuePath path && path.isWholeColumn()
        ? test.apply(path.column())
        : new Filter.Computed(operand, test.apply(operand.toString()));
  }

  private static Filter test(String column, TestContext node) {
    return switch (node) {
      case MembershipContext test ->
          new Filter.In(column, test.literal().stream().map(FilterParser::literal).toList());
      case RangeContext test ->
          new Filter.And(
              List.of(
                  compare(column, ">=", literal(test.literal(0))),
                  compare(column, "<=", literal(test.literal(1)))));
      case PatternContext test -> new Filter.Matches(column, pattern(test));
      case ItemContext test -> new Filter.Has(column, literal(test.literal()));
      default -> new Filter.IsNull(column);
    };
  }

  private static Filter compare(String column, String symbol, Object literal) {
    return switch (symbol) {
      case "=", "==" -> new Filter.Compare(column, Operator.EQUAL, literal);
      case "<" -> new Filter.Compare(column, Operator.LESS, literal);
      case "<=", "≤" -> new Filter.Compare(column, Operator.LESS_OR_EQUAL, literal);
      case ">" -> new Filter.Compare(column, Operator.GREATER, literal);
      case ">=", "≥" -> new Filter.Compare(column, Operator.GREATER_OR_EQUAL, literal);
      default -> new Filter.Not(new Filter.Compare(column, Operator.EQUAL, literal));
    };
  }

  private static TextPattern pattern(PatternContext node) {
    String text = unquote(node.TEXT().getText());
    return switch (node.kind.getType()) {
      case ExpressionLexer.LIKE -> TextPattern.like(text);
      case ExpressionLexer.ILIKE -> TextPattern.likeIgnoringCase(text);
      default -> TextPattern.regex(text);
    };
  }

  static String name(NameContext node) {
    return node.NAME() != null ? node.getText() : unquote(node.getText());
  }

  static Object literal(LiteralContext node) {
    if (node.TEXT() != null) {
      return unquote(node.getText());
    }
    if (node.DURATION() != null) {
      try {
        return DurationText.parse(node.getText());
      } catch (DateTimeException _) {
        throw invalid(node.getStart(), "a duration must be whole nanoseconds, within 292 years");
      }
    }
    if (node.NUMBER() == null) {
      return node.TRUE() != null;
    }
    String digits = node.getText().replace('−', '-');
    if (WHOLE_NUMBER.matcher(digits).matches()) {
      BigInteger whole = new BigInteger(digits);
      return whole.bitLength() < Long.SIZE ? (Object) whole.longValue() : new BigDecimal(whole);
    }
    double number = Double.parseDouble(digits);
    if (Double.isInfinite(number)) {
      throw invalid(node.getStart(), "the number is too large");
    }
    return number;
  }

  static String unquote(String quoted) {
    String quote = quoted.substring(0, 1);
    return quoted.substring(1, quoted.length() - 1).replace(quote + quote, quote);
  }
}
