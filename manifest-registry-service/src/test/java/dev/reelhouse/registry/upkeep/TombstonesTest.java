package dev.reelhouse.registry.upkeep;

import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.DatasetCall;
import dev.reelhouse.proto.registry.ForkCall;
import dev.reelhouse.proto.registry.HistoryServiceGrpc;
import dev.reelhouse.registry.MovedClock;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.UpkeepSettings;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskState;
import dev.reelhouse.testing.TestPostgres;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.springframework.jdbc.core.simple.JdbcClient;

/** Routine rounds, days apart, over deleted datasets. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class TombstonesTest {
  private final MovedClock clock = new MovedClock();
  private final Path storage = TestRegistry.newFolder();
  private final TestRegistry registry =
      new TestRegistry(TestPostgres.create(), storage.toString(), clock);
  private final JdbcClient jdbc = registry.bean(JdbcClient.class);

  @AfterAll
  void stop() {
    registry.close();
  }

  @Test
  void aTombstoneGoesAfterThirtyDaysUnlessAForkDescendsFromIt() {
    DatasetHandle alone = TestRegistry.newDataset();
    DatasetHandle parent = TestRegistry.newDataset();
    register(alone, TestRecordings.write("a", 1L));
    register(parent, TestRecordings.write("a", 1L));
    DatasetHandle fork = fork(parent);
    drop(alone);
    drop(parent);

    roundsAfterDays(29);
    assertThat(List.of(alone, parent)).allMatch(this::hasRow);
    roundsAfterDays(2);
    assertThat(List.of(alone, parent, fork)).filteredOn(this::hasRow).containsExactly(parent, fork);
    drop(fork);
    roundsAfterDays(31);
    assertThat(List.of(parent, fork)).noneMatch(this::hasRow);
  }

  private void roundsAfterDays(int... pauses) {
    for (int days : pauses) {
      clock.advance(Duration.ofDays(days));
      assertThat(
              registry
                  .bean(MaintenanceTask.class)
                  .maintain(null, UpkeepSettings.ROUTINE)
                  .getFailuresList())
          .isEmpty();
    }
  }

  private void register(DatasetHandle dataset, Path file) {
    assertThat(
            registry.register(
                dataset,
                IF_DUPLICATE_BEHAVIOR_OVERWRITE,
                List.of(TestRegistry.source(file, "base"))))
        .map(TaskState::status)
        .containsExactly(Task.Status.SUCCESS);
  }

  private DatasetHandle fork(DatasetHandle source) {
    DatasetHandle fork = TestRegistry.newDataset();
    HistoryServiceGrpc.newBlockingStub(registry.stub.getChannel())
        .fork(
            ForkCall.newBuilder()
                .setDataset(ForkCall.Pair.newBuilder().setSource(source).setTarget(fork))
                .build());
    return fork;
  }

  private void drop(DatasetHandle dataset) {
    registry.stub.dropDataset(DatasetCall.newBuilder().setEntry(dataset).build());
  }

  private boolean hasRow(DatasetHandle dataset) {
    return jdbc.sql("SELECT EXISTS (SELECT FROM registry.datasets WHERE id = ?)")
        .param(Handles.storageId(dataset))
        .query(Boolean.class)
        .single();
  }
}
