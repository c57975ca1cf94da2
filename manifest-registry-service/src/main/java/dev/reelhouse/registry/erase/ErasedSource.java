package dev.reelhouse.registry.erase;

import dev.reelhouse.rrd.RegisteredFile;
import java.util.Objects;

/**
 * A recording to erase, in the file or folder that it was registered from.
 *
 * @param recordingId its store's, or {@link #ONLY_STORE}
 * @param converted the source is not RRD, so layers were converted from it and none reads it
 */
record ErasedSource(String url, String recordingId, boolean converted) {
  static final String ONLY_STORE = "";

  static ErasedSource of(RegisteredFile file) {
    return new ErasedSource(
        file.url(), Objects.requireNonNullElse(file.sharedAs(), ONLY_STORE), file.isConverted());
  }
}
