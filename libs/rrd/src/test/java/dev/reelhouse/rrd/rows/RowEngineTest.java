package dev.reelhouse.rrd.rows;

import static dev.reelhouse.rrd.rows.RandomSegment.CLEAR;
import static dev.reelhouse.rrd.rows.RandomSegment.ENTITIES;
import static dev.reelhouse.rrd.rows.RandomSegment.run;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.rows.RandomSegment.Logged;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.rrd.schema.Sorbet;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Every query agrees with a search through all the cells, whatever the windows and the cache. */
class RowEngineTest {
  private static final String FRAME = "frame";

  @TempDir Path folder;

  static IntStream seeds() {
    return IntStream.range(0, 40);
  }

  private static QueryLimits limits(Random random) {
    return random.nextInt(3) == 0
        ? QueryLimits.DEFAULT
        : new QueryLimits(
            1 + random.nextInt(20_000), 1 + random.nextInt(60), 1 + random.nextInt(500));
  }

  private static RowQuery query(String entities, long start, long end) {
    var filter = new EntityFilter(List.of(entities));
    return new RowQuery(FRAME, filter, null, null, start, end, 0, false, null);
  }

  private static List<ComponentColumn> shown(RandomSegment segment, Predicate<String> entities) {
    return segment.fields.stream()
        .filter(field -> ViewColumns.isComponent(field) && !Sorbet.flag(field, Sorbet.IS_EMPTY))
        .map(ComponentColumn::of)
        .filter(column -> !column.isClear() && entities.test(column.entityPath()))
        .toList();
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void dataframesEqualTheModel(int seed) {
    Random random = new Random(seed);
    RandomSegment segment = new RandomSegment(random, folder);
    ChunkCache cache = new ChunkCache(random.nextInt(100_000));
    for (int i = 0; i < 12; i++) {
      var entities =
          new EntityFilter(List.of(List.of("/**", "/a/b/**", "/a").get(random.nextInt(3))));
      List<ComponentColumn> columns = shown(segment, entities);
      ComponentColumn primary =
          random.nextInt(4) > 0 || columns.isEmpty()
              ? null
              : columns.get(random.nextInt(columns.size()));
      long start = random.nextBoolean() ? RowQuery.EARLIEST : random.nextInt(20);
      long end = random.nextBoolean() ? Long.MAX_VALUE : random.nextInt(40);
      long[] values =
          random.nextBoolean() ? null : random.longs(9, -8, 50).sorted().distinct().toArray();
      String notNull = primary == null ? null : primary.field().getName();
      var query =
          new RowQuery(FRAME, entities, null, null, start, end, 0, random.nextBoolean(), notNull);

      List<Map<String, Object>> expected = new ArrayList<>();
      for (long time : values == null ? LongStream.range(-8, 50).toArray() : values) {
        Map<String, Object> row = new HashMap<>(Map.of("rerun_segment_id", "s", FRAME, time));
        boolean exists = values != null;
        for (ComponentColumn column : columns) {
          boolean hit = addCell(segment, query, column, time, row);
          exists |= hit && (primary == null || primary.equals(column));
        }
        if (exists
            && time >= start
            && time <= end
            && (notNull == null || row.containsKey(notNull))) {
          expected.add(row);
        }
      }
      PreparedQuery rows = new Dataframe(segment.fields, query, cache, limits(random));
      assertThat(run(rows, segment.layers, values)).as("query %d", i).isEqualTo(expected);
    }
  }

  /** Returns whether the column brings a row at this time. */
  private static boolean addCell(
      RandomSegment segment,
      RowQuery query,
      ComponentColumn column,
      long time,
      Map<String, Object> row) {
    String entity = column.entityPath();
    if (!segment.has(entity, column.component())) {
      return false;
    }
    List<Logged> clears = segment.cells(entity, CLEAR, FRAME);
    boolean erased = clears.stream().anyMatch(clear -> clear.times().isEmpty());
    List<Logged> rivals = new ArrayList<>(clears);
    rivals.addAll(segment.cells(entity, column.component(), FRAME));
    rivals.removeIf(cell -> !cell.times().isEmpty() && (erased || cell.rank(FRAME) > time));
    rivals.removeIf(cell -> !query.fillLatestAt() && cell.rank(FRAME) < time);
    ENTITIES.stream()
        .filter(up -> !up.equals(entity) && EntityPaths.isWithin(entity, up))
        .filter(query.entities())
        .filter(up -> query.fillLatestAt() || !shown(segment, up::equals).isEmpty())
        .flatMap(up -> segment.cells(up, CLEAR, FRAME).stream())
        .filter(clear -> clear.isRecursive() && clear.rank(FRAME) == time)
        .forEach(rivals::add);
    boolean hit = rivals.stream().anyMatch(cell -> cell.rank(FRAME) == time);
    Logged winner = rivals.stream().max(RandomSegment.order(FRAME)).orElse(null);
    if (winner != null && winner.component().equals(CLEAR)) {
      rivals.removeIf(cell -> cell.rank(FRAME) != time);
      winner = rivals.stream().max(RandomSegment.order(FRAME)).orElse(null);
    } else if (winner != null) {
      row.put(column.field().getName(), winner.value());
    }
    if (winner != null && winner.times().containsKey("tick")) {
      row.merge("tick", winner.rank("tick"), (a, b) -> Math.max((long) a, (long) b));
    }
    return hit;
  }

  private static Map<String, Object> answer(Logged cell) {
    Map<String, Object> row = new HashMap<>();
    row.put("rerun_segment_id", "s");
    row.put("rerun_entity_path", cell.entity());
    row.put("rerun_component", cell.component());
    row.put("rerun_row_id", new Tuid(cell.id(), 0).toString());
    row.put(cell.entity() + ":" + cell.component(), cell.value());
    if (!cell.times().isEmpty()) {
      row.put(FRAME, cell.rank(FRAME));
    }
    return row;
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void latestAtAndRangeEqualTheModel(int seed) {
    Random random = new Random(seed);
    RandomSegment segment = new RandomSegment(random, folder);
    long start = random.nextInt(25) - 8L;
    long end = start + random.nextInt(25);
    BiFunction<CellQueries.Kind, String, List<Map<String, Object>>> ask =
        (kind, entities) -> {
          RowQuery query = query(entities, start, end);
          PreparedQuery rows =
              new CellQueries(kind, segment.fields, query, new ChunkCache(0), limits(random));
          return run(rows, segment.layers, null);
        };
    List<ComponentColumn> columns = shown(segment, _ -> true);
    List<Logged> latest =
        columns.stream()
            .flatMap(c -> segment.latestAt(c.entityPath(), c.component(), FRAME, end).stream())
            .toList();
    assertThat(ask.apply(CellQueries.Kind.LATEST_AT, "/**"))
        .isEqualTo(latest.stream().map(RowEngineTest::answer).toList());

    Map<String, Logged> closest = new HashMap<>();
    latest.stream()
        .filter(cell -> EntityPaths.isWithin("/a/b/c", cell.entity()))
        .sorted(Comparator.comparing(Logged::entity))
        .forEach(cell -> closest.put(cell.component(), cell));
    assertThat(ask.apply(CellQueries.Kind.LATEST_AT_ANCESTOR, "/a/b/c"))
        .containsExactlyInAnyOrderElementsOf(
            closest.values().stream().map(RowEngineTest::answer).toList());

    assertThat(ask.apply(CellQueries.Kind.RANGE, "/**"))
        .isEqualTo(
            columns.stream()
                .flatMap(c -> segment.cells(c.entityPath(), c.component(), FRAME).stream())
                .filter(
                    c -> c.times().isEmpty() || (c.rank(FRAME) >= start && c.rank(FRAME) <= end))
                .map(RowEngineTest::answer)
                .toList());
  }

  private static List<Map<String, Object>> ask(
      CellQueries.Kind kind, RandomSegment segment, String timeline, List<StoredLayer> layers) {
    Set<String> all = Set.of("x", "y", CLEAR);
    var query =
        new RowQuery(
            timeline,
            EntityFilter.ALL,
            all,
            null,
            RowQuery.EARLIEST,
            Long.MAX_VALUE,
            0,
            false,
            null);
    return run(
        new CellQueries(kind, segment.fields, query, new ChunkCache(0), QueryLimits.DEFAULT),
        layers,
        null);
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void mergingKeepsEveryRow(int seed) {
    RandomSegment segment = new RandomSegment(new Random(seed), folder);
    List<StoredLayer> merged =
        segment.layers.stream()
            .map(l -> segment.store(out -> ChunkMerger.compact(l, out)))
            .toList();
    assertThat(merged.getFirst().index().chunkCount()).isEqualTo(segment.shapes.getFirst().size());
    for (String timeline : RandomSegment.TIMELINES) {
      assertThat(ask(CellQueries.Kind.RANGE, segment, timeline, merged))
          .isEqualTo(ask(CellQueries.Kind.RANGE, segment, timeline, segment.layers));
    }
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void collectingDropsTheOldestRowsAndKeepsTheLatest(int seed) {
    Random random = new Random(seed);
    RandomSegment segment = new RandomSegment(random, folder);
    int protect = 1 + random.nextInt(3);
    var collector =
        new GarbageCollector(List.of(segment.layers).iterator(), protect, RowOrder.RECORDING_TIME);
    RowAge cutoff =
        requireNonNull(collector.cutoffToFree(1 + random.nextLong(collector.bytes() / 8)));
    List<StoredLayer> rest =
        segment.layers.stream()
            .map(l -> segment.store(out -> collector.collect(l, cutoff, out)))
            .toList();

    Set<Long> safe = new HashSet<>();
    for (Logged cell : segment.logged) {
      for (String timeline : RandomSegment.TIMELINES) {
        segment.cells(cell.entity(), cell.component(), timeline).reversed().stream()
            .limit(protect)
            .forEach(latest -> safe.add(latest.id()));
      }
    }
    for (String timeline : RandomSegment.TIMELINES) {
      assertThat(ask(CellQueries.Kind.LATEST_AT, segment, timeline, rest))
          .isEqualTo(ask(CellQueries.Kind.LATEST_AT, segment, timeline, segment.layers));
      var expected = ask(CellQueries.Kind.RANGE, segment, timeline, segment.layers);
      expected.removeIf(
          row -> {
            Tuid id = Tuid.parse(String.valueOf(row.get("rerun_row_id")));
            return id.compareTo(cutoff.rowId()) <= 0 && !safe.contains(id.timeNanos());
          });
      assertThat(ask(CellQueries.Kind.RANGE, segment, timeline, rest)).isEqualTo(expected);
    }
  }

  @Test
  void aCutoffFreesWhatWasAskedAndLittleMore() {
    BytesByAge ages = new BytesByAge(2000);
    List<Long> ids = LongStream.rangeClosed(1, 20_000).boxed().collect(Collectors.toList());
    Collections.shuffle(ids, new Random(1));
    ids.forEach(id -> ages.add(new RowAge(id, new Tuid(0, 0)), 10));
    assertThat(requireNonNull(ages.cutoff(70_000)).nanos()).isBetween(7000L, 7200L);
    assertThat(ages.cutoff(0)).isNull();
  }

  @Test
  void stepsCountFromTheStartOfTheRangeAndStayWithinTheData() {
    RandomSegment segment = new RandomSegment(new Random(3), folder);
    long[] times =
        segment.logged.stream()
            .filter(cell -> !cell.component().equals(CLEAR) && cell.times().containsKey(FRAME))
            .mapToLong(cell -> cell.rank(FRAME))
            .sorted()
            .toArray();
    var query =
        new RowQuery(FRAME, EntityFilter.ALL, null, null, -1001, Long.MAX_VALUE, 7, true, null);
    PreparedQuery rows =
        new Dataframe(segment.fields, query, new ChunkCache(0), QueryLimits.DEFAULT);
    assertThat(run(rows, segment.layers, null).stream().map(row -> row.get(FRAME)).toList())
        .isEqualTo(
            LongStream.rangeClosed(times[0], times[times.length - 1])
                .filter(t -> t % 7 == 0)
                .boxed()
                .toList());
  }

  @Test
  void theMostSpecificEntityRuleDecides() {
    var filter = new EntityFilter(List.of("a/b/c", "/**", "- /a/b/**", "-/x"));
    assertThat(
            Stream.of(
                    "/",
                    "/a",
                    "/a/b",
                    "/a/b/c",
                    "/a/b/c/d",
                    "/a/b\\/c",
                    "/x",
                    "/x/y",
                    "/__properties/p")
                .filter(filter))
        .containsExactly("/", "/a", "/a/b/c", "/a/b\\/c", "/x/y");
  }
}
