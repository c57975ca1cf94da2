package dev.reelhouse.storage;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.IOException;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.time.Instant;
import java.util.regex.Pattern;

/** Clears away what a client that left, or a process that died, had in a scratch folder. */
public final class Leftovers {
  private static final Pattern UNFINISHED_PUT = Pattern.compile("\\.\\p{XDigit}{16}\\.tmp");

  private Leftovers() {}

  public static void delete(Path folder, Duration olderThan) throws IOException {
    Instant cutoff = Instant.now().minus(olderThan);
    for (Path item : MoreFiles.listFiles(folder)) {
      try {
        if (Files.getLastModifiedTime(item).toInstant().isBefore(cutoff)) {
          MoreFiles.deleteRecursively(item, RecursiveDeleteOption.ALLOW_INSECURE);
        }
      } catch (NoSuchFileException e) {
        // Its owner, or another sweep, has just deleted it.
      }
    }
  }

  /** Deletes, at any depth, the temporary files of puts whose process died. */
  public static void deleteUnfinishedPuts(Path folder, Duration olderThan) throws IOException {
    Instant cutoff = Instant.now().minus(olderThan);
    Files.walkFileTree(
        folder,
        new SimpleFileVisitor<>() {
          @Override
          public FileVisitResult visitFile(Path file, BasicFileAttributes attributes)
              throws IOException {
            if (UNFINISHED_PUT.matcher(file.getFileName().toString()).matches()
                && attributes.lastModifiedTime().toInstant().isBefore(cutoff)) {
              Files.deleteIfExists(file);
            }
            return FileVisitResult.CONTINUE;
          }

          @Override
          public FileVisitResult visitFileFailed(Path file, IOException e) {
            // Mostly a put that has just finished.
            return FileVisitResult.CONTINUE;
          }
        });
  }
}
