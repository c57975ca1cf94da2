package dev.reelhouse.collections;

import com.google.common.primitives.Ints;
import dev.reelhouse.common.Workers;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.lucene.index.FloatVectorValues;
import org.apache.lucene.index.KnnVectorValues;
import org.apache.lucene.index.SegmentReader;
import org.apache.lucene.search.AcceptDocs;
import org.apache.lucene.search.KnnCollector;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.search.TopKnnCollector;
import org.apache.lucene.store.ByteArrayDataInput;
import org.apache.lucene.store.ByteBuffersDataOutput;

/**
 * The vectors of a segment that a walk of its HNSW graph misses, even when it searches for that
 * very vector. Pruning and merging can leave a node without a useful link to it. Every search
 * compares these vectors directly, so that no record is lost to searches.
 *
 * @param docs in ascending order
 */
record UnreachableVectors(List<Integer> docs) {
  private static final int DOCS_PER_STEP = 4_096;

  /** Searches the graph for each of its vectors. A wider beam finds all that this one does. */
  static UnreachableVectors find(SegmentReader segment, Metric metric, Runnable checkCancelled) {
    Set<Integer> missed = ConcurrentHashMap.newKeySet();
    int steps = Math.ceilDiv(segment.maxDoc(), DOCS_PER_STEP);
    Workers.forEach(
        IntStream.range(0, steps).boxed().toList(),
        VectorCodec.THREADS,
        step -> {
          checkCancelled.run();
          LuceneCalls.run(() -> check(segment, metric, step * DOCS_PER_STEP, missed));
        });
    return new UnreachableVectors(missed.stream().sorted().toList());
  }

  private static void check(SegmentReader segment, Metric metric, int first, Set<Integer> missed)
      throws IOException {
    FloatVectorValues vectors = segment.getFloatVectorValues(Documents.VECTOR);
    KnnVectorValues.DocIndexIterator docs = vectors.iterator();
    for (int doc = docs.advance(first); doc < first + DOCS_PER_STEP; doc = docs.nextDoc()) {
      float[] vector = vectors.vectorValue(docs.index()).clone();
      var walk = new WalkTo(doc);
      segment.searchNearestVectors(
          Documents.VECTOR, vector, walk, AcceptDocs.fromLiveDocs(null, segment.maxDoc()));
      if (!walk.arrived && !allAsNear(segment, metric, vector, walk.topDocs().scoreDocs)) {
        missed.add(doc);
      }
    }
  }

  /** Whether the hits rightly crowd a vector out: as its copies do, or larger dot products. */
  private static boolean allAsNear(
      SegmentReader segment, Metric metric, float[] vector, ScoreDoc[] hits) throws IOException {
    FloatVectorValues vectors = segment.getFloatVectorValues(Documents.VECTOR);
    KnnVectorValues.DocIndexIterator docs = vectors.iterator();
    float own = metric.distance(vector, vector);
    for (int doc : Stream.of(hits).mapToInt(hit -> hit.doc).sorted().toArray()) {
      docs.advance(doc);
      if (metric.distance(vector, vectors.vectorValue(docs.index())) > own) {
        return false;
      }
    }
    return hits.length == IndexSettings.DEFAULT_BEAM;
  }

  /** The gaps between the documents, as Lucene's variable-length integers in base64. */
  String encode() throws IOException {
    var out = new ByteBuffersDataOutput();
    int previous = 0;
    for (int doc : docs) {
      out.writeVInt(doc - previous);
      previous = doc;
    }
    return Base64.getEncoder().encodeToString(out.toArrayCopy());
  }

  static UnreachableVectors decode(String text) throws IOException {
    var in = new ByteArrayDataInput(Base64.getDecoder().decode(text));
    List<Integer> docs = new ArrayList<>();
    for (int doc = 0; !in.eof(); docs.add(doc)) {
      doc += in.readVInt();
    }
    return new UnreachableVectors(Ints.asList(Ints.toArray(docs)));
  }

  /** A walk that stops as soon as it has met one document. */
  private static final class WalkTo extends KnnCollector.Decorator {
    private final int goal;
    private boolean arrived;

    WalkTo(int goal) {
      super(new TopKnnCollector(IndexSettings.DEFAULT_BEAM, Integer.MAX_VALUE));
      this.goal = goal;
    }

    @Override
    public boolean collect(int doc, float similarity) {
      arrived |= doc == goal;
      return super.collect(doc, similarity);
    }

    @Override
    public boolean earlyTerminated() {
      return arrived;
    }
  }
}
