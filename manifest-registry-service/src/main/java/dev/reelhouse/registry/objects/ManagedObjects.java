package dev.reelhouse.registry.objects;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.storage.UncachedIo;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Timestamp;
import java.time.Clock;
import java.util.zip.CRC32C;
import java.util.zip.CheckedInputStream;
import org.jspecify.annotations.Nullable;
import org.springframework.context.event.EventListener;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.util.FileSystemUtils;

/** Puts files into managed storage. Each has its row first, so none can be forgotten there. */
@Component
public final class ManagedObjects {
  private static final int READ_BYTES = 1 << 20;

  /** What the database knows of an object. Those that version 0.1.0 wrote have no checksum. */
  private record Expected(long size, @Nullable Long checksum) {}

  private final JdbcClient jdbc;
  private final ObjectStore store;
  private final ObjectCache cache;
  private final AwaitedObjects awaited;
  private final Location root;
  private final Path staging;
  private final Clock clock;

  ManagedObjects(
      JdbcClient jdbc,
      ObjectStore store,
      ObjectCache cache,
      AwaitedObjects awaited,
      StorageSettings settings,
      Clock clock)
      throws IOException {
    this.jdbc = jdbc;
    this.store = store;
    this.cache = cache;
    this.awaited = awaited;
    this.clock = clock;
    root = settings.root();
    staging = settings.cacheDir().resolve("staging");
    // What is here was on its way to storage when the last process died.
    FileSystemUtils.deleteRecursively(staging);
    Files.createDirectories(staging);
  }

  /** A new local path at which to write a file for {@link #put}. */
  public Path stage() {
    return staging.resolve(RandomIds.toHex(RandomIds.next()));
  }

  /** Opens a new file for {@link #put}. */
  public StagedFile create() throws IOException {
    Path path = stage();
    return new StagedFile(path, Files.newOutputStream(path));
  }

  /** The same for a live stream's data, which is mostly not read while a cache would hold it. */
  public StagedFile createUncached() throws IOException {
    if (!root.isLocal()) {
      // The upload reads it at once.
      return create();
    }
    Path path = stage();
    return new StagedFile(path, UncachedIo.create(path));
  }

  /** Deletes a staged file, if {@link #put} has not taken it. */
  public static void discard(Path staged) {
    FileSystemUtils.deleteRecursively(staged.toFile());
  }

  public Location locate(ManagedObject object) {
    return root.resolve(object.path());
  }

  /** Stores a staged file durably. Call it outside a transaction, so that the row commits first. */
  public StoredObject put(ManagedObject object, Path staged) {
    return put(object, staged, checksum(staged));
  }

  /** The same for a file that has been closed. */
  public StoredObject put(ManagedObject object, StagedFile staged) {
    return put(object, staged.path, staged.getChecksum().getValue());
  }

  private StoredObject put(ManagedObject object, Path staged, long checksum) {
    awaited.add(object.id());
    jdbc.sql(
            "INSERT INTO registry.objects (id, path, size, checksum, created_at) VALUES (?, ?, ?, ?, ?)")
        .params(
            object.id(),
            object.path(),
            staged.toFile().length(),
            checksum,
            Timestamp.from(clock.instant()))
        .update();
    cache.keep(object, staged);
    StoredObject stored = store.put(locate(object), staged);
    // If the collector has given up on a slow upload, nobody else knows of the file.
    if (jdbc.sql("SELECT id FROM registry.objects WHERE id = ?")
        .param(object.id())
        .query()
        .listOfRows()
        .isEmpty()) {
      store.delete(locate(object));
      throw new ReelhouseException(
          ErrorCode.CONFLICT, "An upload took so long that upkeep gave it up: " + locate(object));
    }
    return stored;
  }

  /**
   * Reads an object in full, and fails with {@code DAMAGED_DATA} unless it is as it was stored.
   *
   * @return false if only its size could be checked, or if it has been collected
   */
  public boolean verify(ManagedObject object) {
    Expected expected = expected(object);
    if (expected == null) {
      return false;
    }
    String problem = findDamage(locate(object), expected);
    // The collector may have taken it meanwhile.
    if (problem != null && expected(object) != null) {
      throw ReelhouseException.damaged(problem + ": " + locate(object));
    }
    return problem == null && expected.checksum() != null;
  }

  /** Deletes this replica's copies of the objects that are gone. */
  @EventListener(ObjectsErased.class)
  void dropStaleCopies() {
    jdbc.sql(
            """
            SELECT id FROM unnest(?::bigint[]) AS cached (id)
            WHERE NOT EXISTS (SELECT FROM registry.objects o WHERE o.id = cached.id)
            """)
        .param(cache.ids())
        .query((row, _) -> row.getLong("id"))
        .list()
        .forEach(id -> cache.evict(new ManagedObject(id, "")));
  }

  private @Nullable Expected expected(ManagedObject object) {
    return jdbc.sql("SELECT size, checksum FROM registry.objects WHERE id = ?")
        .param(object.id())
        .query((row, _) -> new Expected(row.getLong("size"), row.getObject("checksum", Long.class)))
        .optional()
        .orElse(null);
  }

  private @Nullable String findDamage(Location location, Expected expected) {
    try {
      StoredObject stored = store.stat(location);
      if (stored.size() != expected.size()) {
        return "A file has %d bytes in place of %d".formatted(stored.size(), expected.size());
      }
      return expected.checksum() == null || expected.checksum() == checksum(stored)
          ? null
          : "A file is damaged, as it fails its checksum";
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.NOT_FOUND || e.code() == ErrorCode.SOURCE_CHANGED) {
        return "A file is missing";
      }
      throw e;
    }
  }

  private long checksum(StoredObject stored) {
    CRC32C crc = new CRC32C();
    for (long at = 0; at < stored.size(); at += READ_BYTES) {
      Rpcs.checkNotCancelled();
      crc.update(store.read(stored, at, (int) Math.min(READ_BYTES, stored.size() - at)));
    }
    return crc.getValue();
  }

  private static long checksum(Path staged) {
    try (var in = new CheckedInputStream(Files.newInputStream(staged), new CRC32C())) {
      in.transferTo(OutputStream.nullOutputStream());
      return in.getChecksum().getValue();
    } catch (IOException e) {
      throw stagingFailed(e);
    }
  }

  /** The failure to write a staged file, which is usually a full disk. */
  public static ReelhouseException stagingFailed(IOException cause) {
    return new ReelhouseException(
        ErrorCode.STORAGE_FAILURE,
        "Cannot write to the server's cache folder: " + cause.getMessage(),
        cause);
  }
}
