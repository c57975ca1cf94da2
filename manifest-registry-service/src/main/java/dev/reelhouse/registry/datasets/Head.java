package dev.reelhouse.registry.datasets;

import dev.reelhouse.common.ReelhouseException;

/**
 * A dataset's row. One that has had no commit has none, and counts as {@link #EMPTY}.
 *
 * @param epoch rises when a pack merge moves the indexes of the dataset's layers
 * @param liveVersion names the open {@link LiveParts}, and is 0 if there are none
 * @param lastLiveVersion the newest live version, which stays when the last open part goes
 */
public record Head(
    long storageId,
    long revision,
    long oldestRevision,
    long epoch,
    long updatedAtNanos,
    int requiredProtocolLevel,
    boolean frozen,
    long liveVersion,
    long lastLiveVersion) {
  static final Head EMPTY = new Head(0, 0, 0, 0, 0, 0, false, 0, 0);

  /** The head that a snapshot of an earlier revision carries. Fails unless that is still kept. */
  public Head asOf(long wanted) {
    return new Head(
        storageId,
        checkKeeps(wanted),
        oldestRevision,
        epoch,
        updatedAtNanos,
        requiredProtocolLevel,
        frozen,
        0,
        0);
  }

  Head withLiveVersion(long version) {
    return new Head(
        storageId,
        revision,
        oldestRevision,
        epoch,
        updatedAtNanos,
        requiredProtocolLevel,
        frozen,
        version,
        version);
  }

  /** Returns the revision if it can still be read. */
  public long checkKeeps(long wanted) {
    if (wanted < oldestRevision || wanted > revision) {
      throw ReelhouseException.notFound(
          "The dataset has no revision %s; it keeps %d to %d"
              .formatted(Long.toUnsignedString(wanted), oldestRevision, revision));
    }
    return wanted;
  }
}
