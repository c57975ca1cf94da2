package dev.reelhouse.registry.live;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.Task;
import java.time.Duration;
import org.springframework.stereotype.Component;

/** Tells users, through a dataset's tasks, of streams that did not end well. */
@Component
final class StreamOutcomes {
  /** The kind of these tasks, and the name of a stream's commits. */
  static final String KIND = "stream";

  private record Note(long storageId, String segmentId, String message) {}

  private final Tasks tasks;

  /** A relay that is refused keeps trying, which must not bury the other tasks. */
  private final Cache<Note, Boolean> recent =
      Caffeine.newBuilder().maximumSize(1000).expireAfterAccess(Duration.ofMinutes(1)).build();

  StreamOutcomes(Tasks tasks) {
    this.tasks = tasks;
  }

  void note(DatasetRef dataset, String segmentId, Task.Status status, String message) {
    Note note = new Note(dataset.storageId(), segmentId, message);
    if (recent.getIfPresent(note) == null) {
      tasks.submit(dataset.storageId(), Task.ended(KIND, segmentId, status, message));
      recent.put(note, true);
    }
  }
}
