package dev.reelhouse.registry.datasets;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.testing.TestPostgres;
import dev.reelhouse.testing.TestService;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.time.Clock;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.support.TransactionTemplate;

/** A proxy in front of PostgreSQL cuts a connection at the request that follows a marker. */
class CommitOutcomeTest {
  private enum Cut {
    /** The database commits, and its answer is lost. */
    ANSWER,
    /** The database never hears of the commit, and its session stays open. */
    REQUEST,
    /** The answer is lost, and so is every look-up. */
    EVERYTHING
  }

  private static ServerSocket proxy;
  private static TestRegistry registry;
  private static volatile Cut next;
  private static volatile String marker;
  private static volatile boolean refusesLookUps;

  private final DatasetRef dataset = DatasetRef.of(TestRegistry.newDataset());

  @BeforeAll
  static void start() throws IOException {
    TestPostgres database = TestPostgres.create();
    URI target = URI.create(database.url().substring("jdbc:".length()));
    proxy = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    background(
        () -> {
          while (!proxy.isClosed()) {
            relay(proxy.accept(), new Socket(target.getHost(), target.getPort()));
          }
        });
    // Unprepared statements show their text each time.
    String url =
        database.url().replace(":" + target.getPort(), ":" + proxy.getLocalPort())
            + "&prepareThreshold=0";
    registry =
        new TestRegistry(
            new TestPostgres(url, database.user(), database.password()),
            TestService.newFolder().toString(),
            Clock.systemUTC());
  }

  @AfterAll
  static void stop() throws IOException {
    registry.close();
    proxy.close();
  }

  @Test
  void aCommitWhoseAnswerWasLostSucceeds() {
    assertThat(removeTheOnlyLayer(Cut.ANSWER).revision()).isEqualTo(2);
    assertThat(next).isNull();
    assertThat(registry.bean(Snapshots.class).current(dataset).segments()).isEmpty();
  }

  @Test
  void aCommitThatNeverArrivedFailsAndCanBeRepeated() {
    assertThatThrownBy(() -> removeTheOnlyLayer(Cut.REQUEST))
        .hasMessageContaining("commit")
        .isNotInstanceOf(ReelhouseException.class);
    assertThat(registry.bean(Snapshots.class).current(dataset).revision()).isOne();
    assertThat(remove().revision()).isEqualTo(2);
  }

  @Test
  void aCommitThatCannotBeLookedUpIsUnknown() {
    JdbcClient jdbc = registry.bean(JdbcClient.class);
    var transactions =
        new CommitTransactions(registry.bean(TransactionTemplate.class), jdbc, Duration.ZERO);
    marker = "the marker";
    next = Cut.EVERYTHING;
    try {
      assertThatThrownBy(
              () ->
                  transactions.execute(
                      () -> jdbc.sql("SELECT 'the marker'").query(String.class).single(),
                      _ -> true))
          .isInstanceOfSatisfying(
              ReelhouseException.class,
              e -> assertThat(e.code()).isEqualTo(ErrorCode.COMMIT_OUTCOME_UNKNOWN));
    } finally {
      refusesLookUps = false;
    }
  }

  private Snapshot removeTheOnlyLayer(Cut cut) {
    registry.register(
        dataset.handle(),
        IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_ERROR,
        List.of(TestRegistry.source(TestRecordings.write("r", 1L), "base")));
    marker = "INSERT INTO registry.revisions";
    next = cut;
    return remove();
  }

  private Snapshot remove() {
    return registry
        .bean(Commits.class)
        .commit(dataset, "unregister", draft -> draft.remove(draft.snapshot().layer("r", "base")));
  }

  private static void relay(Socket client, Socket database) throws IOException {
    client.setTcpNoDelay(true);
    database.setTcpNoDelay(true);
    AtomicReference<Cut> armed = new AtomicReference<>();
    background(
        () -> {
          for (String request = read(client); request != null; request = read(client)) {
            if (next != null && request.contains(marker)) {
              armed.set(next);
              next = null;
            }
            if ((armed.get() == Cut.REQUEST && request.contains("COMMIT"))
                || (refusesLookUps && request.contains("pg_stat_activity"))) {
              client.close();
              return;
            }
            database.getOutputStream().write(request.getBytes(ISO_8859_1));
          }
          database.close();
        });
    background(
        () -> {
          try (client;
              database) {
            for (String answer = read(database); answer != null; answer = read(database)) {
              if (armed.get() != null && answer.contains("COMMIT")) {
                refusesLookUps = armed.get() == Cut.EVERYTHING;
                return;
              }
              client.getOutputStream().write(answer.getBytes(ISO_8859_1));
            }
          }
        });
  }

  private static String read(Socket from) throws IOException {
    byte[] buffer = new byte[1 << 16];
    int length = from.getInputStream().read(buffer);
    return length < 0 ? null : new String(buffer, 0, length, ISO_8859_1);
  }

  private interface SocketWork {
    void run() throws IOException;
  }

  private static void background(SocketWork work) {
    Thread.startVirtualThread(
        () -> {
          try {
            work.run();
          } catch (IOException _) {
            // A closed socket ends the relay.
          }
        });
  }
}
