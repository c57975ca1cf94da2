package dev.reelhouse.registry.watches;

import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.tasks.Task;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * What a watch last saw of a file, and what came of it.
 *
 * @param seenAtMillis when it was first seen with this size and tag
 * @param taskId the task that is indexing it
 */
record WatchedFile(
    String url,
    long size,
    String etag,
    long seenAtMillis,
    State state,
    @Nullable String message,
    @Nullable String taskId) {
  enum State {
    WAITING,
    INDEXING,
    REGISTERED,
    FAILED,
    MISSING
  }

  static WatchedFile seen(StoredObject object, Instant now) {
    return new WatchedFile(
        object.location().toString(),
        object.size(),
        object.etag(),
        now.toEpochMilli(),
        State.WAITING,
        null,
        null);
  }

  boolean isSameAs(StoredObject object) {
    return state != State.MISSING && size == object.size() && etag.equals(object.etag());
  }

  boolean isBrokenLink() {
    return etag.equals(StoredObject.BROKEN_LINK);
  }

  WatchedFile in(State next, @Nullable String why) {
    return new WatchedFile(url, size, etag, seenAtMillis, next, why, null);
  }

  WatchedFile after(String task, Task.Status status, @Nullable String why) {
    return switch (status) {
      case PENDING -> new WatchedFile(url, size, etag, seenAtMillis, State.INDEXING, null, task);
      case SUCCESS -> in(State.REGISTERED, why);
      case FAILED -> in(State.FAILED, why);
      case CANCELLED -> in(State.FAILED, "Its task was cancelled");
    };
  }
}
