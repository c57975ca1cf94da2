package dev.reelhouse.rrd;

import dev.reelhouse.storage.StoredObject;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A file as it was when a layer was registered from it.
 *
 * @param layerId 0 until the layer has one
 * @param indexedBytes where the last complete message ends
 * @param unfinished the file had no end marker, so its writer may still be appending
 * @param sharedAs if the file holds other stores too, the recording id of the layer's own
 * @param checksummed Reelhouse wrote the file, and each chunk in it ends in its own checksum
 * @param conversion set only in the source of a converted layer. {@code url} may then be a folder,
 *     {@code etag} is the segment's identity, and {@code unfinished} says that data was lost.
 */
public record RegisteredFile(
    long layerId,
    String url,
    long size,
    String etag,
    @Nullable String versionId,
    long indexedBytes,
    long fingerprint,
    boolean unfinished,
    @Nullable String sharedAs,
    boolean checksummed,
    @Nullable Converter conversion) {

  /**
   * How a layer was made from a source that is not RRD.
   *
   * @param idStem what the ids of the source's segments start with
   */
  public record Converter(
      String format,
      String version,
      List<String> includedTopics,
      List<String> excludedTopics,
      String idStem) {

    public boolean takesTheSameTopics(Converter other) {
      return includedTopics.equals(other.includedTopics)
          && excludedTopics.equals(other.excludedTopics);
    }
  }

  public boolean isShared() {
    return sharedAs != null;
  }

  public boolean isConverted() {
    return conversion != null;
  }

  public RegisteredFile withLayerId(long id) {
    return with(id, url, size, etag, versionId);
  }

  public RegisteredFile withUrl(String otherUrl) {
    return with(layerId, otherUrl, size, etag, versionId);
  }

  /** The same bytes, as another object or a later version of this one holds them. */
  public RegisteredFile foundIn(StoredObject object) {
    return with(
        layerId, object.location().toString(), object.size(), object.etag(), object.versionId());
  }

  private RegisteredFile with(
      long id, String newUrl, long newSize, String newEtag, @Nullable String version) {
    return new RegisteredFile(
        id,
        newUrl,
        newSize,
        newEtag,
        version,
        indexedBytes,
        fingerprint,
        unfinished,
        sharedAs,
        checksummed,
        conversion);
  }
}
