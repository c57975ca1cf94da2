package dev.reelhouse.service.database;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.zaxxer.hikari.HikariDataSource;
import dev.reelhouse.service.GrpcErrors;
import dev.reelhouse.testing.TestPostgres;
import io.grpc.Status;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;

/** Each {@link Sessions} stands for one process. One without a {@link Heartbeat} is frozen. */
@Timeout(120)
class SessionsTest {
  private static final Duration SILENCE = Duration.ofSeconds(3);
  private static final Duration LONG = Duration.ofMinutes(1);
  private static final Duration SHORT = Duration.ofMillis(200);
  private static final String LOCK = "SELECT pg_advisory_xact_lock(1)";

  private final TestPostgres postgres = TestPostgres.create();

  @Test
  void aFrozenProcessLosesItsLockAndALiveOneKeepsIt() throws Exception {
    execute(
        postgres.dataSource().getConnection(),
        "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET"
            + " idle_in_transaction_session_timeout = 500', current_database()); END $$");
    Sessions live = process(LONG, LONG);
    try (Heartbeat heartbeat = new Heartbeat(live, SILENCE);
        Connection idle = live.getConnection();
        Connection frozen = process(LONG, LONG).getConnection()) {
      heartbeat.start();
      holdLock(idle, "SELECT pg_advisory_xact_lock(2)");
      holdLock(frozen, LOCK);

      execute(live.getConnection(), LOCK);

      assertThatThrownBy(frozen::commit).isInstanceOf(SQLException.class);
      idle.commit();
    }
  }

  @Test
  void waitsForLocksAndStatementsEndWithTheirOwnStatus() throws Exception {
    try (Connection holder = process(LONG, LONG).getConnection()) {
      holdLock(holder, LOCK);

      assertThat(failure(process(SHORT, LONG), LOCK)).isEqualTo(Status.Code.RESOURCE_EXHAUSTED);
      assertThat(failure(process(LONG, SHORT), "SELECT pg_sleep(60)"))
          .isEqualTo(Status.Code.DEADLINE_EXCEEDED);
    }
  }

  @Test
  void aMigrationOutlastsEveryTimeout() {
    Sessions sessions = process(SHORT, SHORT);
    try (HikariDataSource pool = new HikariDataSource();
        Heartbeat heartbeat = new Heartbeat(sessions, SILENCE)) {
      pool.setDataSource(sessions);
      heartbeat.start();

      assertThat(Migrations.migrate(pool, "slow").info().current().getDescription())
          .isEqualTo("slow");
    }
  }

  private Sessions process(Duration lockTimeout, Duration statementTimeout) {
    JdbcConnectionDetails server =
        new JdbcConnectionDetails() {
          @Override
          public String getUsername() {
            return postgres.user();
          }

          @Override
          public String getPassword() {
            return postgres.password();
          }

          @Override
          public String getJdbcUrl() {
            return postgres.url();
          }
        };
    return new Sessions(
        server, Map.of(), new DatabaseSettings(lockTimeout, statementTimeout), SILENCE);
  }

  private static Status.Code failure(Sessions sessions, String sql) {
    Throwable failure = catchThrowable(() -> execute(sessions.getConnection(), sql));
    return GrpcErrors.toStatus(failure).getStatus().getCode();
  }

  private static void holdLock(Connection connection, String sql) throws SQLException {
    connection.setAutoCommit(false);
    try (Statement statement = connection.createStatement()) {
      statement.execute(sql);
    }
  }

  private static void execute(Connection connection, String sql) throws SQLException {
    try (connection;
        Statement statement = connection.createStatement()) {
      statement.execute(sql);
    }
  }
}
