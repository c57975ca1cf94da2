package dev.reelhouse.common.process;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@Timeout(120)
class ChildProcessTest {
  private static ChildProcess.Builder shell(String script) {
    return ChildProcess.of(new Program("sh", null, "Install a shell.")).arguments("-c", script);
  }

  private static void assertFails(Runnable work, ErrorCode code, String... parts) {
    assertThatThrownBy(work::run)
        .hasMessageContainingAll(parts)
        .isInstanceOfSatisfying(
            ReelhouseException.class, e -> assertThat(e.code()).isEqualTo(code));
  }

  @Test
  void streamsMoreThanAPipeHoldsInBothDirections() {
    byte[] bytes = new byte[3 << 20];
    assertThat(shell("cat").input(in -> in.write(bytes)).run(InputStream::readAllBytes))
        .hasSize(bytes.length);
  }

  @Test
  void aMissingProgramSaysWhatToInstall() {
    Program missing = new Program("no-such-program", null, "Install it with apt.");
    assertFails(
        ChildProcess.of(missing)::run, ErrorCode.FAILED_PRECONDITION, "on PATH", "with apt");
  }

  @Test
  void aFailureCarriesTheEndOfStandardError() {
    assertFails(
        shell("seq 100000 >&2; echo the cause >&2; exit 3")
                .failureCode(ErrorCode.DAMAGED_DATA)
                .input(in -> in.write(new byte[1 << 20]))
            ::run,
        ErrorCode.DAMAGED_DATA,
        "exit status 3",
        "100000\nthe cause");
  }

  @Test
  void endsAtTheTimeLimit() {
    assertFails(
        shell("sleep 600; true").timeLimit(Duration.ofMillis(200))::run,
        ErrorCode.DEADLINE_EXCEEDED,
        "did not finish");
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void endsAtTheMemoryLimitOfAGrandchild() {
    assertFails(
        shell("(head -c 80000000 /dev/zero; sleep 600) | tail").memoryLimitBytes(32 << 20)::run,
        ErrorCode.LIMIT_EXCEEDED,
        "32 MiB");
  }

  @Test
  void aCheckCancelsByThrowing() {
    Runnable cancel =
        () -> {
          throw new ReelhouseException(ErrorCode.CANCELLED, "no longer wanted");
        };
    assertFails(
        shell("exec sleep 600").whileWaiting(cancel)::run, ErrorCode.CANCELLED, "no longer wanted");
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void aGrandchildDoesNotOutliveAKilledJvm() throws Exception {
    Process jvm =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-cp",
                System.getProperty("java.class.path"),
                Parent.class.getName())
            .start();
    Path status = Path.of("/proc", jvm.inputReader().readLine(), "status");
    assertThat(runs(status)).isTrue();
    jvm.destroyForcibly();
    while (runs(status)) {
      Thread.sleep(20);
    }
  }

  private static boolean runs(Path status) {
    try {
      return !Files.readString(status).contains("zombie");
    } catch (IOException e) {
      return false;
    }
  }

  static final class Parent {
    public static void main(String[] arguments) throws IOException {
      ChildProcess child =
          ChildProcess.of(new Program("sh", null, ""))
              .arguments("-c", "sleep 600 & echo $!; wait")
              .start();
      System.out.println(
          new BufferedReader(new InputStreamReader(child.stdout(), UTF_8)).readLine());
      child.await();
    }
  }
}
