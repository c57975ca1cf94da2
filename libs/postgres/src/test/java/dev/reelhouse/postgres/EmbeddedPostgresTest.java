package dev.reelhouse.postgres;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EmbeddedPostgresTest {
  @TempDir static Path root;
  private static Path folder;

  @BeforeAll
  static void createDatabase() throws SQLException {
    folder = root.resolve("my $HOME's \"data\"");
    try (var server = EmbeddedPostgres.start(folder)) {
      query(server, "create table kept as select 42 as answer");
    }
  }

  @Test
  void isDurableAndPrivate() throws Exception {
    try (var server = EmbeddedPostgres.start(folder)) {
      assertThat(query(server, "show fsync")).isEqualTo("on");
      assertThat(query(server, "show synchronous_commit")).isEqualTo("on");
      assertThat(query(server, "show listen_addresses")).isEqualTo("127.0.0.1");
      assertThat(query(server, "show unix_socket_directories")).isEmpty();
      assertThat(Files.getPosixFilePermissions(folder.resolve("password")))
          .isEqualTo(PosixFilePermissions.fromString("rw-------"));
      assertThatThrownBy(
              () -> DriverManager.getConnection(server.jdbcUrl("postgres"), "reelhouse", "guess"))
          .hasMessageContaining("password authentication failed");
    }
  }

  @Test
  void flushesTheCacheOfAMacsDrive() {
    assertThat(EmbeddedPostgres.options(true)).contains("-c wal_sync_method=fsync_writethrough");
  }

  @Test
  void takesOverAServerThatWasLeftRunning() throws Exception {
    EmbeddedPostgres left = EmbeddedPostgres.start(folder);
    try (var server = EmbeddedPostgres.start(folder)) {
      assertThat(query(server, "select answer from kept")).isEqualTo("42");
      assertThat(server.jdbcUrl("postgres")).isEqualTo(left.jdbcUrl("postgres"));
    }
    assertThatThrownBy(() -> query(left, "select 1")).isInstanceOf(SQLException.class);
  }

  @Test
  void replacesAServerThatIsNotReady() throws Exception {
    String started = query(EmbeddedPostgres.start(folder), "select pg_postmaster_start_time()");
    Files.writeString(pidFile(), Files.readString(pidFile()).replace("ready   ", "starting"));
    try (var server = EmbeddedPostgres.start(folder)) {
      assertThat(query(server, "select pg_postmaster_start_time()")).isNotEqualTo(started);
    }
  }

  @Test
  void keepsCommitsWhenTheServerIsKilled() throws Exception {
    query(EmbeddedPostgres.start(folder), "create table late as select 7 as answer");
    long pid = Long.parseLong(Files.readAllLines(pidFile()).getFirst());
    ProcessHandle killed = ProcessHandle.of(pid).orElseThrow();
    killed.destroyForcibly();
    while (killed.info().command().isPresent()) {
      Thread.sleep(1);
    }
    try (var server = EmbeddedPostgres.start(folder)) {
      assertThat(query(server, "select answer from late")).isEqualTo("7");
    }
  }

  @Test
  void leavesAloneAProgramThatHasTheOldPid() throws Exception {
    Path data = folder.resolve("data");
    Process other = new ProcessBuilder("sleep", "60").directory(data.toFile()).start();
    try {
      Files.writeString(pidFile(), other.pid() + "\n" + data + "\n");
      EmbeddedPostgres.start(folder).close();
      assertThat(other.isAlive()).isTrue();
    } finally {
      other.destroy();
    }
  }

  @Test
  void leavesAloneTheServerOfTheFolderItWasCopiedFrom() throws Exception {
    Path copy = root.resolve("copy");
    FileUtils.copyDirectory(folder.toFile(), copy.toFile());
    try (var original = EmbeddedPostgres.start(folder)) {
      Files.copy(pidFile(), copy.resolve("data/postmaster.pid"));
      try (var second = EmbeddedPostgres.start(copy)) {
        assertThat(query(second, "select answer from kept")).isEqualTo("42");
      }
      assertThat(query(original, "select answer from kept")).isEqualTo("42");
    }
  }

  private static Path pidFile() {
    return folder.resolve("data/postmaster.pid");
  }

  private static String query(EmbeddedPostgres server, String sql) throws SQLException {
    try (Connection connection =
            DriverManager.getConnection(
                server.jdbcUrl("postgres"), EmbeddedPostgres.USER, server.password());
        Statement statement = connection.createStatement()) {
      return statement.execute(sql) && statement.getResultSet().next()
          ? statement.getResultSet().getString(1)
          : null;
    }
  }
}
