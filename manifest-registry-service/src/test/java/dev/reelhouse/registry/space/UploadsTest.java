package dev.reelhouse.registry.space;

import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.space.UploadSelection;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.support.TransactionTemplate;

/** Removals of uploads beside registrations, under a root whose URL needs escapes. */
class UploadsTest {
  private final TestRegistry registry = TestRegistry.first();
  private final JdbcClient jdbc = registry.bean(JdbcClient.class);
  private final DatasetHandle dataset = TestRegistry.newDataset();
  private final String prefix = UUID.randomUUID() + "/";

  @Test
  void aRegistrationFailsIfItsUploadIsRemovedBeforeItCommits() {
    Path kept = upload("kept");
    register(kept);
    Path late = upload("late");

    CompletableFuture<Void> registration =
        registry
            .bean(TransactionTemplate.class)
            .execute(
                _ -> {
                  jdbc.sql("SELECT FROM registry.datasets WHERE id = ? FOR NO KEY UPDATE")
                      .param(Handles.storageId(dataset))
                      .query()
                      .listOfRows();
                  var waiting =
                      CompletableFuture.runAsync(() -> register(late), Thread::startVirtualThread);
                  while (!waiting.isDone() && !blocksAnotherSession()) {
                    Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(10));
                  }
                  assertThat(
                          CompletableFuture.supplyAsync(this::remove, Thread::startVirtualThread)
                              .join())
                      .containsExactly(prefix + "late.rrd");
                  return waiting;
                });

    assertThatThrownBy(registration::join).hasMessageContaining("late.rrd");
    assertThat(segments()).containsExactly("kept");
    assertThat(kept).exists();
  }

  @Test
  void theKeyOfARemovedUploadCanBeUsedAgain() {
    upload("again");
    assertThat(remove()).containsExactly(prefix + "again.rrd");

    register(upload("again"));
    assertThat(remove()).isEmpty();
    assertThat(segments()).containsExactly("again");
  }

  private boolean blocksAnotherSession() {
    return jdbc.sql(
            """
            SELECT EXISTS (
              SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))
            """)
        .query(Boolean.class)
        .single();
  }

  private Path upload(String segmentId) {
    Location target =
        registry
            .bean(StorageSettings.class)
            .root()
            .resolve("uploads/" + prefix + segmentId + ".rrd");
    registry.bean(Storage.class).put(target, TestRecordings.write(segmentId, 1L));
    return ((Location.File) target).path();
  }

  private void register(Path file) {
    registry.register(
        dataset, IF_DUPLICATE_BEHAVIOR_OVERWRITE, List.of(TestRegistry.source(file, "base")));
  }

  private List<String> remove() {
    List<String> keys = new ArrayList<>();
    var selection = UploadSelection.newBuilder().setKeyPrefix(prefix).setMinAgeSeconds(0).build();
    registry
        .bean(Uploads.class)
        .removeUnused(selection, Map.of(), upload -> keys.add(upload.key()));
    return keys;
  }

  private List<Object> segments() {
    return TestRegistry.column(registry.scanLayers(dataset), "rerun_segment_id");
  }
}
