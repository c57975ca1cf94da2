package dev.reelhouse.gateway.uploads;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.Scope;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.MultipartUploads;
import dev.reelhouse.storage.SignedPut;
import dev.reelhouse.storage.Storage;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;
import org.springframework.util.unit.DataSize;

/** Where uploads go, and how large they may be. */
@Component
public final class UploadArea {
  /** The name of the one storage location. */
  static final String ALIAS = "default";

  /** The folder of managed storage on a disk that holds the parts of unfinished uploads. */
  static final String PARTS_FOLDER = "upload-parts";

  private static final int MAX_KEY_CHARS = 800;
  private static final Pattern KEY_PART = Pattern.compile("(?!\\.)[\\w.-]{1,255}(?<!\\.)");

  private final Location managed;
  private final MultipartUploads multipart;
  private final long maxBytes;

  UploadArea(
      StorageSettings settings,
      Storage storage,
      @Value("${reelhouse.max-upload-size:256GB}") DataSize maxSize) {
    managed = settings.root();
    multipart = storage.multipart(settings.root().resolve(PARTS_FOLDER));
    maxBytes = maxSize.toBytes();
  }

  /** Throws unless a request names no storage location, or the one there is. */
  public static void checkAlias(String alias) {
    if (!alias.isEmpty() && !alias.equals(ALIAS)) {
      throw ReelhouseException.invalid(
          "unknown storage location '" + alias + "': this server has only '" + ALIAS + "'");
    }
  }

  /** Tokens that are limited to the same entries share a folder, and see nothing outside it. */
  Location folder() {
    return Scope.current().uploads(managed);
  }

  Location target(String key) {
    if (key.length() > MAX_KEY_CHARS
        || !Stream.of(key.split("/", -1)).allMatch(KEY_PART.asMatchPredicate())) {
      throw ReelhouseException.invalid(
          ("invalid object key: use up to %d ASCII letters, digits, '.', '-' and '_', with '/'"
                  + " between names that neither start nor end with '.': '%s'")
              .formatted(MAX_KEY_CHARS, key));
    }
    return folder().resolve(key);
  }

  MultipartUploads multipart() {
    return multipart;
  }

  /** On its way to a bucket, a request's body waits in the cache folder, which is small. */
  long maxSingleRequestBytes() {
    return managed.isLocal() ? maxBytes : Math.min(maxBytes, SignedPut.MAX_BYTES);
  }

  long maxBytes() {
    return maxBytes;
  }
}
