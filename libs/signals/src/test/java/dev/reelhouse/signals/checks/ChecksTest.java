package dev.reelhouse.signals.checks;

import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.proto.checks.LayerProfile;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.common.StoreKind;
import dev.reelhouse.rrd.IndexedFile;
import dev.reelhouse.rrd.IndexedStore;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.RrdFile;
import dev.reelhouse.rrd.RrdWriter;
import dev.reelhouse.rrd.rows.ChunkEncoder;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Counts misses and false alarms in simulated fleets with planted faults. */
class ChecksTest {
  private static final long PERIOD = 20_000_000;
  private static final long EPOCH = 1_790_000_000_000_000_000L;
  private static final String JOINTS = "/joints:x";

  private record Sample(long time, double[] values) {}

  @TempDir Path folder;
  private int files;

  /**
   * A noisy arm, its smooth commands, a gripper that rests, a coarse encoder, a heading that wraps,
   * an unused effort, and events. Times jitter by a tenth of a period, and some cells come late.
   */
  private static Map<String, List<Sample>> episode(Random random, Check fault) {
    int size = fault == Check.LENGTH ? 60 : 400 + random.nextInt(200);
    int idle = fault == Check.IDLE ? size * 2 / 5 : random.nextInt(size / 30);
    double phase = random.nextDouble(Math.TAU);
    double speed = random.nextDouble(0.03, 0.05);
    int closes = size / 2 + random.nextInt(size / 4);
    Map<String, List<Sample>> topics = new TreeMap<>();
    for (int i = 0; i < size; i++) {
      double angle = phase + speed * Math.max(0, i - idle);
      double late = random.nextInt(100) == 0 ? 0.6 : random.nextGaussian(0, 0.1);
      long time = EPOCH + i * PERIOD + (long) (Math.clamp(late, -0.3, 0.6) * PERIOD);
      double noise = random.nextGaussian(0, 0.003);
      add(topics, JOINTS, time, Math.sin(angle) + noise, Math.cos(angle) - noise, Double.NaN);
      add(topics, "/action:x", time, (float) Math.sin(angle), 0);
      add(topics, "/gripper:x", time, 0.08 - 0.06 * Math.clamp((i - closes) / 12.0, 0, 1));
      add(topics, "/encoder:x", time, Math.rint(20 * Math.sin(angle)));
      add(topics, "/heading:x", time, Math.IEEEremainder(angle + noise, Math.TAU));
      if (fault != Check.MISSING && i % (fault == Check.RATE ? 4 : 2) == 0) {
        add(topics, "/force:x", time, random.nextGaussian());
      }
      if (random.nextInt(15) == 0) {
        add(topics, "/events:x", time, random.nextInt(3));
      }
    }
    if (random.nextInt(10) > 0) {
      add(topics, "/warnings:x", EPOCH + 5 * PERIOD, 1);
    }
    if (fault != null) {
      plant(fault, topics.get(JOINTS), random);
    }
    return topics;
  }

  private static void add(Map<String, List<Sample>> topics, String name, long at, double... cell) {
    topics.computeIfAbsent(name, _ -> new ArrayList<>()).add(new Sample(at, cell));
  }

  private static void plant(Check fault, List<Sample> rows, Random random) {
    int at = 20 + random.nextInt(Math.max(1, rows.size() - 100));
    double held = rows.get(at).values[0];
    switch (fault) {
      case GAP -> rows.subList(at, at + 1 + random.nextInt(4)).clear();
      case REPEAT -> rows.add(at, rows.get(at));
      case BACKWARDS -> Collections.swap(rows, at, at + 1 + random.nextInt(5));
      case NAN -> rows.get(at).values[0] = Double.NaN;
      case FROZEN ->
          rows.subList(at, at + 15 + random.nextInt(40)).forEach(r -> r.values[0] = held);
      case CLIPPED -> rows.forEach(row -> row.values[1] = Math.min(row.values[1], 0.8));
      case JUMP -> rows.get(at).values[1] += random.nextDouble(0.7, 2);
      default -> {}
    }
  }

  private LayerProfile profile(Map<String, List<Sample>> topics) throws IOException {
    List<byte[]> chunks = new ArrayList<>();
    var number = new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
    topics.forEach(
        (name, rows) -> {
          Schema schema =
              new Schema(
                  List.of(
                      Fields.optional("time", Fields.TIMESTAMP),
                      Fields.list(name, Fields.optional("item", number))));
          BatchBuilder batch = new BatchBuilder(schema);
          for (Sample row : rows) {
            batch.column(0).addLong(row.time);
            Arrays.stream(row.values).forEach(batch.column(1).items()::addDouble);
            batch.column(1).endList();
          }
          new ChunkEncoder(schema, Set.of("time"), List.of())
              .encode(batch.build(), "", chunks::add);
        });
    Path file = folder.resolve(++files + ".rrd");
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
    return Profiler.profile(
        new StoredLayer(files, only.index(), new LayerFile(indexed.locate(only)), storage),
        only.schema().fields());
  }

  private static List<List<Finding>> judge(
      List<List<LayerProfile>> segments, Map<Check, Double> thresholds) {
    List<SegmentProfile> profiles = new ArrayList<>();
    segments.forEach(
        layers -> profiles.add(new SegmentProfile("s" + profiles.size(), layers, "time")));
    DatasetNorms norms = new DatasetNorms(thresholds);
    profiles.forEach(norms::add);
    return profiles.stream().map(profile -> SegmentJudge.judge(profile, norms)).toList();
  }

  @Test
  void plantedFaultsAreFoundAndHealthyEpisodesAreNot() throws IOException {
    Random random = new Random(16);
    List<Check> faults = new ArrayList<>(Collections.nCopies(240, null));
    for (Check check : Check.values()) {
      faults.addAll(Collections.nCopies(check == Check.KEYFRAME ? 0 : 20, check));
    }
    List<List<LayerProfile>> segments = new ArrayList<>();
    for (Check fault : faults) {
      segments.add(
          fault == Check.DUPLICATE
              ? segments.get(random.nextInt(240))
              : List.of(profile(episode(random, fault))));
    }
    List<List<Finding>> findings = judge(segments, Map.of());
    Map<Check, Integer> misses = new EnumMap<>(Check.class);
    List<String> falseAlarms = new ArrayList<>();
    for (int i = 0; i < faults.size(); i++) {
      Check fault = faults.get(i);
      if (fault != null && findings.get(i).stream().noneMatch(f -> f.check() == fault)) {
        misses.merge(fault, 1, Integer::sum);
      }
      findings.get(i).stream()
          .filter(finding -> finding.check() != fault)
          .forEach(finding -> falseAlarms.add(fault + ": " + finding));
    }
    assertThat(Map.of("misses", misses, "false alarms", falseAlarms))
        .isEqualTo(Map.of("misses", Map.of(), "false alarms", List.of()));
  }

  @Test
  void aHealthyEpisodeNeedsNoOthersToPass() throws IOException {
    Random random = new Random(17);
    List<Finding> findings = new ArrayList<>();
    for (int i = 0; i < 60; i++) {
      findings.addAll(judge(List.of(List.of(profile(episode(random, null)))), Map.of()).getFirst());
    }
    assertThat(findings).isEmpty();
  }

  @Test
  void aGapHasItsEndsAndAThresholdAndAnotherLayerFillsIt() throws IOException {
    List<Sample> rows = episode(new Random(18), null).get(JOINTS);
    List<Sample> lost = List.copyOf(rows.subList(100, 105));
    rows.removeAll(lost);
    LayerProfile base = profile(Map.of(JOINTS, rows));
    assertThat(judge(List.of(List.of(base)), Map.of()).getFirst())
        .map(finding -> List.of(finding.check(), finding.column(), finding.start(), finding.end()))
        .containsExactly(List.of(Check.GAP, JOINTS, rows.get(99).time, rows.get(100).time));
    assertThat(judge(List.of(List.of(base)), Map.of(Check.GAP, 8.0)).getFirst()).isEmpty();
    LayerProfile patch = profile(Map.of(JOINTS, lost));
    assertThat(judge(List.of(List.of(base, patch)), Map.of()).getFirst()).isEmpty();
  }

  @Test
  void aStreamTooBrokenToHaveARateIsJudgedByTheOthers() throws IOException {
    Random random = new Random(20);
    List<Map.Entry<Check, Consumer<List<Sample>>>> faults =
        List.of(
            Map.entry(Check.GAP, rows -> rows.removeIf(_ -> random.nextInt(100) < 35)),
            Map.entry(Check.GAP, rows -> rows.removeIf(_ -> random.nextInt(100) < 80)),
            Map.entry(Check.GAP, rows -> rows.removeIf(row -> row.time / PERIOD % 100 > 30)),
            Map.entry(Check.GAP, rows -> rows.subList(10, rows.size()).clear()),
            Map.entry(Check.GAP, rows -> rows.subList(0, rows.size() - 1).clear()),
            Map.entry(
                Check.REPEAT,
                rows -> {
                  rows.addAll(List.copyOf(rows));
                  rows.sort(Comparator.comparingLong(Sample::time));
                }));
    List<List<LayerProfile>> segments = new ArrayList<>();
    for (int i = 0; i < 20; i++) {
      Map<String, List<Sample>> topics = episode(random, null);
      if (i < faults.size()) {
        faults.get(i).getValue().accept(topics.get("/encoder:x"));
      }
      segments.add(List.of(profile(topics)));
    }
    List<List<Finding>> findings = judge(segments, Map.of());
    for (int i = 0; i < findings.size(); i++) {
      assertThat(findings.get(i).stream().map(f -> List.of(f.check(), f.column())).distinct())
          .as("segment %d", i)
          .isEqualTo(
              i < faults.size()
                  ? List.of(List.of(faults.get(i).getKey(), "/encoder:x"))
                  : List.of());
    }
  }

  private List<Finding> alone(String column, IntFunction<double[]> cells) throws IOException {
    return judge(List.of(List.of(profile(stream(column, cells)))), Map.of()).getFirst();
  }

  /** Leaves out the cells that are null. */
  private static Map<String, List<Sample>> stream(String column, IntFunction<double[]> cells) {
    Map<String, List<Sample>> topics = new TreeMap<>();
    for (int i = 0; i < 400; i++) {
      if (cells.apply(i) instanceof double[] cell) {
        add(topics, column, EPOCH + i * PERIOD, cell);
      }
    }
    return topics;
  }

  @Test
  void messagesThatPauseOftenAreEventsUnlessTheyAreSteadyElsewhere() throws IOException {
    String mouse = "/mouse:message";
    IntFunction<double[]> pausing = i -> i % 30 > 27 ? null : new double[0];
    assertThat(alone(mouse, pausing)).isEmpty();
    assertThat(alone(JOINTS, pausing)).hasSize(13);
    assertThat(alone(mouse, i -> i == 50 ? null : new double[0])).hasSize(1);
    List<LayerProfile> lossy = List.of(profile(stream(mouse, pausing)));
    List<LayerProfile> steady = List.of(profile(stream(mouse, _ -> new double[0])));
    assertThat(judge(List.of(lossy, steady, steady), Map.of()).getFirst()).hasSize(13);
    assertThat(judge(List.of(lossy, lossy, lossy, steady, steady), Map.of()))
        .allMatch(List::isEmpty);
  }

  @Test
  void whatRealArmsAndHandsDoIsHealthy() throws IOException {
    Random random = new Random(21);
    IntFunction<Double> wave = i -> Math.sin(i / 25.0) + random.nextGaussian(0, 0.003);
    Map<String, IntFunction<double[]>> healthy =
        Map.of(
            "a fine encoder rests",
            i -> {
              double angle = i >= 150 && i < 190 ? Math.sin(6) : wave.apply(i < 150 ? i : i - 40);
              double flicker = i > 164 && i < 190 ? i / 2 % 2 : 0;
              return new double[] {(Math.rint(angle * 1e4) + flicker) / 1e4};
            },
            "a hand eases open",
            i -> {
              double left = Math.max(0, Math.abs(i - 200) / 180.0 - 0.1);
              return new double[] {1 - left * left * (1 + random.nextGaussian(0, 0.01))};
            },
            "an arm waits at the end of its range",
            i ->
                new double[] {i < 40 ? 1 : 1.01 + (i - 40) / 400.0 + random.nextGaussian(0, 0.003)},
            "a finger starts quickly",
            i -> new double[] {wave.apply(i) + 1.5 * (1 - Math.pow(0.6, Math.max(0, i - 200)))},
            "a quaternion flickers",
            i -> {
              double half = 1 + wave.apply(i) / 4;
              double sign = i == 100 || i > 300 ? -1 : 1;
              double axis = sign * Math.sin(half);
              return new double[] {0.6 * axis, 0.8 * axis, 0, sign * Math.cos(half)};
            });
    for (var each : new TreeMap<>(healthy).entrySet()) {
      assertThat(alone(JOINTS, each.getValue())).as(each.getKey()).isEmpty();
    }
    IntFunction<double[]> mirrored = i -> new double[] {(i == 120 ? -1 : 1) * wave.apply(i), 5, 5};
    assertThat(alone(JOINTS, mirrored)).map(Finding::check).containsExactly(Check.JUMP);
  }

  @Test
  void batchesThatWereWrittenOutOfTurnAreHealthy() throws IOException {
    List<Sample> rows = episode(new Random(19), null).get(JOINTS);
    rows.sort(Comparator.comparingLong(Sample::time));
    Collections.rotate(rows.subList(100, 300), 100);
    assertThat(judge(List.of(List.of(profile(Map.of(JOINTS, rows)))), Map.of()).getFirst())
        .isEmpty();
  }
}
