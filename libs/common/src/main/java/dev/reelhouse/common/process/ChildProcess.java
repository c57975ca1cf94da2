package dev.reelhouse.common.process;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Starts, limits and reaps a child process. No child outlives the JVM, even a killed one.
 *
 * <p>{@link Builder#run} runs a program to its end. {@link Builder#start} is for a worker that the
 * caller talks to, and closes. Any number may run at once.
 */
public final class ChildProcess implements AutoCloseable {
  private static final long POLL_MILLIS = 100;
  private static final long MAX_POLLS_PER_LISTING = 32;
  private static final int TAIL_BYTES = 2000;

  /** The server's own settings and credentials, which a child does not inherit. */
  private static final Pattern PRIVATE_VARIABLE =
      Pattern.compile("(REELHOUSE_|SPRING_|AWS_|PG|RERUN_DB_).*");

  private static final Pattern RESIDENT = Pattern.compile("(RssAnon|VmRSS):\\s*(\\d+) kB");

  /** Writes a program's standard input. */
  public interface InputWriter {
    void write(OutputStream stdin) throws IOException;
  }

  /** Reads a program's standard output. */
  public interface OutputReader<T> {
    T read(InputStream stdout) throws IOException;
  }

  /** What to run, and under which limits. */
  public static final class Builder {
    private final Program program;
    private final List<String> arguments = new ArrayList<>();
    private final Map<String, String> environment = new HashMap<>();
    private final List<String> hiddenVariables = new ArrayList<>();
    private @Nullable Path directory;
    private @Nullable Duration timeLimit;
    private long memoryLimitBytes = Long.MAX_VALUE;
    private ErrorCode failureCode = ErrorCode.FAILED_PRECONDITION;
    private InputWriter input = _ -> {};
    private Runnable whileWaiting = () -> {};
    private OutputStream stderrCopy = OutputStream.nullOutputStream();

    private Builder(Program program) {
      this.program = program;
    }

    /** Adds arguments. No shell sees them. */
    public Builder arguments(String... more) {
      return arguments(List.of(more));
    }

    public Builder arguments(List<String> more) {
      arguments.addAll(more);
      return this;
    }

    public Builder environment(String name, String value) {
      environment.put(name, value);
      return this;
    }

    /** Keeps variables of this process from the child. */
    public Builder withoutEnvironment(String... names) {
      hiddenVariables.addAll(List.of(names));
      return this;
    }

    public Builder directory(Path workingDirectory) {
      directory = workingDirectory;
      return this;
    }

    /** Past this, the child is killed and fails with {@code DEADLINE_EXCEEDED}. */
    public Builder timeLimit(Duration limit) {
      timeLimit = limit;
      return this;
    }

    /**
     * Past this much resident memory, its own children's included and mapped files not, the child
     * is killed and fails with {@code LIMIT_EXCEEDED}. Only Linux enforces it.
     */
    public Builder memoryLimitBytes(long limit) {
      memoryLimitBytes = limit;
      return this;
    }

    /** The code for an exit status other than 0. The default is {@code FAILED_PRECONDITION}. */
    public Builder failureCode(ErrorCode code) {
      failureCode = code;
      return this;
    }

    /** Feeds standard input during {@link #run}, on another thread. */
    public Builder input(InputWriter writer) {
      input = writer;
      return this;
    }

    /**
     * Runs ten times a second on the thread that waits for the child. It cancels by throwing: the
     * child is killed and the exception goes on. Interrupting that thread also cancels.
     */
    public Builder whileWaiting(Runnable check) {
      whileWaiting = check;
      return this;
    }

    /** For a program that reports trouble and still succeeds. It is whole after {@link #run}. */
    public Builder copyStderrTo(OutputStream copy) {
      stderrCopy = copy;
      return this;
    }

    /** Runs the program to its end, and discards its standard output. */
    public void run() {
      run(stdout -> stdout.transferTo(OutputStream.nullOutputStream()));
    }

    /** Runs the program to its end, while another thread gives its output to {@code reader}. */
    public <T> T run(OutputReader<T> reader) {
      try (ChildProcess child = start()) {
        return child.exchange(input, reader);
      }
    }

    public ChildProcess start() {
      List<String> command = new ArrayList<>(List.of(program.require().toString()));
      command.addAll(arguments);
      ProcessBuilder builder = new ProcessBuilder(Reaper.inOwnGroup(command));
      builder.environment().keySet().removeIf(PRIVATE_VARIABLE.asMatchPredicate());
      hiddenVariables.forEach(builder.environment()::remove);
      builder.environment().putAll(environment);
      builder.directory(directory == null ? null : directory.toFile());
      try {
        ChildProcess child = new ChildProcess(this, builder.start());
        child.supervise();
        return child;
      } catch (IOException e) {
        throw new ReelhouseException(
            ErrorCode.FAILED_PRECONDITION,
            "'%s' could not be started: %s".formatted(program.name(), e.getMessage()),
            e);
      }
    }
  }

  private final Builder settings;
  private final Process process;
  private final long startNanos = System.nanoTime();
  private final AtomicReference<@Nullable RuntimeException> killedFor = new AtomicReference<>();
  private final CompletableFuture<Boolean> stderrEnded = new CompletableFuture<>();
  private volatile String stderrTail = "";

  private ChildProcess(Builder settings, Process process) {
    this.settings = settings;
    this.process = process;
  }

  public static Builder of(Program program) {
    return new Builder(program);
  }

  public OutputStream stdin() {
    return process.getOutputStream();
  }

  public InputStream stdout() {
    return process.getInputStream();
  }

  public long pid() {
    return process.pid();
  }

  public boolean isAlive() {
    return killedFor.get() == null && process.isAlive();
  }

  /** The end of what the child has written to standard error. */
  public String stderrTail() {
    return stderrTail.strip();
  }

  /** Waits for the end, and throws unless the child succeeded. */
  public void await() {
    waitFor(process.onExit());
    if (killedFor.get() instanceof RuntimeException reason) {
      throw reason;
    }
    int status = process.exitValue();
    // A process that the child left behind may hold standard error open.
    waitFor(stderrEnded.copy().completeOnTimeout(false, 1000, MILLISECONDS));
    if (status != 0) {
      throw failure(
          settings.failureCode,
          status > 128 && status < 160
              ? "was ended by signal " + (status - 128)
              : "failed with exit status " + status);
    }
  }

  /** Kills the child and all that it started. {@link #await} then throws {@code reason}. */
  public void kill(RuntimeException reason) {
    killedFor.compareAndSet(null, reason);
    if (process.isAlive()) {
      List<ProcessHandle> descendants = process.descendants().toList();
      // Process.destroyForcibly would close standard input first, and wait for a blocked writer.
      process.toHandle().destroyForcibly();
      descendants.forEach(ProcessHandle::destroyForcibly);
    }
  }

  /** Kills the child if it still runs, and waits until it is gone. */
  @Override
  public void close() {
    if (process.isAlive()) {
      kill(failure(ErrorCode.CANCELLED, "was stopped"));
    }
    process.onExit().join();
  }

  private <T> T exchange(InputWriter input, OutputReader<T> reader) {
    CompletableFuture<?> written = CompletableFuture.runAsync(() -> feed(input), Workers.pool());
    CompletableFuture<T> read = CompletableFuture.supplyAsync(() -> drain(reader), Workers.pool());
    try {
      waitFor(CompletableFuture.allOf(written, read));
    } finally {
      // The caller may free what the two use as soon as this returns.
      CompletableFuture.allOf(written, read).exceptionally(_ -> null).join();
    }
    await();
    Workers.await(written);
    return Workers.await(read);
  }

  private void feed(InputWriter input) {
    try (OutputStream stdin = stdin()) {
      try {
        input.write(stdin);
      } catch (IOException | RuntimeException e) {
        // Before the input is closed, or the child would take it for whole.
        killUnlessEnding(e);
        throw e;
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private <T> T drain(OutputReader<T> reader) {
    try (InputStream stdout = stdout()) {
      try {
        T result = reader.read(stdout);
        stdout.transferTo(OutputStream.nullOutputStream());
        return result;
      } catch (IOException | RuntimeException e) {
        killUnlessEnding(e);
        throw e;
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** If a stream failed because the child is ending, the child's own message says more. */
  private void killUnlessEnding(Exception failure) {
    CompletableFuture<Boolean> ended = process.onExit().thenApply(_ -> true);
    if (!ended.completeOnTimeout(false, 5 * POLL_MILLIS, MILLISECONDS).join()) {
      kill(
          failure instanceof IOException e
              ? new UncheckedIOException(e)
              : (RuntimeException) failure);
    }
  }

  private void waitFor(CompletableFuture<?> event) {
    try {
      while (!event.isDone()) {
        settings.whileWaiting.run();
        try {
          event.get(POLL_MILLIS, MILLISECONDS);
        } catch (TimeoutException | ExecutionException _) {
          // The loop's condition tells the two apart, and the caller reads the result.
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      ReelhouseException cancelled = failure(ErrorCode.CANCELLED, "was cancelled");
      kill(cancelled);
      throw cancelled;
    } catch (RuntimeException e) {
      kill(e);
      throw e;
    }
  }

  private void supervise() throws IOException {
    Workers.pool().execute(this::keepStderrTail);
    try {
      Reaper.add(pid());
    } catch (IOException e) {
      close();
      throw e;
    } finally {
      Workers.pool().execute(this::enforceLimits);
    }
    try {
      // When the machine or container runs out of memory, Linux then kills the child first.
      Files.writeString(Path.of("/proc/" + pid() + "/oom_score_adj"), "1000");
    } catch (IOException _) {
      // It has ended already, or this is not Linux.
    }
  }

  private void keepStderrTail() {
    byte[] buffer = new byte[2 * TAIL_BYTES];
    int size = 0;
    try (InputStream stderr = process.getErrorStream()) {
      for (int count; (count = stderr.read(buffer, size, TAIL_BYTES)) >= 0; ) {
        settings.stderrCopy.write(buffer, size, count);
        int kept = Math.min(size + count, TAIL_BYTES);
        System.arraycopy(buffer, size + count - kept, buffer, 0, kept);
        size = kept;
        stderrTail = new String(buffer, 0, size, UTF_8);
      }
    } catch (IOException _) {
      // The pipe was closed, so the tail is complete.
    } finally {
      stderrEnded.complete(true);
    }
  }

  private void enforceLimits() {
    List<ProcessHandle> descendants = List.of();
    try {
      long nextListing = 1;
      for (long poll = 1; !process.waitFor(POLL_MILLIS, MILLISECONDS); poll++) {
        // A listing reads every process of the machine, so it is made ever less often.
        if (poll == nextListing) {
          descendants = process.descendants().toList();
          nextListing += Math.min(poll, MAX_POLLS_PER_LISTING);
        }
        long resident =
            residentBytes(pid())
                + descendants.stream().mapToLong(p -> residentBytes(p.pid())).sum();
        if (resident > settings.memoryLimitBytes) {
          kill(
              failure(
                  ErrorCode.LIMIT_EXCEEDED,
                  "needed more than its %d MiB of memory"
                      .formatted(settings.memoryLimitBytes >> 20)));
        } else if (settings.timeLimit instanceof Duration limit
            && System.nanoTime() - startNanos > limit.toNanos()) {
          kill(
              failure(
                  ErrorCode.DEADLINE_EXCEEDED,
                  "did not finish within %d s".formatted(limit.toSeconds())));
        }
      }
    } catch (InterruptedException e) {
      close();
    } finally {
      descendants.forEach(ProcessHandle::destroyForcibly);
      Reaper.remove(pid());
    }
  }

  /** 0 for a process that has ended, and where there is no {@code /proc}. */
  private static long residentBytes(long pid) {
    try {
      Matcher lines =
          RESIDENT.matcher(
              new String(Files.readAllBytes(Path.of("/proc/" + pid + "/status")), UTF_8));
      long kibibytes = 0;
      // RssAnon comes after VmRSS, where the kernel reports it.
      while (lines.find()) {
        kibibytes = Long.parseLong(lines.group(2));
      }
      return kibibytes << 10;
    } catch (IOException e) {
      return 0;
    }
  }

  private ReelhouseException failure(ErrorCode code, String what) {
    String tail = stderrTail();
    return new ReelhouseException(
        code,
        "'%s' %s%s".formatted(settings.program.name(), what, tail.isEmpty() ? "" : ": " + tail));
  }
}
