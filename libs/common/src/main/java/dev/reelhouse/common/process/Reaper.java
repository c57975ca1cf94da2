package dev.reelhouse.common.process;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Kills the children of a JVM that was itself killed, and so could run no shutdown hook.
 *
 * <p>One small shell reads lists of process ids from a pipe. The system closes the pipe however the
 * JVM ends, and the shell then kills the last list.
 */
final class Reaper {
  private static final String SCRIPT =
      "trap '' HUP INT TERM; while read -r line; do pids=$line; done;"
          + " for pid in $pids; do kill -KILL -$pid || kill -KILL $pid; done";

  private static final boolean LINUX = System.getProperty("os.name").equals("Linux");
  private static final Set<Long> CHILDREN = new HashSet<>();
  private static @Nullable Process shell;

  private Reaper() {}

  /**
   * On Linux, makes a command lead a process group. What it starts is then killed with it, and
   * Ctrl-C reaches only the JVM, which ends its children in order.
   */
  static List<String> inOwnGroup(List<String> command) {
    List<String> whole = new ArrayList<>(LINUX ? List.of("setsid") : List.of());
    whole.addAll(command);
    return whole;
  }

  static synchronized void add(long pid) throws IOException {
    CHILDREN.add(pid);
    sendList();
  }

  static synchronized void remove(long pid) {
    CHILDREN.remove(pid);
    try {
      sendList();
    } catch (IOException e) {
      // The shell is gone, and its list with it. The next child starts another.
      shell = null;
    }
  }

  private static void sendList() throws IOException {
    if (shell == null || !shell.isAlive()) {
      shell =
          new ProcessBuilder(inOwnGroup(List.of("/bin/sh", "-c", SCRIPT)))
              .redirectOutput(Redirect.DISCARD)
              .redirectError(Redirect.DISCARD)
              .start();
    }
    String line = CHILDREN.stream().map(String::valueOf).collect(joining(" ", "", "\n"));
    shell.getOutputStream().write(line.getBytes(US_ASCII));
    shell.getOutputStream().flush();
  }
}
