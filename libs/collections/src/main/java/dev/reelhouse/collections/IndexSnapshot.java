package dev.reelhouse.collections;

import com.google.common.collect.Lists;
import com.google.common.math.LongMath;
import dev.reelhouse.filter.Filter;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.lucene.document.LongField;
import org.apache.lucene.search.BooleanClause.Occur;
import org.apache.lucene.search.BooleanQuery;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.Query;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.search.Sort;
import org.apache.lucene.search.SortedNumericSelector;
import org.apache.lucene.search.TopFieldCollectorManager;
import org.apache.lucene.search.TopScoreDocCollectorManager;

/**
 * An index at one moment. It stays readable until it is closed, even after its workspace is. Its
 * streams read rows as they are consumed, so use them before closing it.
 */
public final class IndexSnapshot implements AutoCloseable {
  private static final int PAGE_ROWS = 1_000;
  private static final Sort IN_ORDER =
      new Sort(LongField.newSortField(Documents.ORDER, false, SortedNumericSelector.Type.MIN));

  static {
    // Room for the largest filter that the protocols let in.
    IndexSearcher.setMaxClauseCount(20_000);
  }

  private final IndexSearcher searcher;
  private final IndexSettings settings;
  private final QueryTranslator queries;
  private final Map<String, UnreachableVectors> graphs;

  IndexSnapshot(
      IndexSearcher searcher,
      IndexSettings settings,
      QueryTranslator queries,
      Map<String, UnreachableVectors> graphs) {
    this.graphs = graphs;
    this.searcher = searcher;
    this.settings = settings;
    this.queries = queries;
  }

  public int count(Filter filter) {
    return LuceneCalls.call(() -> searcher.count(queries.filter(filter)));
  }

  /** The matching rows by their {@link Row#order}. */
  public Stream<Row> scan(Filter filter, long offset, long limit, Projection projection) {
    Query query = queries.filter(filter);
    int end = atMost(LongMath.saturatedAdd(offset, limit), query);
    if (offset >= end) {
      return Stream.empty();
    }
    var first = new TopFieldCollectorManager(IN_ORDER, end, end);
    ScoreDoc[] docs = LuceneCalls.call(() -> searcher.search(query, first)).scoreDocs;
    int start = (int) Math.min(offset, docs.length);
    return hits(Arrays.copyOfRange(docs, start, docs.length), projection).map(Hit::row);
  }

  /**
   * For each vector, the nearest rows that match, nearest first.
   *
   * @param beam how many candidates a graph search keeps, HNSW's efSearch
   */
  public Stream<Stream<Hit>> nearest(
      List<float[]> vectors, long limit, int beam, Filter filter, Projection projection) {
    NearestNeighborSearch neighbors =
        LuceneCalls.call(
            () ->
                new NearestNeighborSearch(
                    searcher, queries.filter(filter), settings.metric(), graphs));
    return vectors.stream()
        .map(
            vector ->
                hits(LuceneCalls.call(() -> neighbors.nearest(vector, limit, beam)), projection));
  }

  /** The matching rows that BM25 ranks best for the words and "quoted phrases" of a text. */
  public Stream<Hit> search(String text, long limit, Filter filter, Projection projection) {
    Query query =
        LuceneCalls.call(
            () ->
                new BooleanQuery.Builder()
                    .add(queries.text(text), Occur.MUST)
                    .add(queries.filter(filter), Occur.FILTER)
                    .build());
    int wanted = atMost(limit, query);
    if (wanted == 0) {
      return Stream.empty();
    }
    var best = new TopScoreDocCollectorManager(wanted, wanted);
    return hits(LuceneCalls.call(() -> searcher.search(query, best)).scoreDocs, projection);
  }

  /** Lucene makes room for as many hits as are asked for, so a high limit is worth a count. */
  private int atMost(long limit, Query query) {
    return (int)
        Math.min(limit, limit > PAGE_ROWS ? LuceneCalls.call(() -> searcher.count(query)) : limit);
  }

  private Stream<Hit> hits(ScoreDoc[] docs, Projection projection) {
    return Lists.partition(Arrays.asList(docs), PAGE_ROWS).stream()
        .flatMap(
            page -> {
              int[] ids = page.stream().mapToInt(doc -> doc.doc).toArray();
              List<Row> rows =
                  LuceneCalls.call(
                      () -> RowReader.read(searcher.getIndexReader(), ids, projection));
              return IntStream.range(0, ids.length)
                  .mapToObj(place -> new Hit(rows.get(place), page.get(place).score));
            });
  }

  @Override
  public void close() {
    LuceneCalls.run(searcher.getIndexReader()::decRef);
  }
}
