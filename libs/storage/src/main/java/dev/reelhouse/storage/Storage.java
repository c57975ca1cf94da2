package dev.reelhouse.storage;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Files and S3 as one {@link ObjectStore}. The S3 client is made when it is first needed. */
public final class Storage implements ObjectStore, AutoCloseable {
  private final FileStore files;
  private final Supplier<S3Settings> settings;
  private final BucketAccess buckets;
  private volatile @Nullable S3Store s3;

  /** Reaches S3 with the standard AWS configuration. */
  public Storage() {
    this(_ -> true, S3Settings::fromEnvironment, BucketAccess.USUAL);
  }

  /** As above, and a listing of an allowed folder does not enter one that is not allowed. */
  public Storage(AllowedRoots roots, BucketAccess buckets) {
    this(roots::allows, S3Settings::fromEnvironment, buckets);
  }

  public Storage(S3Settings settings, BucketAccess buckets) {
    this(_ -> true, () -> settings, buckets);
  }

  private Storage(
      Predicate<Location.File> allowed, Supplier<S3Settings> settings, BucketAccess buckets) {
    this.buckets = buckets;
    this.files = new FileStore(allowed);
    this.settings = settings;
  }

  @Override
  public StoredObject stat(Location location) {
    return storeOf(location).stat(location);
  }

  @Override
  public Tail readTail(Location location, int length) {
    return storeOf(location).readTail(location, length);
  }

  @Override
  public void read(StoredObject object, List<ByteRange> ranges, ByteBuffer target) {
    for (ByteRange range : ranges) {
      if (range.offset() < 0
          || range.length() < 0
          || range.offset() > object.size() - range.length()) {
        throw ReelhouseException.damaged(
            "%d bytes at offset %d are not within the %d bytes of %s"
                .formatted(range.length(), range.offset(), object.size(), object.location()));
      }
    }
    storeOf(object.location()).read(object, ranges, target);
  }

  /** A store for an object that is read once, and so should stay out of the page cache. */
  public ObjectStore forOneRead(Location location) {
    return location.isLocal() ? files.uncached() : this;
  }

  @Override
  public void list(Location prefix, Consumer<StoredObject> visitor) {
    storeOf(prefix).list(prefix, visitor);
  }

  /**
   * Visits the objects below a folder of the server's own, with the time when each was written. The
   * folder need not exist. It follows no symbolic link, as what lies behind one is somebody else's.
   */
  public void listOwn(Location folder, BiConsumer<StoredObject, Instant> visitor) {
    if (folder.isLocal()) {
      files.listWithoutLinks(folder, visitor);
    } else {
      s3().listWithTimes(folder, visitor);
    }
  }

  @Override
  public StoredObject put(Location location, Path staged) {
    return storeOf(location).put(location, staged);
  }

  @Override
  public void delete(Location location) {
    storeOf(location).delete(location);
  }

  /**
   * On a versioned bucket, removes every version of the objects below a folder that have been
   * deleted. A plain delete only hides them behind a marker.
   *
   * @param spared picks, out of some deleted objects, those whose versions are to stay
   * @return false if the store does not list versions to this server, so that some may remain
   */
  public boolean purgeDeleted(Location folder, Function<List<Location>, Set<Location>> spared) {
    return folder.isLocal() || s3().purgeDeleted((Location.S3) folder, spared);
  }

  /**
   * An HTTP URL from which a client can read an object in S3. An unsigned one does not expire, and
   * needs the client's own credentials or a public bucket.
   */
  public DirectUrl directUrl(StoredObject object, Duration lifetime, boolean signed) {
    if (object.location().isLocal()) {
      throw new ReelhouseException(
          ErrorCode.UNSUPPORTED, "A local file has no direct URL: " + object.location());
    }
    return s3().directUrl(object, lifetime, signed);
  }

  /** Uploads to the store that {@code scratch} is in. A disk keeps the parts in that folder. */
  public MultipartUploads multipart(Location scratch) {
    return scratch instanceof Location.File(Path folder)
        ? new FileMultipart(files, folder)
        : s3().multipart();
  }

  /** Lets a client create an object of this size in S3 itself. It cannot replace one. */
  public SignedPut signPut(Location location, long size, Duration lifetime) {
    return s3().signPut((Location.S3) location, size, lifetime);
  }

  /** Lets a client send a part to S3 itself: of this size, if one is given. */
  public SignedPut signPart(
      MultipartUploads.Upload upload, int number, @Nullable Long size, Duration lifetime) {
    return s3().signPart(upload, number, size, lifetime);
  }

  /**
   * Whether the store at {@code root} refuses to replace an object when told to, on which commits
   * and upload grants rely. Some stores that imitate S3 ignore the condition.
   */
  public boolean honoursConditionalWrites(Location root) {
    return root.isLocal()
        || s3().honoursConditionalWrites((Location.S3) root.resolve("check-" + UUID.randomUUID()));
  }

  /** How this reaches S3, for libraries that bring a client of their own. */
  public S3Settings s3Settings() {
    return s3().settings();
  }

  /** The region that a bucket lies in, for clients that do not follow S3's redirect to it. */
  public String regionOf(String bucket) {
    return s3().regionOf(bucket).id();
  }

  private ObjectStore storeOf(Location location) {
    return location.isLocal() ? files : s3();
  }

  private S3Store s3() {
    S3Store store = s3;
    return store != null ? store : connect();
  }

  private synchronized S3Store connect() {
    if (s3 == null) {
      s3 = new S3Store(settings.get(), buckets);
    }
    return s3;
  }

  @Override
  public synchronized void close() {
    if (s3 != null) {
      s3.close();
    }
  }
}
