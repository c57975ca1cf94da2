package dev.reelhouse.catalog.tables;

import static dev.reelhouse.catalog.tables.TestTable.SCHEMA;
import static dev.reelhouse.catalog.tables.TestTable.keys;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_APPEND;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.TestCatalog;
import dev.reelhouse.catalog.tables.worker.LanceCall;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.springframework.dao.DataAccessResourceFailureException;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** What is left of a call when the worker dies or the database's answer is lost. */
class TableFailuresTest {
  private final TestCatalog catalog = TestCatalog.onDisk();

  @Test
  void aScanGoesOnWhereItWasWhenTheWorkerDies() {
    LanceProcess worker = catalog.bean(LanceSupervisor.class).shared();
    checkScanWith(() -> ProcessHandle.of(worker.pid()).orElseThrow().destroyForcibly());
    assertThat(worker.isAlive()).isFalse();
  }

  @Test
  void aScanGoesOnWhereItWasAfterItsReaderStalled() {
    checkScanWith(() -> Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(2300)));
  }

  private void checkScanWith(Runnable afterTheThirdBatch) {
    TestTable table = TestTable.managed(catalog, SCHEMA);
    // More than the socket holds, so that the worker is still sending.
    String text = "x".repeat(2000);
    List<Long> keys = LongStream.range(0, 12_000).boxed().toList();
    for (List<Long> part : List.of(keys.subList(0, 5), keys.subList(5, keys.size()))) {
      table.write(
          TABLE_INSERT_MODE_APPEND,
          TestTable.batch(
              SCHEMA.getFields(),
              part.stream().map(key -> TestTable.row(key, text, key)).toList()));
    }

    List<Batch> read = new ArrayList<>();
    catalog
        .bean(LanceSessions.class)
        .open(table.stored())
        .scan(
            stream -> {
              read.add(Ipc.read(ByteBuffer.wrap(stream)));
              if (read.size() == 3) {
                afterTheThirdBatch.run();
              }
            });

    assertThat(
            read.stream()
                .flatMap(batch -> TestTable.rowsOf(batch).stream())
                .map(List::getFirst)
                .toList())
        .isEqualTo(keys);
  }

  @Test
  void theWorkerKeepsNoLibraryInTheTemporaryFolder() throws IOException {
    catalog.bean(LanceSupervisor.class).shared();
    Path temporary = Path.of(System.getProperty("java.io.tmpdir"));
    String ours = "rhl-" + ProcessHandle.current().pid() + "-*";
    List<String> files = new ArrayList<>();
    try (DirectoryStream<Path> folders = Files.newDirectoryStream(temporary, ours)) {
      folders.forEach(folder -> files.addAll(List.of(folder.toFile().list())));
    }
    assertThat(files).containsOnly("s");
  }

  @Test
  void aCommitWhoseAnswerIsLostIsLookedUp() {
    TestTable table = TestTable.managed(catalog, SCHEMA);
    RuntimeException broken = new DataAccessResourceFailureException("The connection broke");
    TransactionSynchronization lostRequest =
        new TransactionSynchronization() {
          @Override
          public void beforeCommit(boolean readOnly) {
            throw broken;
          }
        };
    TransactionSynchronization lostAnswer =
        new TransactionSynchronization() {
          @Override
          public void afterCommit() {
            throw broken;
          }
        };

    assertThatThrownBy(() -> append(table, 1, lostRequest)).isSameAs(broken);
    assertThat(table.rows()).isEmpty();
    append(table, 2, lostAnswer);
    assertThat(table.firstColumn()).containsExactly(2L);

    TestTable foreign = TestTable.at(catalog, TestTable.newLocalUrl(), SCHEMA);
    append(foreign, 3, lostRequest);
    assertThat(foreign.firstColumn()).containsExactly(3L);
  }

  private void append(TestTable table, long key, TransactionSynchronization failure) {
    TableCommits.CallFactory call =
        (at, id) -> new LanceCall.Insert(at, id, Ipc.writeSchema(SCHEMA), false, List.of());
    catalog
        .bean(TableCommits.class)
        .commit(
            table.stored().storageId(),
            new TableCommits.Change("append", call, List.of(keys(key)), Map.of()),
            () -> TransactionSynchronizationManager.registerSynchronization(failure));
  }
}
