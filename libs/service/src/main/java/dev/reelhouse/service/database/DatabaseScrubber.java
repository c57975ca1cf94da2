package dev.reelhouse.service.database;

import static java.util.Objects.requireNonNull;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.Rpcs;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.BooleanSupplier;
import javax.sql.DataSource;
import org.springframework.jdbc.core.ConnectionCallback;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.simple.JdbcClient;

/**
 * Takes what was deleted out of PostgreSQL's files. A delete only marks a row, and a plain VACUUM
 * leaves its bytes in the free space of its page.
 */
public final class DatabaseScrubber {
  private static final Duration PATIENCE = Duration.ofMinutes(1);
  private static final Duration PAUSE = Duration.ofMillis(50);

  /** All other use of a table queues behind a wait for its lock, so that wait is short. */
  private static final String LOCK_TIMEOUT = "1s";

  private static final Set<String> LOST_THE_LOCK = Set.of("55P03", "40P01");

  private final JdbcClient jdbc;
  private final DataSource connections;

  public DatabaseScrubber(DataSource connections) {
    this.connections = connections;
    jdbc = JdbcClient.create(connections);
  }

  /** Writes a schema's tables and indexes into new files, and samples their statistics anew. */
  public void rewriteTables(String schema, Set<String> except) {
    awaitOlderTransactions();
    List<String> tables =
        jdbc.sql(
                """
                SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
                WHERE schemaname = ? AND tablename <> ALL (?)
                """)
            .params(schema, except.toArray(String[]::new))
            .query((row, _) -> row.getString(1))
            .list();
    for (String table : tables) {
      await("the lock on " + table, () -> tryLocking("VACUUM (FULL, ANALYZE) " + table));
    }
  }

  /**
   * Replaces the files that all tables share: the statistics, which quote values, and the
   * write-ahead log. Call it after {@link #rewriteTables}, as a superuser of a server without
   * standbys.
   */
  public void rewriteSharedFiles() {
    // ANALYZE leaves the statistics of a table that has become empty as they were.
    jdbc.sql(
            """
            DELETE FROM pg_statistic USING pg_class c
            WHERE c.oid = starelid AND reltuples = 0 AND relnamespace <> 'pg_catalog'::regnamespace
            """)
        .update();
    awaitOlderTransactions();
    await("the lock on its statistics", () -> tryLocking("VACUUM FULL pg_statistic"));
    // Otherwise a checkpoint renames old files of the log for later use, with their contents.
    configure("ALTER SYSTEM SET wal_recycle = off");
    try {
      await("a new setting", () -> ask("SELECT NOT current_setting('wal_recycle')::boolean"));
      replaceWriteAheadLog();
    } finally {
      configure("ALTER SYSTEM RESET wal_recycle");
    }
  }

  /**
   * Files that were renamed earlier lie ahead of the one in use, so the log moves past them all.
   */
  private void replaceWriteAheadLog() {
    String files = "FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$'";
    jdbc.sql("CHECKPOINT").update();
    String last =
        jdbc.sql("SELECT max(name) " + files).query((row, _) -> row.getString(1)).single();
    do {
      Rpcs.checkNotCancelled();
      // A switch does nothing unless something was logged since the last one.
      jdbc.sql("SELECT pg_create_restore_point('erase'), pg_switch_wal()").query().listOfRows();
    } while (ask("SELECT pg_walfile_name(pg_current_wal_insert_lsn()) <= ?", last));
    await(
        "its old log to go",
        () -> {
          jdbc.sql("CHECKPOINT").update();
          return ask("SELECT min(name) > ? " + files, last);
        });
  }

  /** A rewrite copies the deleted rows that some open transaction might still see. */
  private void awaitOlderTransactions() {
    String now =
        jdbc.sql("SELECT xid(pg_current_xact_id())::text")
            .query((row, _) -> row.getString(1))
            .single();
    await(
        "older transactions to end",
        () ->
            ask(
                """
                SELECT NOT EXISTS (
                  SELECT FROM pg_stat_activity
                  WHERE datname = current_database() AND pid <> pg_backend_pid()
                    AND greatest(age(backend_xid), age(backend_xmin)) > age(?::xid))
                """,
                now));
  }

  private boolean tryLocking(String statement) {
    return requireNonNull(
        new JdbcTemplate(connections)
            .execute((ConnectionCallback<Boolean>) session -> tryLocking(session, statement)));
  }

  private static boolean tryLocking(Connection connection, String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      String usual;
      try (ResultSet setting = statement.executeQuery("SHOW lock_timeout")) {
        setting.next();
        usual = setting.getString(1);
      }
      statement.execute("SET lock_timeout = '" + LOCK_TIMEOUT + "'");
      try {
        statement.execute(sql);
        return true;
      } catch (SQLException e) {
        if (LOST_THE_LOCK.contains(Objects.toString(e.getSQLState()))) {
          return false;
        }
        throw e;
      } finally {
        statement.execute("SET lock_timeout = '" + usual + "'");
      }
    }
  }

  private void configure(String statement) {
    jdbc.sql(statement).update();
    jdbc.sql("SELECT pg_reload_conf()").query().listOfRows();
  }

  private boolean ask(String query, Object... values) {
    return jdbc.sql(query).params(values).query((row, _) -> row.getBoolean(1)).single();
  }

  private static void await(String what, BooleanSupplier isDone) {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (!isDone.getAsBoolean()) {
      Rpcs.checkNotCancelled();
      if (System.nanoTime() - deadline > 0) {
        throw new ReelhouseException(ErrorCode.BUSY, "PostgreSQL is still waiting for " + what);
      }
      Uninterruptibles.sleepUninterruptibly(PAUSE);
    }
  }
}
