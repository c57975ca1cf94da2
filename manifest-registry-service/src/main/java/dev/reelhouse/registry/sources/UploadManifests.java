package dev.reelhouse.registry.sources;

import com.github.benmanes.caffeine.cache.Cache;
import com.google.common.base.Splitter;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.proto.uploads.UploadKey;
import dev.reelhouse.proto.uploads.UploadManifest;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.springframework.stereotype.Component;

/** Reads the manifests that {@code reelhouse upload} sends. They never change. */
@Component
public final class UploadManifests {
  private static final int VERSION = 1;
  private static final int MAX_BYTES = 32 << 20;
  private static final int HEAP_BYTES_PER_FILE = 400;
  private static final Set<String> BAD_NAMES = Set.of("", ".", "..");

  private final ObjectStore store;
  private final Cache<Location, NavigableMap<String, UploadKey>> cache;

  UploadManifests(ObjectStore store, MemoryBudget budget) {
    this.store = store;
    cache =
        budget.cache("upload manifests", (_, files) -> (long) HEAP_BYTES_PER_FILE * files.size());
  }

  NavigableMap<String, UploadKey> files(Location manifest) {
    return cache.get(manifest, this::read);
  }

  Map<String, UploadKey> filesBelow(Location manifest, String folder) {
    return files(manifest).subMap(folder + '/', folder + (char) ('/' + 1));
  }

  /** The uploads that reading a file or a folder needs: its manifest, and its contents. */
  public List<Location> uploadsBehind(UploadedPath path) {
    return Stream.concat(
            Stream.of(path.manifest()),
            Stream.concat(
                    Stream.ofNullable(files(path.manifest()).get(path.path())),
                    filesBelow(path.manifest(), path.path()).values().stream())
                .map(file -> path.uploadFolder().resolve(file.getKey())))
        .toList();
  }

  private NavigableMap<String, UploadKey> read(Location location) {
    StoredObject object = store.stat(location);
    if (object.size() > MAX_BYTES) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "The list of an upload's files may take %d MiB. Upload its folders one by one: %s"
              .formatted(MAX_BYTES >> 20, location));
    }
    UploadManifest manifest;
    try {
      manifest = UploadManifest.parseFrom(store.read(object, 0, (int) object.size()));
    } catch (InvalidProtocolBufferException e) {
      manifest = UploadManifest.getDefaultInstance();
    }
    if (manifest.getVersion() != VERSION
        || !manifest.getFilesByPathMap().entrySet().stream()
            .allMatch(
                file ->
                    staysBelow(file.getKey())
                        && staysBelow(file.getValue().getKey())
                        && file.getValue().getSizeBytes() >= 0)) {
      throw ReelhouseException.damaged("Not an upload manifest of version 1: " + location);
    }
    return new TreeMap<>(manifest.getFilesByPathMap());
  }

  private static boolean staysBelow(String path) {
    return path.indexOf(0) < 0
        && Splitter.on('/').splitToStream(path).noneMatch(BAD_NAMES::contains);
  }
}
