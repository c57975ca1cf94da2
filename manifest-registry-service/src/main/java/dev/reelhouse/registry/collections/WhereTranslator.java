package dev.reelhouse.registry.collections;

import dev.reelhouse.collections.Row;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Filter.Operator;
import dev.reelhouse.filter.TextPattern;
import dev.reelhouse.proto.chroma.BoolListComparison;
import dev.reelhouse.proto.chroma.BooleanOperator;
import dev.reelhouse.proto.chroma.DirectComparison;
import dev.reelhouse.proto.chroma.DirectWhereDocument;
import dev.reelhouse.proto.chroma.DoubleListComparison;
import dev.reelhouse.proto.chroma.FilterOperator;
import dev.reelhouse.proto.chroma.GenericComparator;
import dev.reelhouse.proto.chroma.IntListComparison;
import dev.reelhouse.proto.chroma.ItemComparison;
import dev.reelhouse.proto.chroma.ListOperator;
import dev.reelhouse.proto.chroma.NumberComparator;
import dev.reelhouse.proto.chroma.SingleBoolComparison;
import dev.reelhouse.proto.chroma.SingleDoubleComparison;
import dev.reelhouse.proto.chroma.SingleIntComparison;
import dev.reelhouse.proto.chroma.SingleStringComparison;
import dev.reelhouse.proto.chroma.StringListComparison;
import dev.reelhouse.proto.chroma.Where;
import dev.reelhouse.proto.chroma.WhereDocument;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** Turns Chroma's {@code Where} and {@code WhereDocument} into one {@link Filter}. */
final class WhereTranslator {
  private static final int MAX_CONDITIONS = 2_000;

  private int conditions;

  private WhereTranslator() {}

  static Filter toFilter(FilterOperator filter) {
    WhereTranslator translator = new WhereTranslator();
    List<Filter> parts = new ArrayList<>();
    if (filter.hasIds()) {
      parts.add(Row.withIds(filter.getIds().getIdsList()));
    }
    if (filter.hasWhere()) {
      parts.add(translator.metadata(filter.getWhere()));
    }
    if (filter.hasWhereDocument()) {
      parts.add(translator.document(filter.getWhereDocument()));
    }
    return new Filter.And(parts);
  }

  private Filter metadata(Where where) {
    count();
    return switch (where.getWhereCase()) {
      case DIRECT_COMPARISON -> comparison(where.getDirectComparison());
      case DIRECT_DOCUMENT_COMPARISON -> pattern(where.getDirectDocumentComparison());
      case CHILDREN ->
          join(
              where.getChildren().getOperator(),
              where.getChildren().getChildrenList().stream().map(this::metadata).toList());
      case WHERE_NOT_SET -> throw incomplete();
    };
  }

  private Filter document(WhereDocument where) {
    count();
    return switch (where.getWhereDocumentCase()) {
      case DIRECT -> pattern(where.getDirect());
      case CHILDREN ->
          join(
              where.getChildren().getOperator(),
              where.getChildren().getChildrenList().stream().map(this::document).toList());
      case WHEREDOCUMENT_NOT_SET -> throw incomplete();
    };
  }

  private void count() {
    if (++conditions > MAX_CONDITIONS) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED, "A filter may have at most " + MAX_CONDITIONS + " conditions");
    }
  }

  private static Filter join(BooleanOperator operator, List<Filter> parts) {
    return switch (operator) {
      case AND -> new Filter.And(parts);
      case OR -> new Filter.Or(parts);
      case UNRECOGNIZED -> throw incomplete();
    };
  }

  private static Filter pattern(DirectWhereDocument test) {
    Filter contains =
        new Filter.Matches(Row.DOCUMENT, new TextPattern.Substring(test.getPattern()));
    Supplier<Filter> matches =
        () -> new Filter.Matches(Row.DOCUMENT, TextPattern.regex(test.getPattern()));
    return switch (test.getOperator()) {
      case CONTAINS -> contains;
      case NOT_CONTAINS -> new Filter.NotTrue(contains);
      case MATCHES -> matches.get();
      case NOT_MATCHES -> new Filter.NotTrue(matches.get());
      case UNRECOGNIZED -> throw incomplete();
    };
  }

  private static Filter comparison(DirectComparison test) {
    String key = RecordMessages.checkKey(test.getKey());
    return switch (test.getComparisonCase()) {
      case SINGLE_STRING_OPERAND -> {
        SingleStringComparison one = test.getSingleStringOperand();
        yield equality(key, one.getComparator(), one.getValue());
      }
      case SINGLE_BOOL_OPERAND -> {
        SingleBoolComparison one = test.getSingleBoolOperand();
        yield equality(key, one.getComparator(), one.getValue());
      }
      case SINGLE_INT_OPERAND -> {
        SingleIntComparison one = test.getSingleIntOperand();
        yield one.hasNumberComparator()
            ? order(key, one.getNumberComparator(), one.getValue())
            : equality(key, one.getGenericComparator(), one.getValue());
      }
      case SINGLE_DOUBLE_OPERAND -> {
        SingleDoubleComparison one = test.getSingleDoubleOperand();
        yield one.hasNumberComparator()
            ? order(key, one.getNumberComparator(), one.getValue())
            : equality(key, one.getGenericComparator(), one.getValue());
      }
      case STRING_LIST_OPERAND -> {
        StringListComparison list = test.getStringListOperand();
        yield among(key, list.getListOperator(), list.getValuesList());
      }
      case INT_LIST_OPERAND -> {
        IntListComparison list = test.getIntListOperand();
        yield among(key, list.getListOperator(), list.getValuesList());
      }
      case DOUBLE_LIST_OPERAND -> {
        DoubleListComparison list = test.getDoubleListOperand();
        yield among(key, list.getListOperator(), list.getValuesList());
      }
      case BOOL_LIST_OPERAND -> {
        BoolListComparison list = test.getBoolListOperand();
        yield among(key, list.getListOperator(), list.getValuesList());
      }
      case ITEM_OPERAND -> {
        ItemComparison item = test.getItemOperand();
        yield signed(
            item.getListOperator(),
            new Filter.Has(key, RecordMessages.toScalar(key, item.getValue())));
      }
      case COMPARISON_NOT_SET -> throw incomplete();
    };
  }

  private static Filter equality(String key, GenericComparator comparator, Object value) {
    return switch (comparator) {
      case EQ -> among(key, ListOperator.IN, List.of(value));
      case NE -> among(key, ListOperator.NIN, List.of(value));
      case UNRECOGNIZED -> throw incomplete();
    };
  }

  private static Filter among(String key, ListOperator operator, List<?> values) {
    values.forEach(value -> checkNumber(key, value));
    return signed(operator, new Filter.In(key, List.copyOf(values)));
  }

  private static Filter signed(ListOperator operator, Filter filter) {
    return switch (operator) {
      case IN -> filter;
      case NIN -> new Filter.NotTrue(filter);
      case UNRECOGNIZED -> throw incomplete();
    };
  }

  private static Filter order(String key, NumberComparator comparator, Object bound) {
    checkNumber(key, bound);
    Operator operator =
        switch (comparator) {
          case GT -> Operator.GREATER;
          case GTE -> Operator.GREATER_OR_EQUAL;
          case LT -> Operator.LESS;
          case LTE -> Operator.LESS_OR_EQUAL;
          case UNRECOGNIZED -> throw incomplete();
        };
    return new Filter.Compare(key, operator, bound);
  }

  private static void checkNumber(String key, Object value) {
    if (value instanceof Double number && number.isNaN()) {
      throw ReelhouseException.invalid("A filter cannot compare '" + key + "' with NaN");
    }
  }

  private static ReelhouseException incomplete() {
    return ReelhouseException.invalid("A filter has a condition that is empty or not a known one");
  }
}
