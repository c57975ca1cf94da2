package dev.reelhouse.collections;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Filter.Operator;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class SearchTest {
  private static final int ROWS = 8_000;
  private static final int CLUSTERS = 40;

  @TempDir Path scratch;
  private final Random random = new Random(3);

  @ParameterizedTest
  @EnumSource(Metric.class)
  void recallsTheNearestTen(Metric metric) {
    List<float[]> centers =
        Stream.generate(() -> around(new float[32], 2)).limit(CLUSTERS).toList();
    List<Row> rows = new ArrayList<>();
    for (long i = 0; i < 2 * ROWS; i++) {
      float[] vector = sample(metric, centers.get((int) i % CLUSTERS));
      rows.add(new Row("r" + i, i, i % CLUSTERS, vector, null, Map.of("n", i)));
    }
    Map<Filter, Predicate<Row>> filters = new LinkedHashMap<>();
    filters.put(Filter.all(), _ -> true);
    for (long bound : List.of(ROWS * 3L / 2, ROWS / 50L)) {
      filters.put(new Filter.Compare("n", Operator.LESS, bound), row -> row.order() < bound);
    }
    // This one leaves out whole clusters, so some queries lie far from every match.
    filters.put(Row.inGroups(LongStream.range(0, 24).boxed().toList()), row -> row.group() < 24);
    try (Workspace workspace = index(forVectors(metric), rows);
        IndexSnapshot snapshot = workspace.snapshot()) {
      filters.forEach(
          (filter, test) -> {
            int recalled = 0;
            for (float[] center : Iterables.concat(centers, centers, centers)) {
              float[] query = sample(metric, center);
              double[] truth =
                  rows.stream()
                      .filter(test)
                      .mapToDouble(row -> distance(metric, query, row.vector()))
                      .sorted()
                      .toArray();
              for (Hit hit :
                  snapshot
                      .nearest(List.of(query), 10, 100, filter, Projection.ALL)
                      .flatMap(hits -> hits)
                      .toList()) {
                double distance = distance(metric, query, hit.row().vector());
                assertThat(hit.row()).matches(test);
                assertThat(Math.abs(hit.score() - distance)).isLessThan(1e-3);
                recalled += distance <= truth[9] ? 1 : 0;
              }
            }
            assertThat(recalled / (30.0 * CLUSTERS)).as("%s", filter).isGreaterThanOrEqualTo(0.95);
          });
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"L2", "COSINE", "DOT"})
  void makesUpForMostOfWhatAGraphOfTwoLinksMisses(Metric metric) throws IOException {
    List<float[]> centers =
        Stream.generate(() -> around(new float[128], 0.8)).limit(ROWS / 20).toList();
    List<Row> rows =
        LongStream.range(0, ROWS)
            .mapToObj(
                i ->
                    new Row(
                        "r" + i,
                        i,
                        0,
                        around(centers.get((int) i % centers.size()), 1),
                        null,
                        Map.of()))
            .toList();
    var settings = new IndexSettings(metric, 2, 2, Tokenizer.SUBSTRINGS, false);
    Path copy = Files.createDirectory(scratch.resolve("copy"));
    try (Workspace built = index(settings, rows)) {
      for (Path file : built.commit()) {
        Files.copy(file, copy.resolve(file.getFileName()));
      }
    }
    try (Workspace workspace = Workspace.forServing(copy, settings);
        IndexSnapshot snapshot = workspace.snapshot()) {
      long recalled = 0;
      for (int i = 0; i < 100; i++) {
        float[] query = around(centers.get(i), 1);
        double tenth =
            rows.stream()
                .mapToDouble(row -> distance(metric, query, row.vector()))
                .sorted()
                .toArray()[9];
        recalled +=
            snapshot
                .nearest(List.of(query), 10, 100, Filter.all(), Projection.ALL)
                .flatMap(hits -> hits)
                .filter(hit -> distance(metric, query, hit.row().vector()) <= tenth)
                .count();
      }
      assertThat(recalled).isGreaterThanOrEqualTo(900);
    }
  }

  @Test
  void takesWideAndZeroVectorsAndRefusesWrongOnes() {
    Row zero = new Row("zero", 0, 0, new float[3_072], null, Map.of());
    try (Workspace workspace = index(forVectors(Metric.COSINE), List.of(zero));
        IndexSnapshot snapshot = workspace.snapshot()) {
      Function<float[], List<Hit>> search =
          query ->
              snapshot
                  .nearest(List.of(query), 5, 100, Filter.all(), Projection.ALL)
                  .flatMap(hits -> hits)
                  .toList();
      assertThat(search.apply(around(new float[3_072], 1))).extracting(Hit::score).containsOnly(1f);
      assertThatThrownBy(() -> search.apply(new float[2]))
          .hasMessageContaining("3072 dimensions, got 2");
      assertThatThrownBy(() -> search.apply(new float[] {Float.NaN})).hasMessageContaining("NaN");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          SIMPLE     | GRIPPER          | 2 0 1
          SIMPLE     | slipped gripper  | 0 2 1
          SIMPLE     | “left gripper”   | 1
          SIMPLE     | cafe             | 3
          SIMPLE     | Ca\u0300fe        | 3
          WHITESPACE | cafe\u0301        | 3
          SIMPLE     | slips            | ''
          SIMPLE     | ?!               | ''
          SIMPLE     | किताब            | 4
          SIMPLE     | काम              | ''
          ENGLISH    | slips            | 0
          WHITESPACE | gripper_left     | 0
          RAW        | gripper          | 2
          NGRAM      | "lipp"           | 0
          UNICODE    | 夹               | 3
          """)
  void ranksText(Tokenizer tokenizer, String query, String expected) {
    List<String> texts =
        List.of(
            "gripper_left slipped", "the left gripper is open now", "Gripper", "Café 夹爪", "किताब");
    List<Row> rows =
        IntStream.range(0, texts.size())
            .mapToObj(i -> new Row("" + i, i, 0, null, texts.get(i), Map.of()))
            .toList();
    try (Workspace workspace = index(IndexSettings.forText(tokenizer, true), rows);
        IndexSnapshot snapshot = workspace.snapshot()) {
      List<Hit> hits = snapshot.search(query, 10, Filter.all(), Projection.ALL).toList();
      assertThat(hits.stream().map(hit -> hit.row().id()).collect(Collectors.joining(" ")))
          .isEqualTo(expected);
    }
  }

  static IndexSettings forVectors(Metric metric) {
    return new IndexSettings(
        metric,
        IndexSettings.DEFAULT_NEIGHBORS,
        IndexSettings.DEFAULT_BEAM,
        Tokenizer.SUBSTRINGS,
        false);
  }

  private Workspace index(IndexSettings settings, List<Row> rows) {
    Workspace workspace =
        Workspace.forBuilding(scratch.resolve("index"), settings, Workspace.MIN_HEAP_BYTES);
    for (List<Row> segment : Lists.partition(rows, 3_500)) {
      segment.forEach(workspace::add);
      workspace.commit();
    }
    workspace.optimize(() -> {});
    workspace.commit();
    return workspace;
  }

  private float[] around(float[] center, double spread) {
    float[] vector = center.clone();
    for (int i = 0; i < vector.length; i++) {
      vector[i] += (float) random.nextGaussian(0, spread);
    }
    return vector;
  }

  private float[] sample(Metric metric, float[] center) {
    float[] vector = around(center, 1);
    if (metric != Metric.HAMMING) {
      return vector;
    }
    float[] bytes = new float[vector.length / 8];
    for (int i = 0; i < vector.length; i++) {
      bytes[i / 8] = bytes[i / 8] * 2 + (vector[i] > 0 ? 1 : 0);
    }
    return bytes;
  }

  private static double distance(Metric metric, float[] a, float[] b) {
    double sum = 0;
    for (int i = 0; i < a.length; i++) {
      sum +=
          switch (metric) {
            case L2 -> Math.pow(a[i] - b[i], 2);
            case DOT, COSINE -> (double) a[i] * b[i];
            case HAMMING -> Integer.bitCount((int) a[i] ^ (int) b[i]);
          };
    }
    return switch (metric) {
      case L2, HAMMING -> sum;
      case DOT -> 1 - sum;
      case COSINE ->
          1 - sum / Math.sqrt((1 - distance(Metric.DOT, a, a)) * (1 - distance(Metric.DOT, b, b)));
    };
  }
}
