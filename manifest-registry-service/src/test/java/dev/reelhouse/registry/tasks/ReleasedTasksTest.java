package dev.reelhouse.registry.tasks;

import static org.awaitility.Awaitility.await;

import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Scope;
import dev.reelhouse.testing.TestPostgres;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Duration;
import java.util.Set;
import java.util.UUID;
import org.flywaydb.core.Flyway;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.core.simple.JdbcClient;

/** The background work that release 0.1.0 left in the database goes on after an upgrade. */
class ReleasedTasksTest {
  @Test
  void aPendingScanAndAWatchStillRun() throws IOException {
    TestPostgres database = TestPostgres.create();
    Flyway.configure()
        .dataSource(database.dataSource())
        .schemas("registry")
        .locations("classpath:db/registry")
        .target("61")
        .load()
        .migrate();
    DatasetHandle dataset = TestRegistry.newDataset();
    long storageId = Handles.storageId(dataset);
    var scan =
        RegisterCall.newBuilder()
            .setEntry(dataset)
            .addDataSources(TestRegistry.source(TestRecordings.write("scanned", 1L, 1), "base"));
    Path folder = Files.createDirectory(TestRegistry.ALLOWED.resolve(UUID.randomUUID().toString()));
    Files.move(TestRecordings.write("watched", 1L, 1), folder.resolve("a.rrd"));

    JdbcClient jdbc = JdbcClient.create(database.dataSource());
    jdbc.sql("INSERT INTO registry.datasets (id) VALUES (?)").param(storageId).update();
    jdbc.sql(
            """
            INSERT INTO registry.tasks (id, dataset_id, kind, subject, payload, status, author, scope,
              attempts, lease_owner, lease_until)
            VALUES ('task_1', ?, 'register', 'a file', ?, 'pending', '', '', 2, 'gone', now())
            """)
        .params(storageId, scan.build().toByteArray())
        .update();
    jdbc.sql(
            """
            INSERT INTO registry.watches (id, dataset_id, prefix, layer, prune, handle, author, scope, due_at)
            VALUES (-7, ?, ?, 'base', false, ?, '', ?, now())
            """)
        .params(storageId, folder.toUri().toString(), dataset.toByteArray(), Scope.ALL.encode())
        .update();

    try (var registry =
        new TestRegistry(database, TestRegistry.newFolder().toString(), Clock.systemUTC())) {
      registry.bean(Tasks.class).await("task_1");
      Snapshots snapshots = registry.bean(Snapshots.class);
      await()
          .atMost(Duration.ofMinutes(1))
          .until(
              () -> snapshots.current(DatasetRef.of(dataset)).segments().keySet(),
              Set.of("scanned", "watched")::equals);
    }
  }
}
