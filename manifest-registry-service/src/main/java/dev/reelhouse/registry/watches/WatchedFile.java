package dev.reelhouse.registry.watches;

import com.google.common.base.Splitter;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskState;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What a watch last saw of a file or of a folder that is one source, and what came of it.
 *
 * @param seenAtMillis when it was first seen with this size and tag
 * @param taskId the tasks that are indexing or converting it, with spaces between them
 * @param retryAtMillis when a file that could not be read is next tried, or 0
 */
record WatchedFile(
    String url,
    long size,
    String etag,
    long seenAtMillis,
    State state,
    @Nullable String message,
    @Nullable String taskId,
    long retryAtMillis) {
  private static final long LONGEST_RETRY_MILLIS = Duration.ofHours(1).toMillis();

  enum State {
    WAITING,
    INDEXING,
    REGISTERED,
    FAILED,
    /** Gone, and still registered because the watch does not prune. */
    MISSING,
    /** Gone together with most other files, and still registered until a user confirms. */
    HELD,
    /** Was held, and is pruned at the next poll if it is still gone. */
    CONFIRMED;

    boolean isGone() {
      return this == MISSING || this == HELD || this == CONFIRMED;
    }
  }

  static WatchedFile seen(StoredObject object, Instant now) {
    return new WatchedFile(
        object.location().toString(),
        object.size(),
        object.etag(),
        now.toEpochMilli(),
        State.WAITING,
        null,
        null,
        0);
  }

  boolean isSameAs(StoredObject object) {
    return !state.isGone() && size == object.size() && etag.equals(object.etag());
  }

  /** Whether this poll is to read it. */
  boolean isDue(Instant now) {
    return retryAtMillis == 0 ? state == State.WAITING : retryAtMillis <= now.toEpochMilli();
  }

  WatchedFile in(State next, @Nullable String why) {
    return new WatchedFile(url, size, etag, seenAtMillis, next, why, null, 0);
  }

  List<String> taskIds() {
    return taskId == null ? List.of() : Splitter.on(' ').splitToList(taskId);
  }

  WatchedFile waitingFor(Collection<String> tasks) {
    String ids = String.join(" ", tasks);
    return new WatchedFile(url, size, etag, seenAtMillis, State.INDEXING, null, ids, 0);
  }

  /** What comes of it by all the tasks of its registration. The first to have failed counts. */
  WatchedFile after(List<TaskState> tasks) {
    if (tasks.stream().anyMatch(task -> task.status() == Task.Status.PENDING)) {
      return this;
    }
    for (TaskState task : tasks) {
      if (task.status() != Task.Status.SUCCESS) {
        boolean cancelled = task.status() == Task.Status.CANCELLED;
        return in(State.FAILED, cancelled ? "Its task was cancelled" : task.message());
      }
    }
    return in(
        State.REGISTERED,
        tasks.stream().map(TaskState::message).filter(Objects::nonNull).findFirst().orElse(null));
  }

  /** A failure of the file's own content stands until the file changes. Others are tried again. */
  WatchedFile failed(ReelhouseException failure, Instant now) {
    String why = failure.getMessage();
    if (etag.equals(StoredObject.BROKEN_LINK)) {
      // A link that is mended is listed with another tag.
      return in(State.FAILED, why);
    }
    long nowMillis = now.toEpochMilli();
    return switch (failure.code()) {
      // Waiting as long as the file has waited already doubles the pause each time.
      case STORAGE_FAILURE, SOURCE_CHANGED, NOT_FOUND, BUSY ->
          retrying(
              State.WAITING,
              why,
              nowMillis + Math.clamp(nowMillis - seenAtMillis, 0, LONGEST_RETRY_MILLIS));
      // Restoring an archived object, or granting access to it, leaves its tag as it is.
      case FAILED_PRECONDITION, PERMISSION_DENIED ->
          retrying(State.FAILED, why, nowMillis + LONGEST_RETRY_MILLIS);
      default -> in(State.FAILED, why);
    };
  }

  private WatchedFile retrying(State next, String why, long atMillis) {
    return new WatchedFile(url, size, etag, seenAtMillis, next, why, null, atMillis);
  }
}
