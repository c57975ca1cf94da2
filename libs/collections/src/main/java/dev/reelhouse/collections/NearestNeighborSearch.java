package dev.reelhouse.collections;

import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.lucene.index.FloatVectorValues;
import org.apache.lucene.index.KnnVectorValues;
import org.apache.lucene.index.LeafReader;
import org.apache.lucene.index.LeafReaderContext;
import org.apache.lucene.index.SegmentReader;
import org.apache.lucene.search.AcceptDocs;
import org.apache.lucene.search.DocIdSetIterator;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.MatchAllDocsQuery;
import org.apache.lucene.search.Query;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.search.ScoreMode;
import org.apache.lucene.search.Scorer;
import org.apache.lucene.search.TopKnnCollector;
import org.apache.lucene.search.Weight;
import org.apache.lucene.util.BitSetIterator;
import org.apache.lucene.util.Bits;
import org.apache.lucene.util.DocIdSetBuilder;
import org.apache.lucene.util.FixedBitSet;
import org.apache.lucene.util.hnsw.NeighborQueue;
import org.jspecify.annotations.Nullable;

/**
 * Finds the nearest vectors among those that a filter lets through. In each segment it walks the
 * graph, or compares every candidate where that is the cheaper way.
 */
final class NearestNeighborSearch {
  /** About how many comparisons of a scan a walk costs, for each place in its beam. */
  private static final int WALK_COST = 12;

  /**
   * A walk's hits are trusted only if the filter passes them about half as often as it does the
   * whole segment. This many matches may be missing from that rate, to allow for chance.
   */
  private static final int SPARE_MATCHES = 7;

  /**
   * A segment's live matches.
   *
   * @param docs null if those are all its documents
   * @param unreachable null if the segment has no graph
   */
  private record Part(
      LeafReaderContext leaf,
      @Nullable FixedBitSet docs,
      int count,
      @Nullable UnreachableVectors unreachable) {}

  private final Metric metric;
  private final List<Part> parts = new ArrayList<>();
  private int total;

  /**
   * @param graphs by id, the segments that have a graph
   */
  NearestNeighborSearch(
      IndexSearcher searcher, Query filter, Metric metric, Map<String, UnreachableVectors> graphs)
      throws IOException {
    this.metric = metric;
    Query query = searcher.rewrite(filter);
    Weight weight = searcher.createWeight(query, ScoreMode.COMPLETE_NO_SCORES, 1);
    for (LeafReaderContext leaf : searcher.getLeafContexts()) {
      SegmentReader segment = (SegmentReader) leaf.reader();
      FixedBitSet docs =
          query instanceof MatchAllDocsQuery && !segment.hasDeletions()
              ? null
              : matches(weight, leaf);
      int count = docs == null ? segment.maxDoc() : docs.cardinality();
      if (count > 0 && LuceneSegments.hasVectors(segment)) {
        parts.add(new Part(leaf, docs, count, graphs.get(LuceneSegments.id(segment))));
        total += count;
      }
    }
  }

  private static FixedBitSet matches(Weight weight, LeafReaderContext leaf) throws IOException {
    FixedBitSet docs = new FixedBitSet(leaf.reader().maxDoc());
    Scorer scorer = weight.scorer(leaf);
    if (scorer != null) {
      docs.or(scorer.iterator());
    }
    Bits live = leaf.reader().getLiveDocs();
    if (live != null) {
      live.applyMask(docs, 0);
    }
    return docs;
  }

  /** The nearest documents in ascending order, each with its distance as the score. */
  ScoreDoc[] nearest(float[] vector, long limit, int beam) throws IOException {
    metric.check(vector);
    float[] target = metric.indexed(vector);
    int wanted = (int) Math.min(limit, total);
    if (wanted == 0) {
      return new ScoreDoc[0];
    }
    NeighborQueue best = new NeighborQueue(wanted, false);
    for (Part part : parts) {
      FloatVectorValues vectors = part.leaf.reader().getFloatVectorValues(Documents.VECTOR);
      if (vectors.dimension() != target.length) {
        int perItem = metric.indexed(new float[1]).length;
        throw ReelhouseException.invalid(
            "Expected a vector of %d dimensions, got %d"
                .formatted(vectors.dimension() / perItem, target.length / perItem));
      }
      DocIdSetIterator docs = candidates(part, target, wanted, Math.max(beam, wanted));
      KnnVectorValues.DocIndexIterator stored = vectors.iterator();
      for (int doc = docs.nextDoc(); doc != DocIdSetIterator.NO_MORE_DOCS; doc = docs.nextDoc()) {
        if ((stored.docID() < doc ? stored.advance(doc) : stored.docID()) == doc) {
          float distance = metric.distance(target, vectors.vectorValue(stored.index()));
          best.insertWithOverflow(part.leaf.docBase + doc, -distance);
        }
      }
    }
    ScoreDoc[] found = new ScoreDoc[best.size()];
    for (int place = found.length - 1; place >= 0; place--) {
      float distance = -best.topScore();
      found[place] = new ScoreDoc(best.pop(), distance);
    }
    return found;
  }

  /** What a walk found and what no walk finds, or else every match. */
  private static DocIdSetIterator candidates(Part part, float[] target, int wanted, int beam)
      throws IOException {
    if (part.unreachable == null) {
      return all(part);
    }
    List<ScoreDoc> found = nearbyMatches(part, target, wanted, beam);
    if (found.size() < wanted) {
      return all(part);
    }
    // Lucene's scores round very near vectors alike, so all that tie are measured again.
    float worst = found.get(wanted - 1).score;
    var docs = new DocIdSetBuilder(part.leaf.reader().maxDoc());
    DocIdSetBuilder.BulkAdder adder = docs.grow(found.size() + part.unreachable.docs().size());
    found.stream().takeWhile(hit -> hit.score >= worst).forEach(hit -> adder.add(hit.doc));
    for (int doc : part.unreachable.docs()) {
      if (part.docs == null || part.docs.get(doc)) {
        adder.add(doc);
      }
    }
    return docs.build().iterator();
  }

  /**
   * Walks as if there were no filter, and keeps the matches. A walk is reliable only near its
   * target, so this returns nothing if the filter leaves out the target's surroundings.
   */
  private static List<ScoreDoc> nearbyMatches(Part part, float[] target, int wanted, int beam)
      throws IOException {
    FixedBitSet matches = part.docs;
    if (matches == null) {
      return search(part, target, beam);
    }
    double rowsPerMatch = (double) matches.length() / part.count;
    long width = (long) (Math.max(beam, 2L * wanted + SPARE_MATCHES) * rowsPerMatch);
    List<ScoreDoc> found = new ArrayList<>();
    int rank = 0;
    for (ScoreDoc hit : search(part, target, width)) {
      if (found.size() < wanted && rank++ > (2L * found.size() + SPARE_MATCHES) * rowsPerMatch) {
        return List.of();
      }
      if (matches.get(hit.doc)) {
        found.add(hit);
      }
    }
    return found;
  }

  /** Nearest first. Empty if comparing every match is the cheaper way. */
  private static List<ScoreDoc> search(Part part, float[] target, long beam) throws IOException {
    if (WALK_COST * beam >= part.count) {
      return List.of();
    }
    LeafReader segment = part.leaf.reader();
    var best = new TopKnnCollector((int) beam, Integer.MAX_VALUE);
    AcceptDocs any = AcceptDocs.fromLiveDocs(null, segment.maxDoc());
    segment.searchNearestVectors(Documents.VECTOR, target, best, any);
    return List.of(best.topDocs().scoreDocs);
  }

  private static DocIdSetIterator all(Part part) {
    return part.docs == null
        ? DocIdSetIterator.all(part.count)
        : new BitSetIterator(part.docs, part.count);
  }
}
