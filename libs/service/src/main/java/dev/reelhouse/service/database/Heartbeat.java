package dev.reelhouse.service.database;

import com.google.common.base.Throwables;
import java.net.SocketTimeoutException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;

/**
 * Notices a frozen or cut-off partner at either end of the connections to PostgreSQL. TCP cannot,
 * since the kernel of a frozen process still answers, and a timeout on statements or transactions
 * would have to outlast the longest honest one.
 *
 * <p>Each process runs one statement ten times in a silence timeout, on a connection outside the
 * pool. If PostgreSQL does not answer it, the process aborts all its connections. The statement
 * itself ends the open transactions of any process whose sessions have all been silent, which frees
 * that one's locks.
 */
final class Heartbeat implements HealthIndicator, AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Heartbeat.class);

  private static final String END_SILENT_TRANSACTIONS =
      """
      WITH sessions AS MATERIALIZED (
        SELECT pid, application_name, xact_start,
          max(state_change) OVER (PARTITION BY application_name) AS last_heard
        FROM pg_stat_activity
        WHERE datname = current_database() AND usename = session_user
          AND backend_type = 'client backend' AND starts_with(application_name, ?))
      SELECT application_name, pg_terminate_backend(pid) FROM sessions
      WHERE xact_start IS NOT NULL AND last_heard < now() - ? * interval '1 ms'
      """;

  private final Sessions sessions;
  private final Duration silenceTimeout;
  private final Thread thread = Thread.ofPlatform().name("heartbeat").daemon().unstarted(this::run);
  private volatile Instant lastAnswer = Instant.MIN;

  Heartbeat(Sessions sessions, Duration silenceTimeout) {
    this.sessions = sessions;
    this.silenceTimeout = silenceTimeout;
  }

  Sessions sessions() {
    return sessions;
  }

  void start() {
    thread.start();
  }

  /** Never waits, and does not mistake a busy pool for a database that is down. */
  @Override
  public Health health() {
    boolean answers = lastAnswer.isAfter(Instant.now().minus(silenceTimeout.dividedBy(2)));
    return (answers ? Health.up() : Health.down()).build();
  }

  @Override
  public void close() {
    thread.interrupt();
  }

  private void run() {
    try {
      while (true) {
        SQLException failure = beatUntilFailure();
        lastAnswer = Instant.MIN;
        if (isTimeout(failure)) {
          abortSessions();
        }
        pause();
      }
    } catch (InterruptedException closed) {
      lastAnswer = Instant.MIN;
    }
  }

  private SQLException beatUntilFailure() throws InterruptedException {
    try (Connection connection = sessions.connectForHeartbeat();
        PreparedStatement beat = connection.prepareStatement(END_SILENT_TRANSACTIONS)) {
      beat.setString(1, Sessions.NAME_PREFIX);
      beat.setLong(2, silenceTimeout.toMillis());
      while (true) {
        try (ResultSet ended = beat.executeQuery()) {
          while (ended.next()) {
            LOG.warn("Ended a transaction of the silent {}", ended.getString("application_name"));
          }
        }
        lastAnswer = Instant.now();
        pause();
      }
    } catch (SQLException failure) {
      return failure;
    }
  }

  private void abortSessions() {
    LOG.warn("PostgreSQL has not answered for {} s", silenceTimeout.toSeconds());
    try {
      sessions.abortAll();
    } catch (SQLException e) {
      LOG.error("Cannot close the connections to PostgreSQL", e);
    }
  }

  private void pause() throws InterruptedException {
    Thread.sleep(silenceTimeout.dividedBy(10));
  }

  private static boolean isTimeout(SQLException failure) {
    return Throwables.getCausalChain(failure).stream()
        .anyMatch(SocketTimeoutException.class::isInstance);
  }
}
