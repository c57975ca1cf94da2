package dev.reelhouse.cli.deploy;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/**
 * Makes durable what another program has written to a folder, whose files only grow or are
 * replaced.
 */
final class FolderSync {
  private record State(long size, FileTime modified) {}

  private final Path root;
  private Map<Path, State> synced = Map.of();

  FolderSync(Path root) {
    this.root = root;
  }

  /** Syncs each file that has changed, and the folder of each new one. Returns what it synced. */
  synchronized Set<Path> sync() throws IOException {
    Map<Path, State> found = list();
    Set<Path> changed = new LinkedHashSet<>();
    found.forEach(
        (path, state) -> {
          if (!state.equals(synced.get(path))) {
            changed.add(path);
          }
          if (!synced.containsKey(path) && !path.equals(root)) {
            changed.add(path.getParent());
          }
        });
    for (Path path : changed) {
      try (FileChannel file = FileChannel.open(path)) {
        file.force(true);
      } catch (NoSuchFileException _) {
        // It has been deleted meanwhile, so nothing of it needs to last.
      }
    }
    synced = found;
    return changed;
  }

  private Map<Path, State> list() throws IOException {
    Map<Path, State> found = new HashMap<>();
    Files.walkFileTree(
        root,
        new SimpleFileVisitor<>() {
          @Override
          public FileVisitResult preVisitDirectory(Path folder, BasicFileAttributes attributes) {
            return visitFile(folder, attributes);
          }

          @Override
          public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) {
            if (!attributes.isOther()) {
              found.put(file, new State(attributes.size(), attributes.lastModifiedTime()));
            }
            return FileVisitResult.CONTINUE;
          }

          @Override
          public FileVisitResult visitFileFailed(Path file, IOException e) throws IOException {
            if (e instanceof NoSuchFileException || file.endsWith("lost+found")) {
              return FileVisitResult.CONTINUE;
            }
            throw e;
          }
        });
    return found;
  }
}
