package dev.reelhouse.registry.datasets;

import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE;
import static dev.reelhouse.registry.datasets.SnapshotLoader.FEW_LAYERS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.ForkCall;
import dev.reelhouse.proto.registry.HistoryServiceGrpc;
import dev.reelhouse.proto.registry.MaintainCall;
import dev.reelhouse.proto.registry.UpkeepServiceGrpc;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.service.Protos;
import io.micrometer.core.instrument.MeterRegistry;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.core.simple.JdbcClient;

class SnapshotsTest {
  private final TestRegistry writer = TestRegistry.first();
  private final TestRegistry reader = TestRegistry.second();
  private final Snapshots snapshots = reader.bean(Snapshots.class);
  private final DatasetHandle handle = TestRegistry.newDataset();
  private final DatasetRef dataset = DatasetRef.of(handle);

  @Test
  void namedSegmentsOfAColdDatasetAgreeWithTheWholeWhichFollowsThem() {
    register(TestRecordings.write("r", 1L), "base", IntStream.rangeClosed(0, FEW_LAYERS));
    // The only layers with a timeline: one that is replaced, and one in a segment not asked for.
    register(TestRecordings.write("r", 1L, 5), "extra", IntStream.of(7, 9));
    register(TestRecordings.write("r", 2L), "extra", IntStream.of(7));
    List<String> named = List.of("s7", "s8", "s7", "missing", "nul\0");

    SegmentView view = snapshots.view(dataset, 2L, named);

    Snapshot whole = writer.bean(Snapshots.class).at(dataset, 2);
    assertThat(view.segments().keySet()).containsExactly("s7", "s8");
    assertThat(describe(view.segments(named)))
        .hasSize(3)
        .isEqualTo(describe(whole.segments(named)));
    assertThat(view.head()).isEqualTo(whole.head());
    assertThat(view.columns().timelines()).hasSize(1);
    assertThat(view.columns().fields()).isEqualTo(whole.columns().fields());
    await().until(() -> snapshots.view(dataset, null, named) instanceof Snapshot);
  }

  @Test
  void aLayerIsReadOnceThroughCommitsForksAndPackMerges() {
    int layers = FEW_LAYERS + 10;
    register(TestRecordings.write("r", 1L), "base", IntStream.range(0, layers));
    assertThat(layersReadBy16(() -> snapshots.at(dataset, 1))).isEqualTo(layers);

    register(TestRecordings.write("r", 2L), "base", IntStream.of(0));
    assertThat(layersReadBy16(() -> snapshots.current(dataset))).isEqualTo(2);
    assertThat(layersReadBy16(() -> snapshots.at(dataset, 1))).isZero();

    DatasetRef fork = DatasetRef.of(fork());
    assertThat(layersReadBy16(() -> snapshots.current(fork))).isZero();
    assertMatchesTheTables(fork, snapshots.current(fork));

    Snapshot before = snapshots.current(dataset);
    mergePacks();
    assertThat(layersReadBy16(() -> snapshots.current(dataset))).isZero();
    assertThat(snapshots.current(dataset).segment("s0").layers().getFirst().span())
        .isNotEqualTo(before.segment("s0").layers().getFirst().span());
    assertMatchesTheTables(dataset, snapshots.current(dataset));
    assertMatchesTheTables(dataset, snapshots.at(dataset, 1));
    assertMatchesTheTables(fork, snapshots.current(fork));
  }

  @Test
  void everyRevisionMatchesTheTablesWhicheverItWasDerivedFrom() {
    Random random = new Random(7);
    List<Path> files = List.of(TestRecordings.write("r", 1L), TestRecordings.write("r", 2L, 5));
    for (int step = 0; step < 40; step++) {
      int first = random.nextInt(6);
      register(
          files.get(random.nextInt(2)),
          "layer" + random.nextInt(3),
          IntStream.rangeClosed(first, first + random.nextInt(3)));
      if (step % 9 == 8) {
        mergePacks();
      }
      long newest = reader.bean(Heads.class).read(dataset.storageId()).revision();
      assertMatchesTheTables(dataset, snapshots.at(dataset, random.nextLong(newest + 1)));
    }
  }

  private long layersReadBy16(Runnable read) {
    var counter = reader.bean(MeterRegistry.class).counter("reelhouse.snapshot.layers.read");
    double before = counter.count();
    Workers.forEach(Collections.nCopies(16, read), 16, Runnable::run);
    return (long) (counter.count() - before);
  }

  private void assertMatchesTheTables(DatasetRef of, Snapshot snapshot) {
    List<String> stored =
        reader
            .bean(JdbcClient.class)
            .sql(
                """
                SELECT concat_ws(' ', id, pack_id, pack_offset)
                FROM registry.members JOIN registry.layers ON id = layer_id
                WHERE dataset_id = ? AND int8range(added, removed) @> ?::bigint
                ORDER BY segment_id COLLATE "C", registered_at_nanos, name
                """)
            .params(of.storageId(), snapshot.revision())
            .query(String.class)
            .list();
    assertThat(describe(snapshot.segments().values())).isEqualTo(stored);
    assertThat(snapshot.layerCount()).isEqualTo(stored.size());
    assertThat(snapshot.columns().fields())
        .isEqualTo(
            reader
                .bean(SchemaRows.class)
                .summary(of.storageId(), snapshot.revision())
                .columns()
                .fields());
  }

  private DatasetHandle fork() {
    DatasetHandle target = TestRegistry.newDataset();
    ForkCall.Builder call = ForkCall.newBuilder();
    call.getDatasetBuilder().setSource(handle).setTarget(target);
    HistoryServiceGrpc.newBlockingStub(writer.stub.getChannel()).fork(call.build());
    return target;
  }

  private void mergePacks() {
    MaintainCall.Builder call = MaintainCall.newBuilder().setEntry(handle);
    call.getRequestBuilder().setCompact(true);
    UpkeepServiceGrpc.newBlockingStub(writer.stub.getChannel()).maintain(call.build());
  }

  private void register(Path file, String layer, IntStream segments) {
    var source = TestRegistry.source(file, layer).toBuilder();
    writer.register(
        handle,
        IF_DUPLICATE_BEHAVIOR_OVERWRITE,
        segments.mapToObj(i -> source.setSegmentId(Protos.segmentId("s" + i)).build()).toList());
  }

  private static List<String> describe(Collection<Segment> segments) {
    return Snapshot.layersOf(segments).stream()
        .map(layer -> layer.id() + " " + layer.span().packId() + " " + layer.span().offset())
        .toList();
  }
}
