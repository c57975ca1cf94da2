package dev.reelhouse.collections;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.lucene.codecs.KnnVectorsFormat;
import org.apache.lucene.codecs.lucene104.Lucene104Codec;
import org.apache.lucene.codecs.lucene104.Lucene104ScalarQuantizedVectorsFormat;
import org.apache.lucene.codecs.lucene99.Lucene99HnswVectorsFormat;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.store.FSDirectory;
import org.apache.lucene.util.quantization.QuantizedByteVectorValues.ScalarEncoding;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class GraphTest {
  @TempDir Path scratch;
  private final Random random = new Random(5);
  private final Map<String, float[]> model = new HashMap<>();
  private long order;
  private int folders;

  /** Few links make a graph that loses many vectors. */
  @ParameterizedTest
  @CsvSource({"L2, 16", "L2, 1", "COSINE, 3"})
  void everyRecordIsItsOwnNearestAfterChurn(Metric metric, int links) throws IOException {
    var settings = new IndexSettings(metric, links, 2 * links, Tokenizer.SUBSTRINGS, false);
    try (Workspace index = open(List.of(), settings)) {
      for (int round = 0; round < 3; round++) {
        while (index.awaitingGraph() == 0) {
          change(index, 1_500);
        }
        index.buildGraphs(() -> {});
        assertThat(index.awaitingGraph()).isZero();
        change(index, 200);
        try (Workspace reopened = open(index.commit(), settings)) {
          assertThat(reopened.awaitingGraph()).isZero();
          assertFindsTheModel(reopened);
        }
      }
    }
  }

  @Test
  void aGraphThatHasLostHalfItsRowsIsBuiltAgain() throws IOException {
    try (Workspace index = open(List.of(), SearchTest.forVectors(Metric.L2))) {
      for (long i = 0; i < 4_400; i++) {
        index.add(new Row("r" + i, i, i % 2, new float[] {i}, null, Map.of()));
      }
      assertThat(index.awaitingGraph()).isEqualTo(4_400);
      index.optimize(() -> {});
      assertThat(index.awaitingGraph()).isZero();
      index.remove(Row.inGroups(List.of(0L)));
      assertThat(index.awaitingGraph()).isEqualTo(2_200);
    }
  }

  /** Release 0.1.0 wrote segments in both of these formats, and did not check its graphs. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aReleasedSegmentIsSearchedExactlyUntilItGetsAGraph(boolean quantized) throws IOException {
    IndexSettings settings = SearchTest.forVectors(Metric.L2);
    var codec =
        new Lucene104Codec() {
          @Override
          public KnnVectorsFormat getKnnVectorsFormatForField(String field) {
            return quantized
                ? new Lucene104ScalarQuantizedVectorsFormat(ScalarEncoding.SINGLE_BIT_QUERY_NIBBLE)
                : new Lucene99HnswVectorsFormat(2, 2);
          }
        };
    Path folder = scratch.resolve("released");
    try (var directory = FSDirectory.open(folder);
        var writer = new IndexWriter(directory, new IndexWriterConfig().setCodec(codec))) {
      for (int i = 0; i < 2_100; i++) {
        model.put("r" + i, vector());
        writer.addDocument(
            new Documents(settings).of(new Row("r" + i, i, 0, model.get("r" + i), null, Map.of())));
      }
      writer.setLiveCommitData(Map.of("reelhouse.format", "1").entrySet());
    }
    try (Workspace index = Workspace.forBuilding(folder, settings, Workspace.MIN_HEAP_BYTES)) {
      assertThat(index.awaitingGraph()).isEqualTo(2_100);
      assertFindsTheModel(index);
      index.buildGraphs(() -> {});
      index.commit();
      assertThat(index.awaitingGraph()).isZero();
      assertFindsTheModel(index);
    }
  }

  @Test
  void anyChangedByteIsDamage() throws IOException {
    try (Workspace index = open(List.of(), SearchTest.forVectors(Metric.L2))) {
      change(index, 100);
      for (Path file : index.commit()) {
        IndexChecksums.verify(file);
        byte[] bytes = Files.readAllBytes(file);
        byte[] cut = Arrays.copyOf(bytes, random.nextInt(bytes.length));
        bytes[random.nextInt(bytes.length)] ^= 1;
        for (byte[] damaged : List.of(bytes, cut, new byte[0])) {
          Path copy = Files.write(scratch.resolve("damaged"), damaged);
          assertThatThrownBy(() -> IndexChecksums.verify(copy))
              .isInstanceOfSatisfying(
                  ReelhouseException.class,
                  e -> assertThat(e.code()).isEqualTo(ErrorCode.DAMAGED_DATA));
        }
      }
    }
  }

  private float[] vector() {
    float[] vector = new float[32];
    for (int i = 0; i < vector.length; i++) {
      vector[i] = (float) random.nextGaussian();
    }
    return vector;
  }

  private void change(Workspace index, int count) {
    List<Change> changes = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      String id = "r" + random.nextInt(5_000);
      if (random.nextInt(4) == 0) {
        model.remove(id);
        changes.add(new Change(Change.Kind.DELETE, id, null, null, Map.of()));
      } else {
        model.put(id, vector());
        changes.add(new Change(Change.Kind.UPSERT, id, model.get(id), null, Map.of()));
      }
    }
    index.apply(order, changes);
    index.commit();
    order += count;
  }

  private void assertFindsTheModel(Workspace index) {
    List<String> ids = List.copyOf(model.keySet());
    try (IndexSnapshot snapshot = index.snapshot()) {
      assertThat(snapshot.count(Filter.all())).isEqualTo(ids.size());
      assertThat(
              snapshot
                  .nearest(
                      ids.stream().map(model::get).toList(),
                      1,
                      IndexSettings.DEFAULT_BEAM,
                      Filter.all(),
                      Projection.ALL)
                  .map(hits -> hits.findFirst().orElseThrow().row().id())
                  .toList())
          .isEqualTo(ids);
    }
  }

  private Workspace open(List<Path> files, IndexSettings settings) throws IOException {
    Path folder = Files.createDirectory(scratch.resolve("v" + folders++));
    for (Path file : files) {
      Files.copy(file, folder.resolve(file.getFileName()));
    }
    return Workspace.forBuilding(folder, settings, Workspace.MIN_HEAP_BYTES);
  }
}
