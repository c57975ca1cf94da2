package dev.reelhouse.catalog.tables;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.storage.Location;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/** The files of a Lance table. Lance does not sync what it writes to a disk, so this does. */
final class TableFiles {
  private static final int SYNC_THREADS = 8;

  private TableFiles() {}

  /** Makes the manifests of versions {@code first} to {@code last} durable. On S3 they are. */
  static void syncVersions(Location table, long first, long last) {
    if (table instanceof Location.File(Path folder)) {
      sync(
          table,
          LongStream.rangeClosed(first, last)
              .mapToObj(
                  version ->
                      Files.exists(folder.resolve(Manifests.path(version)))
                          ? Manifests.path(version)
                          : Manifests.oldPath(version))
              .collect(Collectors.toSet()));
    }
  }

  /** Syncs files, and the table's folders that hold them. */
  static void sync(Location table, Set<String> files) {
    if (table instanceof Location.File(Path folder) && !files.isEmpty()) {
      Set<Path> paths = new LinkedHashSet<>();
      for (String file : files) {
        for (Path path = folder.resolve(file);
            path != null && path.startsWith(folder);
            path = path.getParent()) {
          paths.add(path);
        }
      }
      Workers.forEach(List.copyOf(paths), SYNC_THREADS, TableFiles::sync);
    }
  }

  /** Syncs the folders above a new table, any of which Lance may just have made. */
  static void syncParents(Location table) {
    if (table instanceof Location.File(Path folder)) {
      for (Path path = folder.getParent();
          path != null && Files.isWritable(path);
          path = path.getParent()) {
        sync(path);
      }
    }
  }

  private static void sync(Path path) {
    try (FileChannel channel = FileChannel.open(path)) {
      channel.force(true);
    } catch (IOException e) {
      throw new ReelhouseException(
          ErrorCode.STORAGE_FAILURE, "Could not sync " + path + ": " + e, e);
    }
  }
}
