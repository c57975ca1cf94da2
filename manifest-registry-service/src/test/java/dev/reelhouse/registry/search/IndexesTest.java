package dev.reelhouse.registry.search;

import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_ERROR;
import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE;
import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_SKIP;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.reelhouse.proto.cloud.BTreeIndex;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.cloud.FetchChunkManifestResponse;
import dev.reelhouse.proto.cloud.IndexColumn;
import dev.reelhouse.proto.cloud.IndexConfig;
import dev.reelhouse.proto.common.ComponentDescriptor;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.EntityPath;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.registry.CreateIndexCall;
import dev.reelhouse.proto.registry.DatasetCall;
import dev.reelhouse.proto.registry.IndexCall;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.registry.upkeep.ObjectCollector;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import io.grpc.Status;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.core.simple.JdbcClient;

class IndexesTest {
  private static final IndexColumn COLUMN =
      IndexColumn.newBuilder()
          .setEntityPath(EntityPath.newBuilder().setPath("x"))
          .setComponent(ComponentDescriptor.newBuilder().setComponent("value"))
          .build();

  private final TestRegistry registry = TestRegistry.first();
  private final DatasetHandle dataset = TestRegistry.newDataset();

  @Test
  void indexesChosenSegmentsAndAddsOthersLater() {
    List.of("a", "b", "c", "d").forEach(this::register);

    assertThat(create(IF_DUPLICATE_BEHAVIOR_ERROR, "a")).containsExactly("a");
    assertThat(create(IF_DUPLICATE_BEHAVIOR_ERROR, "b")).containsExactly("a", "b");
    TestRegistry.assertFails(
        Status.Code.ALREADY_EXISTS,
        "/x:value",
        () -> create(IF_DUPLICATE_BEHAVIOR_ERROR, "b", "c"));
    TestRegistry.assertFails(
        Status.Code.NOT_FOUND, "'z'", () -> create(IF_DUPLICATE_BEHAVIOR_SKIP, "z"));
    assertThat(create(IF_DUPLICATE_BEHAVIOR_SKIP, "b", "c")).containsExactly("a", "b", "c");
    assertThat(indexedSegments()).containsExactly("a", "b", "c");
    assertThat(create(IF_DUPLICATE_BEHAVIOR_OVERWRITE)).containsExactly("a", "b", "c", "d");
  }

  @Test
  void leavesOutALayerWhoseFileIsAwayUntilItIsBack() throws IOException {
    register("a");
    Path file = register("b");
    Path away = Files.move(file, file.resolveSibling(file.getFileName() + ".away"));
    create(IF_DUPLICATE_BEHAVIOR_ERROR);

    DatasetCall call = DatasetCall.newBuilder().setEntry(dataset).build();
    assertThat(registry.stub.listIndexes(call).getStatisticsJson(0).toStringUtf8())
        .contains("\"layers_with_problems\":1", file.getFileName().toString());
    assertThat(indexedSegments()).containsExactly("a");

    Files.move(away, file);
    registry
        .bean(Tasks.class)
        .await(registry.bean(IndexTasks.class).optimize(DatasetRef.of(dataset)));
    assertThat(indexedSegments()).containsExactly("a", "b");
    assertThat(registry.stub.listIndexes(call).getStatisticsJson(0).toStringUtf8())
        .contains("\"layers_with_problems\":0");
  }

  @Test
  void anIndexThatIsBuiltInPartsHoldsEveryLayerOnceAndLeavesNoPartBehind() throws IOException {
    Path file = register("away");
    List<String> segments = IntStream.range(0, 3000).mapToObj("s%04d"::formatted).toList();
    DataSource.Builder source =
        TestRegistry.source(TestRecordings.write("r", 1L, 7), "base").toBuilder();
    registry.register(
        dataset,
        IF_DUPLICATE_BEHAVIOR_ERROR,
        segments.stream().map(id -> source.setSegmentId(Protos.segmentId(id)).build()).toList());
    Path away = Files.move(file, file.resolveSibling(file.getFileName() + ".away"));
    Set<Long> unusedBefore = unusedIndexFiles();
    double partsBefore = partsBuilt();

    create(IF_DUPLICATE_BEHAVIOR_ERROR);
    assertThat(indexedSegments()).containsExactlyElementsOf(segments);
    assertThat(
            registry
                .stub
                .listIndexes(DatasetCall.newBuilder().setEntry(dataset).build())
                .getStatisticsJson(0)
                .toStringUtf8())
        .contains("\"layers_with_problems\":1");
    assertThat(unusedIndexFiles()).isSubsetOf(unusedBefore);

    Files.move(away, file);
    Path obstacle = condemnAFileThatCannotBeDeleted();
    try {
      registry
          .bean(Tasks.class)
          .await(registry.bean(IndexTasks.class).rebuild(DatasetRef.of(dataset)));
    } finally {
      Files.delete(obstacle);
      registry.bean(ObjectCollector.class).deleteCondemnedFiles();
    }
    assertThat(indexedSegments()).hasSize(3001).contains("away").doesNotHaveDuplicates();
    await().until(() -> partsBuilt() == partsBefore + 6);
  }

  /** Returns what keeps it from being deleted. */
  private Path condemnAFileThatCannotBeDeleted() throws IOException {
    var root = (Location.File) registry.bean(StorageSettings.class).root();
    Path obstacle = Files.createDirectories(root.path().resolve("indexes/stuck/inside"));
    registry
        .bean(JdbcClient.class)
        .sql("INSERT INTO registry.condemned_objects (path, size) VALUES ('indexes/stuck', 0)")
        .update();
    return obstacle;
  }

  private Set<Long> unusedIndexFiles() {
    String referenced = registry.bean(ObjectCollector.class).isReferenced();
    return registry
        .bean(JdbcClient.class)
        .sql("SELECT id FROM registry.objects o WHERE path LIKE 'indexes/%' AND NOT " + referenced)
        .query(Long.class)
        .set();
  }

  private static double partsBuilt() {
    return Stream.of(TestRegistry.first(), TestRegistry.second())
        .flatMap(each -> each.bean(MeterRegistry.class).getMeters().stream())
        .filter(meter -> IndexParts.KIND.equals(meter.getId().getTag("kind")))
        .mapToDouble(meter -> meter instanceof Timer timer ? timer.count() : 0)
        .sum();
  }

  private Path register(String segment) {
    Path file = TestRecordings.write(segment, 1L, 7);
    registry.register(
        dataset, IF_DUPLICATE_BEHAVIOR_ERROR, List.of(TestRegistry.source(file, "base")));
    return file;
  }

  private List<Object> create(IfDuplicateBehavior onDuplicate, String... segments) {
    var call = CreateIndexCall.newBuilder().setEntry(dataset).setOnDuplicate(onDuplicate);
    Stream.of(segments).map(Protos::segmentId).forEach(call::addPartitionIds);
    IndexConfig.Builder config = call.getConfigBuilder().setColumn(COLUMN);
    config.getPropertiesBuilder().setBtree(BTreeIndex.getDefaultInstance());
    config.getTimeIndexBuilder().getTimelineBuilder().setName("frame");
    return TestRegistry.column(
        List.of(registry.stub.createIndex(call.build()).getData()), HitTable.SEGMENT);
  }

  /** As the other replica sees them. */
  private List<Object> indexedSegments() {
    var call = IndexCall.newBuilder().setEntry(dataset).setColumn(COLUMN).build();
    return TestRegistry.column(
        TestRegistry.parts(
            TestRegistry.second().stub.fetchChunkManifest(call),
            FetchChunkManifestResponse::getData),
        HitTable.SEGMENT);
  }
}
