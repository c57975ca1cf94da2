package dev.reelhouse.catalog.tables;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.primitives.Longs;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.catalog.tables.worker.LanceCall;
import dev.reelhouse.catalog.tables.worker.LanceReply;
import dev.reelhouse.catalog.tables.worker.LanceWorker;
import dev.reelhouse.catalog.tables.worker.WorkerConnection;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.process.ChildProcess;
import dev.reelhouse.common.process.Program;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.SocketChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.FileSystemUtils;

/** One running {@link LanceWorker}, with a private folder for its socket. */
final class LanceProcess implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(LanceProcess.class);

  /** These are short, since the whole path of a socket may have only about 100 bytes. */
  private static final String FOLDER_PREFIX = "rhl-";

  private static final String SOCKET = "s";
  private static final Duration LONGEST_STALL = Duration.ofSeconds(2);
  private static final Program JAVA =
      new Program(
          "Lance",
          Path.of(System.getProperty("java.home"), "bin", "java"),
          "The Java runtime that started this server must stay installed.");
  private static final ScheduledThreadPoolExecutor WATCHDOG = newWatchdog();

  /** The worker ended during a call. Any of the calls that it was answering may be the cause. */
  static final class Crashed extends RuntimeException {
    final ReelhouseException reason;

    Crashed(ReelhouseException reason) {
      super(reason);
      this.reason = reason;
    }
  }

  /** The call was dropped because its reader took no rows for a while, which frees the worker. */
  static final class Paused extends RuntimeException {}

  private interface Exchange<T> {
    T run() throws IOException;
  }

  private final ChildProcess child;
  private final Path folder;
  private final Duration timeLimit;

  private LanceProcess(ChildProcess child, Path folder, Duration timeLimit) {
    this.child = child;
    this.folder = folder;
    this.timeLimit = timeLimit;
  }

  /** Starts a worker that may take {@code timeLimit} for each step of a call. */
  static LanceProcess start(long memoryBytes, Duration timeLimit) {
    Path folder = newFolder();
    ChildProcess child =
        ChildProcess.of(JAVA)
            .arguments(
                "-Xmx" + (memoryBytes >> 20) / 2 + "m",
                "-Xms32m",
                "-XX:+UseSerialGC",
                // The optimizing compiler would take more CPU than the first hundreds of writes.
                "-XX:TieredStopAtLevel=1",
                "-XX:MaxHeapFreeRatio=50",
                "-XX:+ExitOnOutOfMemoryError",
                "-XX:+DisplayVMOutputToStderr",
                "-XX:-UsePerfData",
                "-XX:-CreateCoredumpOnCrash",
                "-XX:ErrorFile=" + folder.resolve("crash.log"),
                "-Xlog:disable",
                "--add-opens=java.base/java.nio=ALL-UNNAMED",
                "--enable-native-access=ALL-UNNAMED",
                "--sun-misc-unsafe-memory-access=allow",
                "-Dslf4j.provider=org.slf4j.helpers.NOP_FallbackServiceProvider",
                "-Dslf4j.internal.verbosity=ERROR",
                "-Djava.io.tmpdir=" + folder)
            .arguments(mainClass())
            .arguments(folder.resolve(SOCKET).toString())
            .environment("CLASSPATH", System.getProperty("java.class.path"))
            .environment("RUST_BACKTRACE", "0")
            .withoutEnvironment("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS")
            .memoryLimitBytes(memoryBytes)
            .failureCode(ErrorCode.DAMAGED_DATA)
            .start();
    LanceProcess process = new LanceProcess(child, folder, timeLimit);
    try {
      process.awaitReady();
      return process;
    } catch (RuntimeException e) {
      process.close();
      throw e;
    }
  }

  boolean isAlive() {
    return child.isAlive();
  }

  /** The worker's own, which goes with it. */
  Path folder() {
    return folder;
  }

  long pid() {
    return child.pid();
  }

  /**
   * Makes a call, and hands {@code progress} every reply before the last. Throwing from there ends
   * the call.
   */
  @SuppressWarnings("unchecked") // The worker returns what the call's type says.
  <R> R call(LanceCall<R> call, List<Batch> rows, Consumer<LanceReply> progress) {
    var address = UnixDomainSocketAddress.of(folder.resolve(SOCKET));
    try (SocketChannel socket = SocketChannel.open(address)) {
      WorkerConnection worker = new WorkerConnection(socket);
      LanceReply reply =
          inTime(
              () -> {
                worker.sendCall(call, rows);
                return worker.receiveReply();
              });
      while (!(reply instanceof LanceReply.Returned(Object result))) {
        if (reply instanceof LanceReply.Failed(ErrorCode code, String message)) {
          throw new ReelhouseException(code, message + "; the table is " + call.table());
        }
        if (reply instanceof LanceReply.Step) {
          progress.accept(reply);
          worker.acknowledge();
        } else {
          deliver(reply, progress, socket);
        }
        reply = inTime(worker::receiveReply);
      }
      return (R) result;
    } catch (ClosedByInterruptException e) {
      throw new ReelhouseException(ErrorCode.CANCELLED, "The call to Lance was interrupted", e);
    } catch (IOException e) {
      throw new Crashed(causeOfEnd(e));
    }
  }

  @Override
  public void close() {
    child.close();
    remove(folder);
  }

  private static void deliver(LanceReply rows, Consumer<LanceReply> reader, SocketChannel socket) {
    AtomicBoolean settled = new AtomicBoolean();
    Callable<Boolean> hangUp =
        () -> {
          if (settled.compareAndSet(false, true)) {
            socket.close();
          }
          return true;
        };
    Future<?> alarm = WATCHDOG.schedule(hangUp, LONGEST_STALL.toNanos(), TimeUnit.NANOSECONDS);
    try {
      reader.accept(rows);
    } finally {
      alarm.cancel(false);
    }
    if (!settled.compareAndSet(false, true)) {
      throw new Paused();
    }
  }

  private <T> T inTime(Exchange<T> exchange) throws IOException {
    AtomicReference<@Nullable ReelhouseException> late = new AtomicReference<>();
    Runnable kill =
        () -> {
          var failure =
              new ReelhouseException(
                  ErrorCode.DEADLINE_EXCEEDED,
                  "Lance gave no answer for %d s".formatted(timeLimit.toSeconds()));
          late.set(failure);
          child.kill(failure);
        };
    Future<?> alarm = WATCHDOG.schedule(kill, timeLimit.toNanos(), TimeUnit.NANOSECONDS);
    try {
      return exchange.run();
    } catch (IOException e) {
      // The other calls on this worker are tried again, but this one has had its time.
      if (late.get() instanceof ReelhouseException failure) {
        throw failure;
      }
      throw e;
    } finally {
      alarm.cancel(false);
    }
  }

  private ReelhouseException causeOfEnd(IOException symptom) {
    var lost =
        new ReelhouseException(
            ErrorCode.STORAGE_FAILURE, "The connection to Lance broke: " + symptom, symptom);
    Future<?> alarm = WATCHDOG.schedule(() -> child.kill(lost), 10, TimeUnit.SECONDS);
    try {
      child.await();
      return lost;
    } catch (ReelhouseException e) {
      return e;
    } finally {
      alarm.cancel(false);
    }
  }

  private void awaitReady() {
    String line;
    try {
      line = inTime(new BufferedReader(new InputStreamReader(child.stdout(), UTF_8))::readLine);
    } catch (IOException e) {
      line = null;
    }
    if (line != null && line.startsWith(LanceWorker.UNSUPPORTED)) {
      throw new ReelhouseException(
          ErrorCode.UNSUPPORTED,
          ("Tables need Lance's native library, which is built for Linux on x86-64 and arm64 and"
                  + " for macOS on arm64, and did not load on this %s %s: %s")
              .formatted(
                  System.getProperty("os.name"),
                  System.getProperty("os.arch"),
                  line.substring(LanceWorker.UNSUPPORTED.length())));
    }
    if (!LanceWorker.READY.equals(line)) {
      ReelhouseException cause = causeOfEnd(new IOException(line));
      throw new ReelhouseException(
          ErrorCode.STORAGE_FAILURE, "Lance did not start: " + cause.getMessage(), cause);
    }
  }

  /** In a Spring Boot jar the classes lie in nested jars, which only its launcher can load. */
  private static List<String> mainClass() {
    String source =
        LanceWorker.class.getProtectionDomain().getCodeSource().getLocation().toString();
    return source.startsWith("jar:nested:")
        ? List.of(
            "-Dloader.main=" + LanceWorker.class.getName(),
            "org.springframework.boot.loader.launch.PropertiesLauncher")
        : List.of(LanceWorker.class.getName());
  }

  /** Also removes the folders of servers that were killed. */
  private static Path newFolder() {
    Path temporary = Path.of(System.getProperty("java.io.tmpdir"));
    try (DirectoryStream<Path> earlier = Files.newDirectoryStream(temporary, FOLDER_PREFIX + "*")) {
      for (Path other : earlier) {
        Long owner = Longs.tryParse(other.getFileName().toString().replaceAll("^\\D+|-\\d+$", ""));
        if (owner != null && ProcessHandle.of(owner).isEmpty()) {
          remove(other);
        }
      }
      return Files.createTempDirectory(FOLDER_PREFIX + ProcessHandle.current().pid() + "-");
    } catch (IOException e) {
      throw new ReelhouseException(
          ErrorCode.STORAGE_FAILURE, "Lance needs a folder in " + temporary + ": " + e, e);
    }
  }

  private static void remove(Path folder) {
    try {
      FileSystemUtils.deleteRecursively(folder);
    } catch (IOException e) {
      LOG.debug("Could not remove {}", folder, e);
    }
  }

  private static ScheduledThreadPoolExecutor newWatchdog() {
    var watchdog =
        new ScheduledThreadPoolExecutor(
            1, Thread.ofPlatform().name("lance-watchdog").daemon().factory());
    watchdog.setRemoveOnCancelPolicy(true);
    return watchdog;
  }
}
