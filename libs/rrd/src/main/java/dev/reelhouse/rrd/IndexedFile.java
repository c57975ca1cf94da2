package dev.reelhouse.rrd;

import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.util.List;

/**
 * The stores of a file, and what identifies the bytes that they were found in.
 *
 * @param indexedBytes where the last complete message ends; less than the size if it is truncated
 * @param unfinished the file has no end marker, so its writer may still be appending
 * @param checksummed {@link RrdWriter} wrote the file, so each chunk has a {@link FrameChecksum}
 */
public record IndexedFile(
    StoredObject object,
    List<IndexedStore> stores,
    long indexedBytes,
    long fingerprint,
    boolean unfinished,
    boolean checksummed) {

  /** A file that {@link RrdWriter} finished, now that it is in storage. */
  public static IndexedFile written(ObjectStore storage, StoredObject object, IndexedStore store) {
    return written(storage, object, List.of(store));
  }

  /** The same for a file of {@link SharedRrdWriter}. */
  public static IndexedFile written(
      ObjectStore storage, StoredObject object, List<IndexedStore> stores) {
    ByteRange tail = LayerFile.fingerprintRange(object.size());
    long fingerprint = Frames.hash(storage.read(object, tail.offset(), tail.length()));
    return new IndexedFile(object, stores, object.size(), fingerprint, false, true);
  }

  /** Where one of the stores is read from. The layer id is left unset. */
  public RegisteredFile locate(IndexedStore store) {
    return new RegisteredFile(
        0,
        object.location().toString(),
        object.size(),
        object.etag(),
        object.versionId(),
        indexedBytes,
        fingerprint,
        unfinished,
        stores.size() > 1 ? store.id().getRecordingId() : null,
        checksummed,
        null);
  }
}
