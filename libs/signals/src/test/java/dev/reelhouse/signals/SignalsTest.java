package dev.reelhouse.signals;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.common.StoreKind;
import dev.reelhouse.proto.signals.LayerSummary;
import dev.reelhouse.rrd.IndexedFile;
import dev.reelhouse.rrd.IndexedStore;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.RrdFile;
import dev.reelhouse.rrd.RrdWriter;
import dev.reelhouse.rrd.rows.ChunkCache;
import dev.reelhouse.rrd.rows.QueryMemory;
import dev.reelhouse.rrd.rows.RowQuery;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.MergedColumns;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Compares what summaries answer with a plain scan of every row. */
class SignalsTest {
  private static final List<String> COLUMNS = List.of("/a:x", "/a/b:x");
  private static final QueryMemory.Accounts ACCOUNTS =
      QueryMemory.Accounts.in(MemoryBudget.unlimited());

  @TempDir Path folder;

  private final Random random = new Random(16);
  private final ChunkCache cache = new ChunkCache(1 << 24);
  private MergedColumns columns = MergedColumns.EMPTY;
  private long layerId;
  private int reads;

  /** {@code cells} gives a row's values, or null. Without times the chunk is static. */
  private byte[] chunk(String entity, long[] times, IntFunction<double[]> cells, boolean clear) {
    List<Field> fields = new ArrayList<>(List.of(Sorbet.ROW_ID));
    Descriptor descriptor = clear ? Descriptor.CLEAR : new Descriptor("", "x", "");
    var type = clear ? Fields.BOOL : new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
    fields.add(
        descriptor.field(descriptor.component(), entity, Fields.optional("item", type), List.of()));
    if (times.length > 0) {
      fields.add(new Timeline("frame", Timeline.Kind.SEQUENCE).field());
    }
    String id = new Tuid(random.nextLong(1L << 60), 0).toString();
    var metadata = Map.of(Sorbet.VERSION, "0.1.3", Sorbet.ENTITY_PATH, entity, Sorbet.ID, id);
    BatchBuilder batch = new BatchBuilder(new Schema(fields, metadata));
    for (int row = 0; row < Math.max(1, times.length); row++) {
      batch.column(0).addBytes(new Tuid(random.nextLong(1L << 60), 0).toBytes());
      double[] cell = clear ? new double[0] : cells.apply(row);
      if (cell == null) {
        batch.column(1).addNull();
      } else {
        Arrays.stream(cell).forEach(batch.column(1).items()::addDouble);
        if (clear) {
          batch.column(1).items().addBoolean(random.nextBoolean());
        }
        batch.column(1).endList();
      }
      if (times.length > 0) {
        batch.column(2).addLong(times[row]);
      }
    }
    return Ipc.write(batch.build());
  }

  private SummarizedSegment segment(int blockCells, List<List<byte[]>> layers) throws IOException {
    List<StoredLayer> stored = new ArrayList<>();
    List<LayerSummary> summaries = new ArrayList<>();
    for (List<byte[]> chunks : layers) {
      Path file = folder.resolve(++layerId + ".rrd");
      var store = StoreId.newBuilder().setKind(StoreKind.STORE_KIND_RECORDING).setRecordingId("s");
      try (RrdWriter writer = new RrdWriter(file, store.build())) {
        for (byte[] chunk : chunks) {
          writer.add(chunk);
        }
        writer.finish();
      }
      Storage storage = new Storage();
      IndexedFile indexed = RrdFile.index(storage, Location.parse(file.toUri().toString()));
      IndexedStore only = indexed.stores().getFirst();
      columns = columns.plus(only.schema(), 1);
      stored.add(
          new StoredLayer(layerId, only.index(), new LayerFile(indexed.locate(only)), storage));
      summaries.add(Summarizer.summarize(stored.getLast(), only.schema().fields(), blockCells));
    }
    return new SummarizedSegment(
        "s" + layerId,
        summaries,
        () -> {
          reads++;
          return stored;
        });
  }

  /** A messy one has ties, overlaps, static cells and Clears. */
  private SummarizedSegment randomSegment(boolean messy) throws IOException {
    List<List<byte[]>> layers = new ArrayList<>();
    long[] next = new long[2];
    boolean clears = messy && random.nextBoolean();
    for (int layer = random.nextInt(2); layer >= 0; layer--) {
      layers.add(new ArrayList<>());
      for (int i = 0; i < 12; i++) {
        int entity = i % 2;
        long[] times = new long[messy && random.nextInt(40) == 0 ? 0 : 1 + random.nextInt(5)];
        Arrays.setAll(
            times, _ -> next[entity] += messy ? random.nextInt(-3, 6) : random.nextInt(1, 4));
        int level = random.nextInt(-5, 6);
        IntFunction<double[]> cells =
            _ ->
                random.nextInt(8) == 0
                    ? null
                    : random
                        .ints(random.nextInt(8) == 0 ? random.nextInt(2) : 2, 0, 12)
                        .mapToDouble(draw -> draw == 0 ? Double.NaN : level + draw % 2)
                        .toArray();
        layers
            .getLast()
            .add(
                chunk(
                    entity == 0 ? "/a" : "/a/b",
                    times,
                    cells,
                    clears && i > 3 && random.nextInt(5) == 0));
      }
    }
    return segment(random.nextBoolean() ? 1 : 6, layers);
  }

  private SignalRows rows() {
    return new SignalRows(columns.fields(), cache, ACCOUNTS);
  }

  /** A condition's text, and its outcome for a row's cells. Null is unknown. */
  private record Condition(String text, Function<Function<String, Object>, Boolean> holds) {}

  private static double value(Object cell, int position) {
    return cell instanceof List<?> items && position < items.size()
        ? (Double) items.get(position)
        : Double.NaN;
  }

  private Condition condition(int depth) {
    if (depth > 0 && random.nextBoolean()) {
      Condition left = condition(depth - 1);
      Condition right = condition(depth - 1);
      Boolean decisive = random.nextBoolean();
      boolean negated = random.nextInt(3) == 0;
      return new Condition(
          (negated ? "NOT (" : "(") + left.text + (decisive ? " OR " : " AND ") + right.text + ")",
          row -> {
            List<Boolean> both = Arrays.asList(left.holds.apply(row), right.holds.apply(row));
            return both.contains(decisive)
                ? Boolean.valueOf(decisive != negated)
                : both.contains(null) ? null : Boolean.valueOf(decisive == negated);
          });
    }
    String column = COLUMNS.get(random.nextInt(2));
    String other = COLUMNS.get(random.nextInt(2));
    int position = random.nextInt(2);
    int form = random.nextInt(5);
    int test = random.nextInt(6);
    int limit = random.nextInt(-5, 6);
    String operand =
        List.of("%s", "abs(%s)", "(%s -1) * -2", "%s - %s", "%s / %s")
            .get(form)
            .formatted("\"" + column + "\"[" + position + "]", "\"" + other + "\"[0]");
    String tested =
        List.of(" > %d", " <= %d", " = %d", " != %d", " NOT BETWEEN %d AND 5", " IS NULL")
            .get(test)
            .formatted(limit);
    // A NaN that was logged is not null, so that test needs a calculation.
    String text = operand + (test == 5 ? " + 0" : "") + tested;
    return new Condition(
        text,
        row -> {
          double a = value(row.apply(column), position);
          double b = value(row.apply(other), 0);
          double x = new double[] {a, Math.abs(a), (a - 1) * -2, a - b, a / b}[form];
          boolean holds =
              new boolean[] {
                    x > limit,
                    x <= limit,
                    x == limit,
                    x != limit,
                    x < limit || x > 5,
                    Double.isNaN(x)
                  }
                  [test];
          return (Double.isNaN(x) && test != 5) ? null : Boolean.valueOf(holds);
        });
  }

  private static void forEachRow(Batch batch, Consumer<Function<String, Object>> rows) {
    IntStream.range(0, batch.rows())
        .forEach(row -> rows.accept(name -> batch.find(name).value(row)));
  }

  @Test
  void findsTheSpansThatAScanFinds() throws IOException {
    int found = 0;
    for (int round = 0; round < 60; round++) {
      SummarizedSegment segment = randomSegment(round % 3 > 0);
      for (int i = 0; i < 30; i++) {
        Condition condition = condition(2);
        Filter filter = Filter.parse(condition.text);
        int length = random.nextInt(3) * 2;
        List<SpanFinder.FoundSpan> expected = new ArrayList<>();
        boolean[] open = {false};
        Consumer<Function<String, Object>> scan =
            row -> {
              boolean holds =
                  Boolean.TRUE.equals(
                      condition.holds.apply(
                          name -> filter.columns().contains(name) ? row.apply(name) : null));
              long time = (Long) row.apply("frame");
              if (holds) {
                expected.add(
                    new SpanFinder.FoundSpan(open[0] ? expected.removeLast().start() : time, time));
              }
              open[0] = holds;
            };
        rows()
            .readFilled(
                segment,
                List.copyOf(filter.columns()),
                "frame",
                RowQuery.EARLIEST,
                Long.MAX_VALUE,
                batch -> forEachRow(batch, scan));
        expected.removeIf(span -> span.end() - span.start() < length);
        assertThat(find(new SpanFinder(rows(), filter, "frame", length), segment, round % 2 << 20))
            .as("%s in round %d", condition.text, round)
            .isEqualTo(expected);
        found += expected.size();
      }
    }
    assertThat(found).isGreaterThan(1000);
  }

  private static List<SpanFinder.FoundSpan> find(
      SpanFinder finder, SummarizedSegment segment, long roomBytes) {
    MemoryAccount account = MemoryBudget.unlimited().account("spans", roomBytes);
    List<SpanFinder.FoundSpan> spans = new ArrayList<>();
    try (SpanSearch search = new SpanSearch(finder, account)) {
      search.start(segment).drain((start, end) -> spans.add(new SpanFinder.FoundSpan(start, end)));
      assertThat(account.reservedBytes()).isZero();
    }
    return spans;
  }

  @Test
  void spansThatTheBudgetHasNoRoomForAreFoundInTurns() throws IOException {
    long[] times = LongStream.range(0, 120_000).toArray();
    byte[] waves = chunk("/a", times, row -> new double[] {row % 3}, false);
    SummarizedSegment segment = segment(1000, List.of(List.of(waves)));
    SpanFinder finder = new SpanFinder(rows(), Filter.parse("\"/a:x\" > 0"), "frame", 0);
    List<SpanFinder.FoundSpan> expected =
        LongStream.range(0, 40_000)
            .mapToObj(i -> new SpanFinder.FoundSpan(3 * i + 1, 3 * i + 2))
            .toList();
    assertThat(find(finder, segment, 0).equals(expected)).isTrue();
    assertThat(reads).isEqualTo(4);
    assertThat(find(finder, segment, 1 << 20).equals(expected)).isTrue();
    assertThat(reads).isEqualTo(5);

    MemoryAccount account = MemoryBudget.unlimited().account("spans");
    try (SpanSearch abandoned = new SpanSearch(finder, account)) {
      var _ = abandoned.start(segment);
      assertThat(account.reservedBytes()).isGreaterThanOrEqualTo(16L * expected.size());
    }
    assertThat(account.reservedBytes()).isZero();
  }

  @Test
  void samplesOfShortAndLongBlocksCountByTheirStrides() throws IOException {
    List<double[]> all = new ArrayList<>();
    List<byte[]> chunks = new ArrayList<>();
    for (int i = 0; i < 2100; i++) {
      int size = List.of(15, 95, 2000).get(i % 3);
      IntFunction<double[]> cells =
          _ -> {
            all.add(new double[] {random.nextDouble() * Math.log(size)});
            return all.getLast();
          };
      chunks.add(
          chunk("/a", LongStream.range(0, size).map(t -> t + all.size()).toArray(), cells, false));
    }
    var found = statistics(List.of(segment(1, List.of(chunks))), List.of("/a:x")).get("/a:x");
    assertThat(reads).isZero();
    check(found.getFirst(), all.stream().mapToDouble(cell -> cell[0]));
  }

  private Map<String, List<Distribution>> statistics(
      List<SummarizedSegment> segments, List<String> names) {
    ValueStatistics statistics = new ValueStatistics(rows(), names, null);
    segments.forEach(statistics::add);
    if (statistics.startSecondPass()) {
      segments.forEach(statistics::addValues);
    }
    Map<String, List<Distribution>> results = new HashMap<>();
    statistics.forEach((column, _, positions) -> results.put(column, positions));
    return results;
  }

  private static void check(Distribution actual, DoubleStream values) {
    double[] sorted = values.filter(value -> !Double.isNaN(value)).sorted().toArray();
    double mean = Arrays.stream(sorted).average().orElseThrow();
    double std =
        Math.sqrt(
            Arrays.stream(sorted)
                .map(value -> (value - mean) * (value - mean))
                .average()
                .orElseThrow());
    assertThat(actual.moments().count()).isEqualTo(sorted.length);
    assertThat(actual.moments().mean()).isCloseTo(mean, within(1e-12 * (1 + Math.abs(mean))));
    assertThat(actual.moments().std()).isCloseTo(std, within(1e-7 * (1 + std)));
    assertThat(actual.moments().min()).isEqualTo(sorted[0]);
    assertThat(actual.moments().max()).isEqualTo(sorted[sorted.length - 1]);
    for (double share : new double[] {0.01, 0.1, 0.5, 0.9, 0.99}) {
      assertThat(actual.quantile(share))
          .isBetween(
              sorted[(int) ((share - 0.002) * sorted.length)],
              sorted[(int) ((share + 0.002) * sorted.length)]);
    }
  }

  @Test
  void statisticsAndAggregatesAreThoseOfTheRows() throws IOException {
    for (int round = 0; round < 20; round++) {
      List<SummarizedSegment> segments =
          List.of(randomSegment(false), randomSegment(true), randomSegment(true));
      var actual = statistics(segments, COLUMNS);
      for (String column : COLUMNS) {
        List<Object> cells = new ArrayList<>();
        for (SummarizedSegment segment : segments) {
          int before = cells.size();
          boolean isStatic =
              segment.blocks(column).stream().anyMatch(block -> block.getTimesCount() == 0);
          rows()
              .readCells(
                  segment,
                  List.of(column),
                  isStatic ? null : "frame",
                  batch -> forEachRow(batch, row -> cells.add(row.apply(column))));
          double peak =
              cells.stream()
                  .skip(before)
                  .mapToDouble(cell -> Math.abs(value(cell, 1)))
                  .filter(Double::isFinite)
                  .max()
                  .orElse(Double.NaN);
          for (String text : List.of("max(abs(\"%s\"[1])) > 0", "max(abs(\"%s\"[1] * 1)) > 0")) {
            var call =
                (Operand.Call) Filter.parse(text.formatted(column)).inputs().iterator().next();
            assertThat(new SegmentAggregate(rows(), call).of(segment) + 0.0)
                .isEqualTo(Double.valueOf(peak));
          }
        }
        check(actual.get(column).get(0), cells.stream().mapToDouble(cell -> value(cell, 0)));
        check(actual.get(column).get(1), cells.stream().mapToDouble(cell -> value(cell, 1)));
      }
    }
  }

  @Test
  void aLargeSelectionIsAnsweredFromSmallSummariesAlone() throws IOException {
    // Every chunk has the same wave, so that errors in its samples would add up if they were
    // biased.
    List<double[]> all = new ArrayList<>();
    List<byte[]> chunks = new ArrayList<>();
    for (int i = 0; i < 900; i++) {
      IntFunction<double[]> cells =
          row -> {
            all.add(
                new double[] {
                  Math.sin(row),
                  1e6 + random.nextGaussian() + all.size() / 1e5,
                  row % 7 == 0 ? 1 : 0
                });
            return all.getLast();
          };
      chunks.add(
          chunk("/a", LongStream.range(i * 1000L, i * 1000L + 1000).toArray(), cells, false));
    }
    SummarizedSegment segment = segment(1000, List.of(chunks));
    var positions = statistics(List.of(segment), List.of("/a:x")).get("/a:x");
    assertThat(
            find(
                new SpanFinder(rows(), Filter.parse("abs(\"/a:x\"[0]) > 1"), "frame", 0),
                segment,
                0))
        .isEmpty();
    assertThat(reads).isZero();
    assertThat(segment.summaries().getFirst().getSerializedSize())
        .isLessThan(all.size() * 3 * 8 / 20);
    IntStream.range(0, 3)
        .forEach(i -> check(positions.get(i), all.stream().mapToDouble(cell -> cell[i])));
  }

  @Test
  void aPositionCountsThroughNestedListsAndIsNotMistakenForAnOuterOne() {
    Field numbers = Fields.list("at", Fields.optional("item", Fields.INT64));
    Field point =
        new Field("item", FieldType.nullable(ArrowType.Struct.INSTANCE), List.of(numbers));
    BatchBuilder empty = new BatchBuilder(new Schema(List.of(Fields.list("points", point))));
    assertThat(Filter.parse("\"points\".at[4] > 0").matches(empty.build()).isEmpty()).isTrue();
    assertThatThrownBy(() -> Filter.parse("\"points\"[1].at > 0").matches(empty.build()))
        .hasMessageContaining("\"points\"[1].at is a list");
  }

  @Test
  void mistakesAreNamed() throws IOException {
    randomSegment(false);
    Map.of(
            "\"/a:y\" > 1",
            "no column '/a:y'",
            "\"/a:x\".speed > 1",
            "no field 'speed'",
            "\"/a:x\"['elbow'] > 1",
            "no series names",
            "\"/a:x\"[0][1] > 1",
            "one position",
            "\"/a:x\"[0] + 'a' > 1",
            "not a number",
            "max(\"/a:x\") > 1",
            "whole segment",
            "\"/a:x\"" + " + 1".repeat(200) + " > 1",
            "at most 100")
        .forEach(
            (text, message) ->
                assertThatThrownBy(() -> new SpanFinder(rows(), Filter.parse(text), "frame", 0))
                    .hasMessageContaining(message));
  }
}
