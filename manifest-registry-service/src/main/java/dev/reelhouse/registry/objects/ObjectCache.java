package dev.reelhouse.registry.objects;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.util.concurrent.Striped;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.Workers;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;
import org.springframework.util.unit.DataSize;

/**
 * Managed objects as local files. Those in S3 are copied to a bounded folder, which outlives the
 * process. A file may be deleted at any time, so open or map it at once.
 */
@Component
public final class ObjectCache {
  private static final int PART_BYTES = 8 << 20;
  private static final int PARALLEL_PARTS = 4;

  private final ObjectStore store;
  private final Location root;
  private final Path folder;

  /** The size of each copy in KiB, by file name. */
  private final Cache<String, Integer> copies;

  private final Striped<Lock> locks = Striped.lazyWeakLock(1 << 16);

  ObjectCache(
      ObjectStore store,
      StorageSettings settings,
      @Value("${reelhouse.cache-size:16GB}") String size)
      throws IOException {
    this.store = store;
    root = settings.root();
    folder = Files.createDirectories(settings.cacheDir().resolve("objects"));
    copies =
        Caffeine.newBuilder()
            .maximumWeight(DataSize.parse(size).toKilobytes())
            .<String, Integer>weigher((_, kib) -> kib)
            .evictionListener((name, _, _) -> ManagedObjects.discard(folder.resolve("" + name)))
            .build();
    try (Stream<Path> files = Files.list(folder)) {
      files.forEach(
          file -> {
            if (file.toString().endsWith(".part")) {
              ManagedObjects.discard(file);
            } else {
              note(file);
            }
          });
    }
  }

  /** Whether {@link #file} would answer without a download. */
  public boolean has(ManagedObject object) {
    return root.isLocal() || copies.getIfPresent(name(object)) != null;
  }

  public Path file(ManagedObject object) {
    if (root.resolve(object.path()) instanceof Location.File(Path path)) {
      return path;
    }
    Path copy = folder.resolve(name(object));
    var lock = locks.get(object.id());
    lock.lock();
    try {
      if (!has(object) || !Files.exists(copy)) {
        download(store.stat(root.resolve(object.path())), copy);
      }
      return copy;
    } finally {
      lock.unlock();
    }
  }

  /** Deletes the local copy, if there is one, so that the next use reads storage again. */
  public void evict(ManagedObject object) {
    copies.invalidate(name(object));
    ManagedObjects.discard(folder.resolve(name(object)));
  }

  /** The objects of which there is a copy. */
  long[] ids() {
    return copies.asMap().keySet().stream()
        .filter(name -> name.matches("\\p{XDigit}{16}"))
        .mapToLong(HexFormat::fromHexDigitsToLong)
        .toArray();
  }

  /** Keeps a file that is about to be uploaded, since it is likely to be read soon. */
  void keep(ManagedObject object, Path staged) {
    if (!root.isLocal()) {
      try (FileChannel file = FileChannel.open(staged, StandardOpenOption.WRITE)) {
        file.force(false);
        note(Files.createLink(folder.resolve(name(object)), staged));
      } catch (IOException e) {
        throw ManagedObjects.stagingFailed(e);
      }
    }
  }

  private void download(StoredObject object, Path copy) {
    Path part = copy.resolveSibling(copy.getFileName() + ".part");
    List<Long> offsets =
        LongStream.iterate(0, at -> at < object.size(), at -> at + PART_BYTES).boxed().toList();
    try (FileChannel file =
        FileChannel.open(part, StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
      Workers.forEach(offsets, PARALLEL_PARTS, offset -> downloadPart(object, offset, file));
      // A copy that a power cut left half written would be trusted after the restart.
      file.force(false);
      note(Files.move(part, copy, StandardCopyOption.ATOMIC_MOVE));
    } catch (IOException e) {
      throw ManagedObjects.stagingFailed(e);
    } finally {
      ManagedObjects.discard(part);
    }
  }

  private void downloadPart(StoredObject object, long offset, FileChannel file) {
    ByteBuffer bytes =
        store.read(object, offset, (int) Math.min(PART_BYTES, object.size() - offset));
    try {
      while (bytes.hasRemaining()) {
        file.write(bytes, offset + bytes.position());
      }
    } catch (IOException e) {
      throw ManagedObjects.stagingFailed(e);
    }
  }

  private void note(Path copy) {
    copies.put(copy.getFileName().toString(), Math.toIntExact(copy.toFile().length() / 1024 + 4));
  }

  private static String name(ManagedObject object) {
    return RandomIds.toHex(object.id());
  }
}
