package dev.reelhouse.registry.registration;

import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.proto.cloud.UnregisterFromDatasetRequest;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.HistoryServiceGrpc;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.proto.registry.RestoreCall;
import dev.reelhouse.proto.registry.UnregisterCall;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.tasks.PendingUnregistrations;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Protos;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskRunner;
import dev.reelhouse.tasks.TaskState;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.support.TransactionTemplate;

/** What is done to a dataset while a scan is pending counts as done after its registration. */
class PendingScanTest {
  private static final String NOISE = noise();

  private final TestRegistry registry = TestRegistry.first();
  private final JdbcClient jdbc = registry.bean(JdbcClient.class);
  private final DatasetHandle dataset = TestRegistry.newDataset();

  @Test
  void anUnregisterUndoesOnlyTheScansThatItNamesAndThatCameBeforeIt() {
    List<String> tasks =
        new ArrayList<>(
            List.of(
                hold("a", "base"),
                hold("a", "extra"),
                hold("b", "base"),
                hold("b", "labels"),
                hold("c", "base")));
    unregister(UnregisterFromDatasetRequest.newBuilder().addSegmentsToDrop(Protos.segmentId("a")));
    unregister(UnregisterFromDatasetRequest.newBuilder().addLayersToDrop("labels"));
    unregister(
        UnregisterFromDatasetRequest.newBuilder()
            .addSegmentsToDrop(Protos.segmentId("c"))
            .addLayersToDrop("extra"));
    tasks.add(hold("a", "extra"));
    registry.bean(PendingUnregistrations.class).purge();

    finish(tasks);

    assertThat(places()).containsExactlyInAnyOrder("a/extra", "b/base", "c/base");
    registry.bean(PendingUnregistrations.class).purge();
    assertThat(
            jdbc.sql("SELECT last_task FROM registry.withdrawals WHERE dataset_id = ?")
                .param(Handles.storageId(dataset))
                .query()
                .listOfRows())
        .isEmpty();
  }

  @Test
  void aRestoreUndoesAScan() {
    String task = hold("a", "base");
    HistoryServiceGrpc.newBlockingStub(registry.stub.getChannel())
        .restore(RestoreCall.newBuilder().setEntry(dataset).setRevision(0).build());

    finish(List.of(task));

    assertThat(places()).isEmpty();
  }

  @Test
  void anOverwriteWithUnchangedContentStillWinsOverAScan() {
    var same = List.of(TestRegistry.source(TestRecordings.write("a", "small"), "base"));
    registry.register(dataset, IF_DUPLICATE_BEHAVIOR_OVERWRITE, same);
    String task = hold("a", "base");
    registry.register(dataset, IF_DUPLICATE_BEHAVIOR_OVERWRITE, same);

    finish(List.of(task));

    Snapshot now = registry.bean(Snapshots.class).current(DatasetRef.of(dataset));
    assertThat(now.layer("a", "base").file().url()).isEqualTo(same.getFirst().getStorageUrl());
  }

  /** A watch prunes in this way: it takes a layer away, and says nothing of its place. */
  @Test
  void aScanStaysOverwrittenWhenTheLaterLayerGoesButOutlivesAnEarlierOne() {
    overwrite("earlier");
    List<String> tasks = List.of(hold("earlier", "base"), hold("later", "base"));
    overwrite("later");
    registry
        .bean(Commits.class)
        .commit(
            DatasetRef.of(dataset),
            "unregister",
            draft ->
                Snapshot.layersOf(draft.snapshot().segments().values()).forEach(draft::remove));

    finish(tasks);

    assertThat(places()).containsExactly("earlier/base");
  }

  /**
   * Registers a large file without a footer. No runner may take its task before {@link #finish}.
   */
  private String hold(String segmentId, String layer) {
    Path file = TestRecordings.write(segmentId, NOISE, 1);
    try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE)) {
      channel.truncate(channel.size() - 100);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    RegisterCall call =
        RegisterCall.newBuilder()
            .setEntry(dataset)
            .setOnDuplicate(IF_DUPLICATE_BEHAVIOR_OVERWRITE)
            .addDataSources(TestRegistry.source(file, layer))
            .build();
    return registry
        .bean(TransactionTemplate.class)
        .execute(
            _ -> {
              Task task = registry.bean(Registrar.class).register(call).getFirst().task();
              assertThat(task.status()).isEqualTo(Task.Status.PENDING);
              jdbc.sql("UPDATE registry.tasks SET lease_until = now() + '1 day' WHERE id = ?")
                  .param(task.id())
                  .update();
              return task.id();
            });
  }

  private void finish(List<String> tasks) {
    jdbc.sql("UPDATE registry.tasks SET lease_until = NULL WHERE dataset_id = ?")
        .param(Handles.storageId(dataset))
        .update();
    registry.bean(TaskRunner.class).wake();
    registry
        .bean(Tasks.class)
        .awaitAll(
            tasks,
            Duration.ofMinutes(2),
            ended -> assertThat(ended).map(TaskState::status).containsOnly(Task.Status.SUCCESS));
  }

  private void overwrite(String segmentId) {
    registry.register(
        dataset,
        IF_DUPLICATE_BEHAVIOR_OVERWRITE,
        List.of(TestRegistry.source(TestRecordings.write(segmentId, "small"), "base")));
  }

  private void unregister(UnregisterFromDatasetRequest.Builder request) {
    registry.stub.unregister(
        UnregisterCall.newBuilder().setEntry(dataset).setRequest(request).build());
  }

  private List<String> places() {
    Snapshot now = registry.bean(Snapshots.class).current(DatasetRef.of(dataset));
    return Snapshot.layersOf(now.segments().values()).stream()
        .map(layer -> layer.segmentId() + "/" + layer.name())
        .toList();
  }

  private static String noise() {
    byte[] bytes = new byte[2 << 20];
    new Random(1).nextBytes(bytes);
    return Base64.getEncoder().encodeToString(bytes);
  }
}
