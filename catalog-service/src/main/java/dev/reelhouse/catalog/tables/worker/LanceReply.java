package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.common.ErrorCode;
import java.io.Serializable;
import java.util.Set;

/** What the worker sends during a call. Paths are relative to the table. */
public sealed interface LanceReply extends Serializable {
  /**
   * The worker goes on once the catalog has acknowledged this. The catalog refuses by hanging up.
   */
  sealed interface Step extends LanceReply {}

  /** The worker has opened a version that the call did not name. */
  record Opened(long version) implements Step {}

  /** The worker is about to read these files. */
  record Reading(Set<String> files) implements Step {}

  /** These files are new, have been read back, and must be made durable. */
  record Written(Set<String> files) implements Step {}

  /** No version will ever name these files. */
  record Discarded(Set<String> files) implements Step {}

  /** The worker is about to make the call's last commit, which leaves the table this schema. */
  record Committing(long baseVersion, byte[] schema) implements Step {}

  /** An Arrow IPC stream of one batch. */
  record RowBatch(byte[] stream) implements LanceReply {}

  record Returned(Object result) implements LanceReply {}

  record Failed(ErrorCode code, String message) implements LanceReply {}
}
