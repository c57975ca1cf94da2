package dev.reelhouse.registry.search;

import dev.reelhouse.tasks.Lease;
import java.util.function.BiConsumer;

/**
 * What a build of an index may use, and whom it answers to. Any thread may call it.
 *
 * @param progress is told how many layers have been read, and of how many
 */
record BuildContext(long heapBytes, Runnable checkCancelled, BiConsumer<Long, Long> progress) {
  static BuildContext of(long heapBytes, Lease lease) {
    return new BuildContext(heapBytes, lease::check, lease::progress);
  }

  /**
   * For catching up, which goes on if the search that began it is cancelled: the next search would
   * have to do it all again.
   */
  static BuildContext unattended(long heapBytes) {
    return new BuildContext(heapBytes, () -> {}, (_, _) -> {});
  }
}
