package dev.reelhouse.registry.sources;

import java.nio.file.Path;

/** What a format works with while it converts one segment. One thread may write at a time. */
public interface Conversion {
  /** Adds a chunk to the layer, given as an uncompressed IPC stream. */
  void write(byte[] chunk);

  /** Which topics or features the user wants. */
  TopicSelection topics();

  /** An empty local folder, which is deleted afterwards whatever happens. */
  Path scratch();

  /** Counts source bytes as read. Throws if the task was cancelled. Any thread may call it. */
  void advance(long bytes);

  /** Tells the user, in the task's message, of something that was left out or left undecoded. */
  void warn(String sentence);

  /** Makes the layer show as truncated. */
  void markTruncated();

  /** Stores a short text with the layer, for {@link OpenSource#wasEdited}. */
  void keepReceipt(String receipt);
}
