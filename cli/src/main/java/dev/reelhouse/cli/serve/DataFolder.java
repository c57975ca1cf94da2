package dev.reelhouse.cli.serve;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.StoredUrls;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Where {@code serve} keeps everything. It belongs to one process until it is closed. */
public final class DataFolder implements AutoCloseable {
  static final String DEFAULT = ".reelhouse";

  private static final String FORMAT = "1";
  private static final Set<String> BEFORE_FIRST_USE = Set.of("lock", "lost+found", "partial");

  private final Path path;
  private final FileChannel lock;

  private DataFolder(Path path, FileChannel lock) {
    this.path = path;
    this.lock = lock;
  }

  /** Creates the folder if need be, and locks it. */
  public static DataFolder open(Path given) {
    Path path = given.toAbsolutePath();
    try {
      Files.createDirectories(path);
      checkFormat(path);
      Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rwx------"));
      FileChannel lock =
          FileChannel.open(
              path.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
      if (lock.tryLock() == null) {
        lock.close();
        throw refused("Another server is using the data folder " + path + "; pass --data-dir");
      }
      DataFolder folder = new DataFolder(path.toRealPath(), lock);
      if (!Files.exists(path.resolve("format"))) {
        folder.write("format", FORMAT);
        folder.write(".gitignore", "*");
      }
      return folder;
    } catch (IOException e) {
      throw unusable(path, e);
    }
  }

  private static void checkFormat(Path path) throws IOException {
    if (Files.exists(path.resolve("format"))) {
      String format = Files.readString(path.resolve("format")).strip();
      if (!format.equals(FORMAT)) {
        throw refused(
            "This release reads data folders of format %s, but %s has format %s"
                .formatted(FORMAT, path, format));
      }
      return;
    }
    try (Stream<Path> files = Files.list(path)) {
      if (!files.allMatch(file -> BEFORE_FIRST_USE.contains(file.getFileName().toString()))) {
        throw refused("A new data folder must be empty, and " + path + " holds other files");
      }
    }
  }

  Path path() {
    return path;
  }

  Path postgres() {
    return path.resolve("postgres");
  }

  Path cache() {
    return path.resolve("cache");
  }

  /** Managed storage. The database names files in it, so the first start decides where it is. */
  Location storage(@Nullable Location asked) {
    Path note = path.resolve("storage-url");
    StoredUrls urls = new StoredUrls(new Location.File(path));
    Location inside = new Location.File(path.resolve("storage"));
    try {
      if (!Files.exists(postgres()) && asked != null) {
        write("storage-url", urls.toStored(AllowedRoots.resolve(asked).toString()));
      }
      Location kept =
          Files.exists(note) ? Location.parse(urls.toUrl(Files.readString(note).strip())) : inside;
      if (asked != null
          && !AllowedRoots.resolve(asked)
              .resolve("")
              .equals(AllowedRoots.resolve(kept).resolve(""))) {
        throw refused(
            "This data folder keeps its files in %s; leave out --storage, or pass a new --data-dir"
                .formatted(kept));
      }
      return kept;
    } catch (IOException e) {
      throw unusable(path, e);
    }
  }

  private void write(String name, String line) throws IOException {
    Path partial = path.resolve("partial");
    Files.deleteIfExists(partial);
    Files.writeString(partial, line + "\n", StandardOpenOption.CREATE, StandardOpenOption.SYNC);
    Files.move(partial, path.resolve(name), StandardCopyOption.ATOMIC_MOVE);
  }

  @Override
  public void close() {
    try {
      lock.close();
    } catch (IOException e) {
      throw unusable(path, e);
    }
  }

  private static ReelhouseException unusable(Path path, IOException e) {
    return refused("Cannot use " + path + " as the data folder: " + e);
  }

  private static ReelhouseException refused(String message) {
    return new ReelhouseException(ErrorCode.FAILED_PRECONDITION, message);
  }
}
