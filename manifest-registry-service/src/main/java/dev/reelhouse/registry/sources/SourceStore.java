package dev.reelhouse.registry.sources;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.uploads.UploadKey;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;

/** Storage as a format sees it: read-only, within one caller's roots, and with uploaded folders. */
final class SourceStore implements ObjectStore {
  private final ObjectStore store;
  private final AllowedRoots allowed;
  private final UploadManifests manifests;

  SourceStore(ObjectStore store, AllowedRoots allowed, UploadManifests manifests) {
    this.store = store;
    this.allowed = allowed;
    this.manifests = manifests;
  }

  @Override
  public StoredObject stat(Location location) {
    if (UploadedPath.of(location) instanceof UploadedPath path) {
      return describe(location, find(path));
    }
    allowed.check(location);
    return store.stat(location);
  }

  @Override
  public Tail readTail(Location location, int length) {
    StoredObject object = stat(location);
    int count = (int) Math.min(length, object.size());
    return new Tail(object, read(object, object.size() - count, count));
  }

  @Override
  public void read(StoredObject object, List<ByteRange> ranges, ByteBuffer target) {
    if (UploadedPath.of(object.location()) instanceof UploadedPath path) {
      Location file = allowed.check(path.uploadFolder().resolve(find(path).getKey()));
      store.read(new StoredObject(file, object.size(), "", null), ranges, target);
    } else {
      allowed.check(object.location());
      store.read(object, ranges, target);
    }
  }

  @Override
  public void list(Location prefix, Consumer<StoredObject> visitor) {
    if (UploadedPath.of(prefix) instanceof UploadedPath folder) {
      manifests
          .filesBelow(allowed.check(folder.manifest()), folder.path())
          .forEach((path, file) -> visitor.accept(describe(folder.manifest().resolve(path), file)));
    } else {
      allowed.check(prefix);
      store.list(prefix, visitor);
    }
  }

  @Override
  public StoredObject put(Location location, Path staged) {
    throw readOnly(location);
  }

  @Override
  public void delete(Location location) {
    throw readOnly(location);
  }

  private UploadKey find(UploadedPath file) {
    UploadKey found = manifests.files(allowed.check(file.manifest())).get(file.path());
    if (found == null) {
      throw ReelhouseException.notFound("No such file: " + file.manifest().resolve(file.path()));
    }
    return found;
  }

  /** An upload is never replaced, so its key serves as its tag. */
  private static StoredObject describe(Location location, UploadKey file) {
    return new StoredObject(location, file.getSizeBytes(), file.getKey(), null);
  }

  private static ReelhouseException readOnly(Location location) {
    return new ReelhouseException(ErrorCode.UNSUPPORTED, "A source is only read: " + location);
  }
}
