package dev.reelhouse.registry.collections;

import com.github.benmanes.caffeine.cache.Cache;
import dev.reelhouse.collections.IndexChecksums;
import dev.reelhouse.collections.IndexSettings;
import dev.reelhouse.collections.Workspace;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.objects.ObjectCache;
import dev.reelhouse.service.StorageSettings;
import io.grpc.Context;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.springframework.stereotype.Component;
import org.springframework.util.FileSystemUtils;

/** Moves the files of versions between managed storage and the folders that Lucene works in. */
@Component
public final class IndexFiles {
  private static final int PARALLEL_TRANSFERS = 8;

  private static final int BYTES_PER_VERIFIED_FILE = 200;

  /** A file whose checksum was right when it had this size and time. */
  private record Verified(long objectId, long size, FileTime modified) {}

  private final Cache<Verified, Boolean> verified;
  private final ManagedObjects objects;
  private final ObjectCache cache;
  private final Path scratch;
  private final boolean local;

  IndexFiles(
      ManagedObjects objects, ObjectCache cache, StorageSettings settings, MemoryBudget budget)
      throws IOException {
    verified = budget.cache("verified index files", (_, _) -> BYTES_PER_VERIFIED_FILE);
    this.objects = objects;
    this.cache = cache;
    local = settings.root().isLocal();
    scratch = settings.cacheDir().resolve("indexes");
    FileSystemUtils.deleteRecursively(scratch);
    Files.createDirectories(scratch);
  }

  /**
   * Opens these files to make the next version of them.
   *
   * @param label what errors call their owner
   */
  public Workspace build(
      String label, Map<String, ManagedObject> files, IndexSettings settings, long heapBytes) {
    return open(label, files, folder -> Workspace.forBuilding(folder, settings, heapBytes));
  }

  /** Opens these files to read them. */
  Workspace serve(String label, Map<String, ManagedObject> files, IndexSettings settings) {
    return open(label, files, folder -> Workspace.forServing(folder, settings));
  }

  /** Fails if a file that the workspace was opened on has been damaged since. */
  void verify(String label, Map<String, ManagedObject> files, Workspace workspace) {
    files.forEach((name, object) -> verify(label, workspace.folder().resolve(name), object));
  }

  /** Opens a new folder of links to these files. What {@code open} makes must delete it. */
  private Workspace open(
      String label, Map<String, ManagedObject> files, Function<Path, Workspace> open) {
    Path folder = scratch.resolve(RandomIds.toHex(RandomIds.next()));
    try {
      Workers.forEach(
          List.copyOf(files.entrySet()),
          PARALLEL_TRANSFERS,
          file -> {
            link(label, folder.resolve(file.getKey()), file.getValue());
            verify(label, folder.resolve(file.getKey()), file.getValue());
          });
      return open.apply(folder);
    } catch (RuntimeException e) {
      ManagedObjects.discard(folder);
      throw e;
    }
  }

  /** A hard link keeps a cached copy through its eviction. Local storage may be another disk. */
  private void link(String label, Path link, ManagedObject object) {
    try {
      Files.createDirectories(link.getParent());
      Path file = cache.file(object).toRealPath();
      if (local) {
        Files.createSymbolicLink(link, file);
      } else {
        Files.createLink(link, file);
      }
    } catch (NoSuchFileException e) {
      if (local) {
        throw damaged(label, object, "is missing", e);
      }
      throw new ReelhouseException(
          ErrorCode.STORAGE_FAILURE,
          "A file of the "
              + label
              + " does not fit into reelhouse.cache-size: "
              + objects.locate(object),
          e);
    } catch (IOException e) {
      throw ManagedObjects.stagingFailed(e);
    } catch (ReelhouseException e) {
      throw switch (e.code()) {
        case NOT_FOUND -> damaged(label, object, "is missing", e);
        case DAMAGED_DATA -> damaged(label, object, "fails its checksum", e);
        default -> e;
      };
    }
  }

  /** Reads a file through when it is first used, and again if its size or time changes. */
  private void verify(String label, Path file, ManagedObject object) {
    try {
      BasicFileAttributes now = Files.readAttributes(file, BasicFileAttributes.class);
      Verified state = new Verified(object.id(), now.size(), now.lastModifiedTime());
      if (verified.getIfPresent(state) == null) {
        IndexChecksums.verify(file);
        verified.put(state, true);
      }
    } catch (NoSuchFileException e) {
      throw damaged(label, object, "is missing", e);
    } catch (IOException e) {
      throw ManagedObjects.stagingFailed(e);
    } catch (ReelhouseException e) {
      throw e.code() == ErrorCode.DAMAGED_DATA
          ? damaged(label, object, "fails its checksum", e)
          : e;
    }
  }

  /** Not {@code DAMAGED_DATA}, which tells callers that their input is at fault. */
  private ReelhouseException damaged(
      String label, ManagedObject object, String problem, Exception cause) {
    return new ReelhouseException(
        ErrorCode.FAILED_PRECONDITION,
        "The %s is damaged. `reelhouse index rebuild` repairs an index on a dataset, and a collection needs a backup. A file %s: %s"
            .formatted(label, problem, objects.locate(object)),
        cause);
  }

  /** Commits a workspace that was opened on {@code base}, and stores the files that are new. */
  public Map<String, ManagedObject> store(Workspace workspace, Map<String, ManagedObject> base) {
    Map<String, ManagedObject> files = new ConcurrentHashMap<>();
    Context work = Context.current();
    Workers.forEach(
        workspace.commit(),
        PARALLEL_TRANSFERS,
        file -> {
          String name = file.getFileName().toString();
          work.run(() -> files.put(name, base.containsKey(name) ? base.get(name) : upload(file)));
        });
    return files;
  }

  private ManagedObject upload(Path file) {
    ManagedObject object = ManagedObject.of(RandomIds.next(), "indexes", "lucene");
    Path staged = objects.stage();
    try {
      objects.put(object, Files.createLink(staged, file));
      return object;
    } catch (IOException e) {
      throw ManagedObjects.stagingFailed(e);
    } finally {
      ManagedObjects.discard(staged);
    }
  }
}
