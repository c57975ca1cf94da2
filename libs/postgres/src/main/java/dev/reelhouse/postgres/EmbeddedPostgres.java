package dev.reelhouse.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A durable PostgreSQL on a free loopback port, which asks for a password.
 *
 * <p>Its folder holds {@code data}, {@code password} and {@code log}. The caller sees to it that
 * only one process uses that folder at a time.
 */
public final class EmbeddedPostgres implements AutoCloseable {
  public static final String USER = "reelhouse";

  private static final int PORT_LINE = 3;
  private static final int STATUS_LINE = 7;
  private static final int NOT_READY = 0;
  private static final int START_ATTEMPTS = 8;
  private static final long MAX_LOG_BYTES = 8 << 20;
  private static final String SCRATCH_OPTIONS = " -c fsync=off -c shared_buffers=16MB";

  /** A server is usable if it is ready, and is of the programs that this release carries. */
  private record Running(int port, boolean isUsable) {}

  private final Path folder;
  private final boolean durable;
  private Binaries binaries;
  private final String password;
  private volatile int port;

  private EmbeddedPostgres(Path folder, boolean durable) throws IOException {
    this.durable = durable;
    this.folder = Files.createDirectories(folder).toRealPath();
    binaries = Binaries.install();
    if (!Files.exists(data())) {
      initialize();
    }
    password = Files.readString(this.folder.resolve("password")).strip();
    // Stopping a server writes out all that it has buffered, which can take seconds.
    port = running() instanceof Running left && left.isUsable ? left.port : launch();
  }

  /** Makes the database if there is none, and takes over a server that a killed process left. */
  public static EmbeddedPostgres start(Path folder) {
    return start(folder, true);
  }

  /** A small server that syncs nothing, for data that is thrown away. */
  public static EmbeddedPostgres startScratch(Path folder) {
    return start(folder, false);
  }

  private static EmbeddedPostgres start(Path folder, boolean durable) {
    try {
      return new EmbeddedPostgres(folder, durable);
    } catch (IOException e) {
      throw failure("start", e);
    }
  }

  public String jdbcUrl(String database) {
    return "jdbc:postgresql://127.0.0.1:" + port + "/" + database + "?sslmode=disable";
  }

  public String password() {
    return password;
  }

  /** Whether the server has ended, or takes no more connections because it was told to end. */
  public boolean hasStopped() {
    Running server = running();
    // The pid file may also be unreadable for a moment, as when this process has no descriptor
    // left.
    return server == null ? refusesConnections() : server.port == NOT_READY;
  }

  /** Starts the server again, on another port. Not to be called at the same time as close. */
  public void restart() {
    try {
      binaries = Binaries.install();
      port = launch();
    } catch (IOException e) {
      throw failure("start", e);
    }
  }

  /** Empties the log of messages. The server appends to it, and so goes on from its start. */
  public void clearLog() {
    try {
      Files.deleteIfExists(folder.resolve("log.old"));
      Files.write(folder.resolve("log"), new byte[0]);
    } catch (IOException e) {
      throw failure("clear the log of", e);
    }
  }

  static String options(boolean mac) {
    List<String> settings =
        List.of(
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            "fsync=on",
            "synchronous_commit=on",
            // On macOS the default leaves a commit in the drive's cache.
            "wal_sync_method=" + (mac ? "fsync_writethrough" : "fdatasync"),
            "jit=off",
            "max_connections=200",
            "log_checkpoints=off",
            // On a full disk it would crash over and over. Its owner makes room, and restarts it.
            "restart_after_crash=off",
            // Otherwise each checkpoint writes a new file, and a full disk ends the server.
            "max_active_replication_origins=0",
            "max_logical_replication_workers=0");
    return "-c " + String.join(" -c ", settings);
  }

  private boolean refusesConnections() {
    try (Socket probe = new Socket()) {
      probe.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 1000);
      return false;
    } catch (IOException e) {
      return e instanceof ConnectException;
    }
  }

  private Path data() {
    return folder.resolve("data");
  }

  /** Works in another folder, so that an interrupted first start leaves no half-made database. */
  private void initialize() throws IOException {
    Path file = folder.resolve("password");
    Files.deleteIfExists(file);
    Files.createFile(
        file, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
    Files.writeString(file, RandomIds.secret(), StandardOpenOption.SYNC);
    Binaries.deleteTree(folder.resolve("partial"));
    binaries.run(
        folder,
        "initdb",
        "--pgdata=partial",
        "--username=" + USER,
        "--pwfile=password",
        "--auth=scram-sha-256",
        "--encoding=UTF8",
        "--locale=C",
        "--locale-provider=builtin",
        "--builtin-locale=C.UTF-8",
        durable ? "--sync-method=fsync" : "--no-sync");
    Files.move(folder.resolve("partial"), data(), StandardCopyOption.ATOMIC_MOVE);
    try (FileChannel parent = FileChannel.open(folder)) {
      parent.force(true);
    }
  }

  /**
   * Tries again, because the port may be taken meanwhile, and the children of a killed server hold
   * its shared memory for a moment. Through pg_ctl the server gets a session of its own, so Ctrl-C
   * does not stop it under the requests that are still running.
   */
  private int launch() throws IOException {
    stop();
    // A folder that was copied or restored may have lost the mode that PostgreSQL insists on.
    Files.setPosixFilePermissions(data(), PosixFilePermissions.fromString("rwx------"));
    Path log = folder.resolve("log");
    if (Files.exists(log) && Files.size(log) > MAX_LOG_BYTES) {
      Files.move(log, folder.resolve("log.old"), StandardCopyOption.REPLACE_EXISTING);
    }
    for (int attempt = 1; ; attempt++) {
      int free = freePort();
      try {
        String options =
            options(Binaries.isMac()) + (durable ? "" : SCRATCH_OPTIONS) + " -p " + free;
        binaries.run(
            folder, "pg_ctl", "start", "-D", "data", "-l", "log", "-t", "3600", "-o", options);
        return free;
      } catch (IOException e) {
        if (attempt == START_ATTEMPTS) {
          throw new IOException(lastFatalLine(log).orElse(e.getMessage()) + "; see " + log, e);
        }
        Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(250));
      }
    }
  }

  private static Optional<String> lastFatalLine(Path log) throws IOException {
    String text = Files.exists(log) ? new String(Files.readAllBytes(log), UTF_8) : "";
    return text.lines().filter(line -> line.contains("FATAL")).reduce((_, later) -> later);
  }

  private static int freePort() throws IOException {
    try (var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    }
  }

  private void stop() throws IOException {
    if (running() != null) {
      try {
        binaries.run(folder, "pg_ctl", "stop", "-D", "data", "-m", "fast");
      } catch (IOException e) {
        if (running() != null) {
          throw e;
        }
      }
    }
    // The number in it may be another program's by now, and PostgreSQL would then refuse to start.
    Files.deleteIfExists(pidFile());
  }

  private Path pidFile() {
    return data().resolve("postmaster.pid");
  }

  /** The server that the pid file names, if it is this very folder's, which a copy's is not. */
  private @Nullable Running running() {
    try {
      List<String> lines =
          Splitter.on('\n')
              .trimResults()
              .splitToList(new String(Files.readAllBytes(pidFile()), UTF_8));
      if (lines.size() < 2 || !lines.getFirst().matches("\\d{1,9}")) {
        return null;
      }
      Path itsFolder =
          Files.isDirectory(Path.of("/proc/self"))
              ? Path.of("/proc", lines.getFirst(), "cwd")
              : Path.of(lines.get(1));
      String command =
          ProcessHandle.of(Long.parseLong(lines.getFirst()))
              .flatMap(process -> process.info().command())
              .orElse("");
      if (!Files.isSameFile(itsFolder, data()) || !command.contains("/bin/postgres")) {
        return null;
      }
      boolean ready = lines.size() > STATUS_LINE && lines.get(STATUS_LINE).equals("ready");
      return new Running(
          ready ? Integer.parseInt(lines.get(PORT_LINE)) : NOT_READY,
          ready && binaries.has(command));
    } catch (IOException gone) {
      return null;
    }
  }

  @Override
  public void close() {
    try {
      stop();
    } catch (IOException e) {
      throw failure("stop", e);
    }
  }

  private static ReelhouseException failure(String verb, IOException e) {
    String why = e.getClass() == IOException.class ? e.getMessage() : e.toString();
    return new ReelhouseException(
        ErrorCode.DATABASE_FAILURE, "Cannot " + verb + " PostgreSQL: " + why, e);
  }
}
