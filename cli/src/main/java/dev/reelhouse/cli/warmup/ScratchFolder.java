package dev.reelhouse.cli.warmup;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.springframework.util.FileSystemUtils;

/**
 * A private folder that goes when it is closed or the JVM ends, and takes its PostgreSQL with it.
 *
 * <p>A shell waits on a pipe, which the system closes however the JVM ends. PostgreSQL is asked to
 * quit, and is not killed like other child processes, since that would leak its shared memory.
 */
final class ScratchFolder implements AutoCloseable {
  private static final String PREFIX = "warm-up-";
  private static final String REMOVER =
      """
      trap '' HUP INT TERM
      read -r _
      for attempt in 1 2 3 4 5 6 7 8 9 10; do
        if read -r pid <"$1/postgres/data/postmaster.pid" && kill -QUIT "$pid"; then
          sleep 0.3
        elif rm -rf "$1"; then
          exit
        fi
      done
      rm -rf "$1"
      """;

  private final Path path;
  private final Process remover;

  ScratchFolder(Path parent) throws IOException {
    path = Files.createTempDirectory(parent, PREFIX).toRealPath();
    remover =
        new ProcessBuilder("/bin/sh", "-c", REMOVER, "sh", path.toString())
            .redirectOutput(Redirect.DISCARD)
            .redirectError(Redirect.DISCARD)
            .start();
  }

  /** Removes what a power cut left, or a kill that took the shell too. */
  static void removeLeftovers(Path parent) throws IOException {
    try (DirectoryStream<Path> left = Files.newDirectoryStream(parent, PREFIX + "*")) {
      for (Path folder : left) {
        // This does not throw if the last JVM's shell is still removing the same files.
        FileSystemUtils.deleteRecursively(folder.toFile());
      }
    }
  }

  Path resolve(String name) {
    return path.resolve(name);
  }

  Path postgres() {
    return resolve("postgres");
  }

  @Override
  public void close() throws IOException {
    remover.getOutputStream().close();
    remover.onExit().join();
  }
}
