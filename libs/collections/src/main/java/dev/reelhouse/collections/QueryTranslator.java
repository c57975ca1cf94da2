package dev.reelhouse.collections;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Filter.Operator;
import dev.reelhouse.filter.TextPattern;
import dev.reelhouse.filter.Values;
import java.util.ArrayList;
import java.util.List;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.document.BinaryPoint;
import org.apache.lucene.document.LongField;
import org.apache.lucene.index.Term;
import org.apache.lucene.search.BooleanClause.Occur;
import org.apache.lucene.search.BooleanQuery;
import org.apache.lucene.search.MatchAllDocsQuery;
import org.apache.lucene.search.MatchNoDocsQuery;
import org.apache.lucene.search.Query;
import org.apache.lucene.search.TermInSetQuery;
import org.apache.lucene.search.TermQuery;
import org.apache.lucene.util.BytesRef;
import org.apache.lucene.util.QueryBuilder;
import org.jspecify.annotations.Nullable;

/** Turns filters and search text into Lucene queries. */
final class QueryTranslator {
  /** Many more trigrams than this hardly narrow the documents that a substring is looked for in. */
  private static final int MAX_GRAMS = 8;

  private final IndexSettings settings;
  private final QueryBuilder words;

  QueryTranslator(IndexSettings settings, Analyzer analyzer) {
    this.settings = settings;
    this.words = new QueryBuilder(analyzer);
  }

  /** Any of the words may occur, and each phrase in double quotes must. */
  Query text(String text) {
    if (settings.tokenizer() == Tokenizer.RAW) {
      return orNothing(words.createBooleanQuery(Documents.TEXT, text));
    }
    var query = new BooleanQuery.Builder();
    String[] pieces = text.split("[\"“”]", -1);
    for (int i = 0; i < pieces.length; i++) {
      boolean quoted = i % 2 == 1 && i + 1 < pieces.length;
      if (quoted && !settings.positions()) {
        throw ReelhouseException.invalid("A phrase needs an index that stores positions");
      }
      Query piece =
          quoted
              ? words.createPhraseQuery(Documents.TEXT, pieces[i])
              : words.createBooleanQuery(Documents.TEXT, pieces[i]);
      if (piece != null) {
        query.add(piece, quoted ? Occur.MUST : Occur.SHOULD);
      } else if (settings.tokenizer() == Tokenizer.NGRAM
          && (quoted || pieces.length == 1)
          && !pieces[i].isEmpty()) {
        throw ReelhouseException.invalid(
            "An ngram index finds three characters or more, not '" + pieces[i] + "'");
      }
    }
    return query.build();
  }

  private static Query orNothing(@Nullable Query query) {
    return query == null ? MatchNoDocsQuery.INSTANCE : query;
  }

  /** The records for which a filter is true. A missing key or another type is no match. */
  Query filter(Filter filter) {
    return switch (filter) {
      case Filter.And(var parts) when parts.isEmpty() -> MatchAllDocsQuery.INSTANCE;
      case Filter.And(var parts) -> join(Occur.FILTER, parts.stream().map(this::filter).toList());
      case Filter.Or(var parts) -> join(Occur.SHOULD, parts.stream().map(this::filter).toList());
      case Filter.NotTrue(var part) ->
          new BooleanQuery.Builder()
              .add(MatchAllDocsQuery.INSTANCE, Occur.FILTER)
              .add(filter(part), Occur.MUST_NOT)
              .build();
      case Filter.In(var column, var literals) -> anyOf(column, literals);
      case Filter.Compare(var column, var operator, var literal) when operator == Operator.EQUAL ->
          anyOf(column, List.of(literal));
      case Filter.Compare(var column, var operator, Number bound) -> range(column, operator, bound);
      case Filter.Has(var column, var literal) ->
          new TermQuery(new Term(Documents.ITEMS, Documents.term(column, literal)));
      case Filter.Matches(var column, var pattern) when column.equals(Row.DOCUMENT) ->
          document(pattern);
      default ->
          throw ReelhouseException.invalid("An index cannot test " + filter.columns() + " so");
    };
  }

  static Query join(Occur occur, List<Query> parts) {
    var query = new BooleanQuery.Builder();
    parts.forEach(part -> query.add(part, occur));
    return query.build();
  }

  private static Query anyOf(String column, List<Object> literals) {
    if (column.equals(Row.GROUP)) {
      long[] groups = literals.stream().mapToLong(group -> (Long) group).toArray();
      return LongField.newSetQuery(Documents.GROUP, groups);
    }
    boolean byId = column.equals(Row.ID);
    String field = byId ? Documents.ID : Documents.VALUES;
    List<BytesRef> terms =
        literals.stream()
            .map(value -> byId ? new BytesRef(value.toString()) : Documents.term(column, value))
            .toList();
    return terms.size() == 1
        ? new TermQuery(new Term(field, terms.getFirst()))
        : new TermInSetQuery(field, terms);
  }

  private static Query range(String key, Operator operator, Number bound) {
    double real = bound.doubleValue();
    if (Double.isNaN(real)) {
      return MatchNoDocsQuery.INSTANCE;
    }
    // Each type's value nearest to the bound is either just inside the range, or just outside it.
    long whole = bound instanceof Long exact ? exact : (long) real;
    boolean upwards = operator.holds(1);
    boolean wholeInside = operator.holds(Values.compare(whole, bound));
    boolean realInside = operator.holds(Values.compare(real, bound));
    List<Query> parts = new ArrayList<>();
    if (wholeInside || whole != (upwards ? Long.MAX_VALUE : Long.MIN_VALUE)) {
      parts.add(ray(Documents.WHOLE_NUMBERS, key, whole, wholeInside, upwards));
    }
    parts.add(ray(Documents.REAL_NUMBERS, key, Documents.sortable(real), realInside, upwards));
    return join(Occur.SHOULD, parts);
  }

  private static Query ray(String field, String key, long from, boolean inside, boolean upwards) {
    int step = inside ? 0 : 1;
    return BinaryPoint.newRangeQuery(
        field,
        Documents.point(key, upwards ? from + step : Long.MIN_VALUE),
        Documents.point(key, upwards ? Long.MAX_VALUE : from - step));
  }

  private Query document(TextPattern pattern) {
    List<Query> parts = new ArrayList<>(List.of(new DocumentQuery(pattern)));
    if (settings.tokenizer() == Tokenizer.SUBSTRINGS
        && pattern instanceof TextPattern.Substring(String part)) {
      int length = Tokenizer.GRAM_LENGTH;
      int[] points = part.codePoints().toArray();
      int step = Math.max(1, points.length / MAX_GRAMS);
      for (int start = 0; start + length <= points.length; start += step) {
        parts.add(new TermQuery(new Term(Documents.TEXT, new String(points, start, length))));
      }
    }
    return join(Occur.FILTER, parts);
  }
}
