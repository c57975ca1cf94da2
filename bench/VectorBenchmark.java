import static org.apache.lucene.index.VectorSimilarityFunction.MAXIMUM_INNER_PRODUCT;

import dev.reelhouse.collections.*;
import dev.reelhouse.filter.Filter;
import java.lang.management.ManagementFactory;
import org.apache.lucene.codecs.KnnVectorsFormat;
import org.apache.lucene.codecs.lucene104.*;
import org.apache.lucene.codecs.lucene99.Lucene99HnswVectorsFormat;
import org.apache.lucene.document.*;
import org.apache.lucene.document.Field;
import org.apache.lucene.index.*;
import org.apache.lucene.search.*;
import org.apache.lucene.store.*;
import org.apache.lucene.util.IOUtils;
import org.apache.lucene.util.VectorUtil;
import org.apache.lucene.util.quantization.QuantizedByteVectorValues.ScalarEncoding;

// Compares Reelhouse's vector index with stock Lucene, by recall and by the processor time of one
// thread. `bench/run vectors` runs it. Arguments: a file of unit vectors, then the variants to run.

static final int DIMENSIONS = 384;
static final int QUERIES = 500;
static final int HITS = 10;
static final int BEAM = 100;
static final int ROWS_PER_COMMIT = 10_000;

/** Each filter passes the rows of the groups below its bound. A row's group is its number % 100. */
static final int[] PERCENTS = {100, 50, 10, 1};

interface Search {
  int[] nearest(float[] query, int percent) throws IOException;
}

List<float[]> vectors;
List<float[]> queries;

/** By filter and query, the dot product of the last true neighbor. */
final Map<Integer, float[]> thresholds = new HashMap<>();

void main(String[] arguments) throws IOException {
  FloatBuffer floats =
      ByteBuffer.wrap(Files.readAllBytes(Path.of(arguments[0])))
          .order(ByteOrder.LITTLE_ENDIAN)
          .asFloatBuffer();
  List<float[]> all = new ArrayList<>();
  while (floats.hasRemaining()) {
    all.add(new float[DIMENSIONS]);
    floats.get(all.getLast());
  }
  queries = all.subList(0, QUERIES);
  vectors = all.subList(QUERIES, all.size());
  findTrueNeighbors();
  IO.println(vectors.size() + " vectors. Queries are ms / recall@10, by the share that passes.");
  IO.println("| Index | Searchable, s | Built, s | 100% | 50% | 10% | 1% | Lost |");
  for (String variant : List.of(arguments).subList(1, arguments.length)) {
    Path folder = Files.createTempDirectory("vectors");
    switch (variant) {
      case "reelhouse" -> reelhouse(folder);
      case "hnsw" -> lucene(variant, folder, new Lucene99HnswVectorsFormat(16, BEAM));
      case "hnsw-8bit" -> lucene(variant, folder, quantized(ScalarEncoding.UNSIGNED_BYTE));
      case "hnsw-4bit" -> lucene(variant, folder, quantized(ScalarEncoding.PACKED_NIBBLE));
      case "hnsw-1bit" ->
          lucene(variant, folder, quantized(ScalarEncoding.SINGLE_BIT_QUERY_NIBBLE));
      case "scan-1bit" ->
          lucene(
              variant,
              folder,
              new Lucene104ScalarQuantizedVectorsFormat(ScalarEncoding.SINGLE_BIT_QUERY_NIBBLE));
      default -> throw new IllegalArgumentException("Unknown variant " + variant);
    }
    IOUtils.rm(folder);
  }
}

KnnVectorsFormat quantized(ScalarEncoding encoding) {
  return new Lucene104HnswScalarQuantizedVectorsFormat(encoding, 16, BEAM);
}

void findTrueNeighbors() {
  for (int query = 0; query < QUERIES; query++) {
    float[] dots = new float[vectors.size()];
    for (int row = 0; row < dots.length; row++) {
      dots[row] = VectorUtil.dotProduct(queries.get(query), vectors.get(row));
    }
    for (int percent : PERCENTS) {
      PriorityQueue<Float> best = new PriorityQueue<>();
      for (int row = 0; row < dots.length; row++) {
        if (row % 100 < percent && (best.size() < HITS || dots[row] > best.peek())) {
          best.add(dots[row]);
          if (best.size() > HITS) {
            best.poll();
          }
        }
      }
      thresholds.computeIfAbsent(percent, _ -> new float[QUERIES])[query] = best.peek();
    }
  }
}

void reelhouse(Path folder) throws IOException {
  var settings = new IndexSettings(Metric.DOT, 16, BEAM, Tokenizer.SUBSTRINGS, false);
  double start = cpuSeconds();
  try (Workspace index = Workspace.forBuilding(folder, settings, 256 << 20)) {
    for (int row = 0; row < vectors.size(); row++) {
      index.add(new Row("r" + row, row, row % 100, vectors.get(row), null, Map.of()));
      if ((row + 1) % ROWS_PER_COMMIT == 0) {
        index.commit();
      }
    }
    index.commit();
    double searchable = cpuSeconds() - start;
    index.optimize(() -> {});
    index.commit();
    double built = cpuSeconds() - start;
    try (var snapshot = index.snapshot()) {
      Search search =
          (query, percent) -> {
            Filter filter =
                percent == 100
                    ? Filter.all()
                    : Row.inGroups(LongStream.range(0, percent).boxed().toList());
            return snapshot
                .nearest(List.of(query), HITS, BEAM, filter, new Projection(false, false, false))
                .flatMap(hits -> hits)
                .mapToInt(hit -> (int) hit.row().order())
                .toArray();
          };
      report("reelhouse", searchable, built, search);
    }
  }
}

/** Lucene as it comes: a graph for each flush, merged into one at the end. */
void lucene(String name, Path folder, KnnVectorsFormat format) throws IOException {
  var codec =
      new Lucene104Codec() {
        @Override
        public KnnVectorsFormat getKnnVectorsFormatForField(String field) {
          return format;
        }
      };
  var config =
      new IndexWriterConfig()
          .setCodec(codec)
          .setRAMBufferSizeMB(128)
          .setMergeScheduler(new SerialMergeScheduler())
          // Keeps the rows in order, so that a document's number is its row's.
          .setMergePolicy(new LogByteSizeMergePolicy());
  double start = cpuSeconds();
  try (Directory directory = new MMapDirectory(folder);
      IndexWriter writer = new IndexWriter(directory, config)) {
    for (int row = 0; row < vectors.size(); row++) {
      writer.addDocument(
          List.of(
              new KnnFloatVectorField("vector", vectors.get(row), MAXIMUM_INNER_PRODUCT),
              new LongField("group", row % 100, Field.Store.NO)));
      if ((row + 1) % ROWS_PER_COMMIT == 0) {
        writer.commit();
      }
    }
    writer.commit();
    double searchable = cpuSeconds() - start;
    writer.forceMerge(1);
    writer.commit();
    double built = cpuSeconds() - start;
    try (DirectoryReader reader = DirectoryReader.open(directory)) {
      IndexSearcher searcher = new IndexSearcher(reader);
      Search search =
          (query, percent) -> {
            Query filter =
                percent == 100
                    ? null
                    : LongField.newSetQuery("group", LongStream.range(0, percent).toArray());
            Query nearest = new KnnFloatVectorQuery("vector", query, BEAM, filter);
            if (!name.equals("hnsw")) {
              nearest =
                  RescoreTopNQuery.createFullPrecisionRescorerQuery(nearest, query, "vector", HITS);
            }
            return Stream.of(searcher.search(nearest, HITS).scoreDocs)
                .mapToInt(hit -> hit.doc)
                .toArray();
          };
      report(name, searchable, built, search);
    }
  }
}

void report(String name, double searchable, double built, Search search) throws IOException {
  // Of the first 5,000 rows, those that a search for their own vector misses. It also warms up.
  int lost = 0;
  for (float[] own : vectors.subList(0, 5_000)) {
    lost += VectorUtil.dotProduct(own, vectors.get(search.nearest(own, 100)[0])) < 0.9999 ? 1 : 0;
  }
  StringBuilder line = new StringBuilder("| %s | %.1f | %.1f |".formatted(name, searchable, built));
  for (int percent : PERCENTS) {
    double quickest = Double.MAX_VALUE;
    int found = 0;
    for (int round = 0; round < 3; round++) {
      found = 0;
      double start = cpuSeconds();
      for (int query = 0; query < QUERIES; query++) {
        for (int row : search.nearest(queries.get(query), percent)) {
          float dot = VectorUtil.dotProduct(queries.get(query), vectors.get(row));
          found += dot >= thresholds.get(percent)[query] - 1e-6 ? 1 : 0;
        }
      }
      quickest = Math.min(quickest, cpuSeconds() - start);
    }
    line.append(" %.2f / %.3f |".formatted(1e3 * quickest / QUERIES, 1.0 * found / QUERIES / HITS));
  }
  IO.println(line + " " + lost + " |");
}

double cpuSeconds() {
  return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1e9;
}
