package dev.reelhouse.rrd.rows;

import static dev.reelhouse.rrd.rows.RandomSegment.run;
import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.video.VideoCodec;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Video and windows agree with a plain list of packets, however the packets lie in chunks. */
@SuppressWarnings("NullAway")
class VideoRowsTest {
  private static final String FRAME = "frame";
  private static final String SAMPLE = "/cam:" + VideoPackets.SAMPLE;
  private static final String MARKER = "/cam:" + VideoPackets.IS_KEYFRAME;
  private static final long END = Long.MAX_VALUE;

  /** Packets are numbered in the order of their time, and then of their row id. */
  private record Packet(int number, long time, boolean isKey) {}

  @TempDir Path folder;

  private final List<Packet> packets = new ArrayList<>();
  private final List<StoredLayer> layers = new ArrayList<>();
  private Random random;
  private RandomSegment files;
  private ChunkCache cache;
  private boolean isAnnexB;
  private boolean hasMarkers;

  static IntStream seeds() {
    return IntStream.range(0, 25);
  }

  /** A stream with gaps that may start in the middle of a group. Only Annex B needs no markers. */
  private void record(int seed, int packetBytes, boolean isScattered) {
    random = new Random(seed);
    files = new RandomSegment(random, folder);
    cache = new ChunkCache(random.nextInt(100_000));
    isAnnexB = random.nextInt(4) > 0;
    hasMarkers = !isAnnexB || random.nextBoolean();
    int groupSize = 1 + random.nextInt(20);
    long time = random.nextInt(10) - 5L;
    for (int number = 0; number < 80; number++) {
      packets.add(new Packet(number, time, random.nextInt(groupSize) == 0));
      boolean isTie = !hasMarkers && random.nextInt(10) == 0;
      time += isTie ? 0 : 1 + random.nextInt(3);
    }
    List<Packet> order = new ArrayList<>(packets);
    for (int swaps = isScattered ? random.nextInt(10) : 0; swaps > 0; swaps--) {
      Collections.swap(order, random.nextInt(80), random.nextInt(80));
    }
    List<List<byte[]>> chunks = List.of(new ArrayList<>(), new ArrayList<>());
    for (int from = 0, to; from < order.size(); from = to) {
      to = Math.min(order.size(), from + 1 + random.nextInt(seed % 3 == 0 ? 1 : 12));
      List<Packet> rows =
          order.subList(from, to).stream().sorted((a, b) -> a.number - b.number).toList();
      chunks
          .get(from > 0 && isScattered ? random.nextInt(2) : 0)
          .add(
              chunk(
                  VideoPackets.SAMPLE,
                  Fields.optional("item", Fields.BINARY),
                  rows,
                  0,
                  (packet, cell) -> cell.addBytes(bytes(packet, packetBytes))));
    }
    List<Packet> keys = packets.stream().filter(Packet::isKey).toList();
    if (hasMarkers && !keys.isEmpty()) {
      chunks
          .getLast()
          .add(
              chunk(
                  VideoPackets.IS_KEYFRAME,
                  Fields.optional("item", Fields.BOOL),
                  keys,
                  1,
                  (_, cell) -> cell.addBoolean(true)));
    }
    if (random.nextBoolean()) {
      chunks
          .getLast()
          .add(
              chunk(
                  VideoPackets.CODEC,
                  Fields.optional("item", Fields.INT64),
                  packets.subList(0, 1),
                  2,
                  (_, cell) -> cell.addLong(VideoCodec.H264.fourcc())));
    }
    chunks.stream()
        .filter(own -> !own.isEmpty())
        .forEach(own -> layers.add(files.store(own::forEach)));
    layers.replaceAll(layer -> random.nextBoolean() ? layer : withKeyframes(layer));
  }

  private static StoredLayer withKeyframes(StoredLayer layer) {
    KeyframeIndex stored = new KeyframeIndex(KeyframeIndex.build(layer, () -> {}));
    return new StoredLayer(layer.id(), layer.index(), layer.file(), layer.store(), () -> stored);
  }

  private byte[] bytes(Packet packet, int size) {
    byte[] header =
        !isAnnexB
            ? new byte[] {0, 0, 0, 9, 0x41}
            : packet.isKey
                ? new byte[] {0, 0, 0, 1, 0x67, 0, 0, 1, 0x65}
                : new byte[] {0, 0, 1, 0x41};
    byte[] bytes = Arrays.copyOf(header, size);
    bytes[size - 1] = (byte) packet.number;
    return bytes;
  }

  private static byte[] chunk(
      String component,
      Field item,
      List<Packet> rows,
      int idCounter,
      BiConsumer<Packet, ColumnBuilder> cells) {
    List<Field> fields =
        List.of(
            Sorbet.ROW_ID,
            new Timeline(FRAME, Timeline.Kind.SEQUENCE).field(),
            new Descriptor("", component, "").field(component, "/cam", item, List.of()));
    var batch =
        new BatchBuilder(
            new Schema(fields, Map.of(Sorbet.VERSION, "0.1.3", Sorbet.ENTITY_PATH, "/cam")));
    for (Packet packet : rows) {
      batch.column(0).addBytes(new Tuid(1000L + packet.number, idCounter).toBytes());
      batch.column(1).addLong(packet.time);
      cells.accept(packet, batch.column(2).items());
      batch.column(2).endList();
    }
    return Ipc.write(ChunkBatches.withNewId(batch.build()));
  }

  private QueryLimits limits() {
    return random.nextBoolean()
        ? QueryLimits.DEFAULT
        : new QueryLimits(
            1 + random.nextInt(20_000), 1 + random.nextInt(60), 1 + random.nextInt(500));
  }

  private static RowQuery query(long start, long end, boolean fill, SampleWindows windows) {
    return new RowQuery(
        FRAME, new EntityFilter(List.of("/cam")), null, null, start, end, 0, fill, null, windows);
  }

  private List<Map<String, Object>> rows(RowQuery query, long[] values) {
    return run(new Dataframe(files.storedFields(), query, cache, limits()), layers, values);
  }

  private List<Map<String, Object>> cells(
      CellQueries.Kind kind, List<StoredLayer> source, long start, long end, String column) {
    RowQuery query = query(start, end, false, SampleWindows.NONE);
    return run(new CellQueries(kind, files.storedFields(), query, cache, limits()), source, null)
        .stream()
        .filter(row -> row.containsKey(column))
        .toList();
  }

  private static List<Integer> numbers(Object cell) {
    return cell == null
        ? null
        : ((List<?>) cell)
            .stream()
                .map(ByteBuffer.class::cast)
                .map(bytes -> (int) bytes.get(bytes.limit() - 1))
                .toList();
  }

  private Packet latest(long time) {
    return packets.reversed().stream()
        .filter(packet -> packet.time <= time)
        .findFirst()
        .orElse(null);
  }

  private List<Integer> withLeadIn(Packet packet) {
    if (packet == null) {
      return null;
    }
    int key =
        IntStream.rangeClosed(0, packet.number)
            .filter(n -> packets.get(n).isKey)
            .max()
            .orElse(packet.number);
    return IntStream.rangeClosed(key, packet.number).boxed().toList();
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void sampledCellsStartAtTheirKeyframe(int seed) {
    record(seed, 16, true);
    for (int i = 0; i < 8; i++) {
      boolean fill = random.nextBoolean();
      long[] values = random.longs(1 + random.nextInt(40), -8, 180).sorted().distinct().toArray();
      List<Map<String, Object>> rows =
          rows(query(RowQuery.EARLIEST, END, fill, SampleWindows.NONE), values);
      assertThat(rows).hasSize(values.length);
      for (int row = 0; row < values.length; row++) {
        Packet packet = latest(values[row]);
        boolean isExact = packet != null && packet.time == values[row];
        assertThat(numbers(rows.get(row).get(SAMPLE)))
            .isEqualTo(fill || isExact ? withLeadIn(packet) : null);
        assertThat(rows.get(row).containsKey(MARKER))
            .isEqualTo(hasMarkers && isExact && packet.isKey);
      }

      Packet packet = latest(values[0]);
      var latest = CellQueries.Kind.LATEST_AT;
      assertThat(cells(latest, layers, RowQuery.EARLIEST, values[0], SAMPLE))
          .extracting(row -> numbers(row.get(SAMPLE)))
          .isEqualTo(packet == null ? List.of() : List.of(withLeadIn(packet)));
      assertThat(cells(latest, layers, RowQuery.EARLIEST, values[0], MARKER))
          .hasSize(hasMarkers && packet != null && packet.isKey ? 1 : 0);
    }
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void onlyTheFirstCellOfARangeHasALeadIn(int seed) {
    record(seed, 16, true);
    for (int i = 0; i < 6; i++) {
      long start = i == 0 ? RowQuery.EARLIEST : random.nextInt(150);
      long end = i == 0 ? END : start + random.nextInt(60);
      List<List<Integer>> cells = new ArrayList<>();
      List<List<Integer>> aligned = new ArrayList<>();
      for (Packet packet : packets) {
        if (packet.time >= start && packet.time <= end) {
          cells.add(cells.isEmpty() ? withLeadIn(packet) : List.of(packet.number));
          if (latest(packet.time).equals(packet)) {
            aligned.add(aligned.isEmpty() && i > 0 ? withLeadIn(packet) : List.of(packet.number));
          }
        }
      }
      assertThat(cells(CellQueries.Kind.RANGE, layers, start, end, SAMPLE))
          .extracting(row -> numbers(row.get(SAMPLE)))
          .isEqualTo(cells);
      assertThat(rows(query(start, end, false, SampleWindows.NONE), null))
          .extracting(row -> numbers(row.get(SAMPLE)))
          .isEqualTo(aligned);
    }
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void windowsArePaddedAtTheEndsAndHeedTheTolerance(int seed) {
    record(seed, 16, true);
    long first = packets.getFirst().time;
    long last = packets.getLast().time;
    for (int i = 0; i < 6; i++) {
      List<Long> offsets =
          new ArrayList<>(random.longs(1 + random.nextInt(6), -30, 30).boxed().toList());
      offsets.add(i == 0 ? Long.MIN_VALUE / 2 : 0);
      long tolerance = random.nextBoolean() ? SampleWindows.UNLIMITED : random.nextInt(2);
      var windows = new SampleWindows(Map.of(SAMPLE, offsets), 0, Map.of(SAMPLE, tolerance));
      long[] values =
          random.nextBoolean() ? null : random.longs(9, -8, 180).sorted().distinct().toArray();
      List<Map<String, Object>> rows = rows(query(RowQuery.EARLIEST, END, true, windows), values);
      LongStream times =
          values == null
              ? packets.stream().mapToLong(Packet::time).distinct()
              : Arrays.stream(values);
      assertThat(rows).extracting(row -> row.get(FRAME)).isEqualTo(times.boxed().toList());
      for (Map<String, Object> row : rows) {
        List<Boolean> padding = new ArrayList<>();
        List<List<Integer>> slots = new ArrayList<>();
        for (long offset : offsets) {
          long wanted = (Long) row.get(FRAME) + offset;
          long time = Math.clamp(wanted, first, last);
          padding.add(time != wanted);
          slots.add(time - latest(time).time > tolerance ? null : withLeadIn(latest(time)));
        }
        assertThat(row.get(SAMPLE + ":is_pad")).isEqualTo(padding);
        assertThat(
                ((List<?>) row.get(SAMPLE + ":window"))
                    .stream().map(VideoRowsTest::numbers).toList())
            .isEqualTo(slots);
      }
    }
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void gcKeepsWholeGroups(int seed) {
    record(seed, 16, true);
    int cut = random.nextInt(100);
    var collector = new GarbageCollector(List.of(layers).iterator(), 1, RowOrder.ROW_ID);
    List<StoredLayer> kept = new ArrayList<>();
    for (StoredLayer layer : layers) {
      List<byte[]> chunks = new ArrayList<>();
      collector.collect(layer, collector.cutoffBefore(1000L + cut), chunks::add);
      if (!chunks.isEmpty()) {
        kept.add(files.store(chunks::forEach));
      }
    }
    List<Packet> expected =
        packets.subList(withLeadIn(packets.get(Math.min(cut, 79))).getFirst(), 80);
    assertThat(cells(CellQueries.Kind.RANGE, kept, RowQuery.EARLIEST, END, SAMPLE))
        .extracting(row -> numbers(row.get(SAMPLE)))
        .isEqualTo(expected.stream().map(packet -> List.of(packet.number)).toList());
    assertThat(cells(CellQueries.Kind.RANGE, kept, RowQuery.EARLIEST, END, MARKER))
        .hasSize((int) expected.stream().filter(packet -> hasMarkers && packet.isKey).count());
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void optimizeCutsOnlyBeforeKeyframes(int seed) {
    record(seed, 20_000, false);
    StoredLayer merged = files.store(chunks -> ChunkMerger.compact(layers.getFirst(), chunks));
    List<Integer> inFileOrder = new ArrayList<>();
    ChunkBatches.scan(
        merged,
        _ -> true,
        stored -> {
          var cells = stored.chunk().components().values().iterator().next();
          int first = numbers(cells.value(0)).getFirst();
          assertThat(first == 0 || packets.get(first).isKey).isTrue();
          IntStream.range(0, cells.length())
              .forEach(row -> inFileOrder.addAll(numbers(cells.value(row))));
        });
    assertThat(inFileOrder).isEqualTo(IntStream.range(0, 80).boxed().toList());
    assertThat(merged.index().chunkCount()).isLessThanOrEqualTo(7);
  }
}
