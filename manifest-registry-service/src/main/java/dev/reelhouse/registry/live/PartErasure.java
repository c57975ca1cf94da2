package dev.reelhouse.registry.live;

import dev.reelhouse.service.Rpcs;
import java.util.HashSet;
import java.util.Set;
import org.springframework.stereotype.Component;

/** Removes a segment's bytes from the files of live parts, which it shares with other streams. */
@Component
public final class PartErasure {
  private final PartFiles files;
  private final StreamRows streams;
  private final StreamCompaction compaction;

  PartErasure(PartFiles files, StreamRows streams, StreamCompaction compaction) {
    this.files = files;
    this.streams = streams;
    this.compaction = compaction;
  }

  /**
   * Drops the parts that a segment has now, moves those of other streams out of their files, and
   * deletes the files. Reads that began with any of these parts fail. It may be repeated.
   *
   * <p>Call it outside any transaction, and before erasing the segment's layers: a compaction may
   * turn parts into a layer meanwhile. What an open stream sends from now on is stored as usual.
   */
  public void erase(long storageId, String segmentId) {
    Set<Long> objectIds = new HashSet<>(files.filesOf(storageId, segmentId));
    for (int round = 0; !objectIds.isEmpty(); round++) {
      Rpcs.checkNotCancelled();
      for (StreamRows.LiveStream other : streams.withOpenPartsIn(objectIds)) {
        if (other.dataset().storageId() != storageId || !other.segmentId().equals(segmentId)) {
          compaction.moveOut(other, objectIds);
        }
      }
      files.deleteIn(objectIds, storageId, segmentId);
      // Meanwhile another dataset may have committed its part of a file, or a merge a new file.
      objectIds.retainAll(files.stillStored(objectIds));
      if (round == 0) {
        objectIds.addAll(files.filesOf(storageId, segmentId));
      }
    }
  }
}
