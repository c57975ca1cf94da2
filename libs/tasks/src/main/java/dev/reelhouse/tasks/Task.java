package dev.reelhouse.tasks;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.google.protobuf.ByteString;
import dev.reelhouse.common.RandomIds;
import java.time.Duration;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** A task to be submitted. Each option changes this object and returns it. */
public final class Task {
  /** A task is pending until it ends, also while it runs. Clients know only these four. */
  public enum Status {
    PENDING,
    SUCCESS,
    FAILED,
    CANCELLED;

    public String text() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  private final String id = "task_" + RandomIds.toHex(RandomIds.next());
  private final String kind;
  private final String subject;
  private final Status status;
  private final @Nullable String message;
  private final ByteString payload;
  @Nullable String key;
  @Nullable String mutex;
  Duration delay = Duration.ZERO;
  @Nullable Duration interval;
  boolean system;
  long weight = 1;

  private Task(
      String kind, String subject, Status status, @Nullable String message, ByteString payload) {
    this.kind = kind;
    this.subject = subject;
    this.status = status;
    this.message = message;
    this.payload = payload;
  }

  /**
   * Work for the handler of this kind.
   *
   * @param subject what it is about, for people
   * @param payload what the handler needs. It is stored, and the kind is its version: a payload
   *     that the handler of an older release would misread needs a new kind.
   */
  public static Task pending(String kind, String subject, ByteString payload) {
    return new Task(kind, subject, Status.PENDING, null, payload);
  }

  /** The record of work that was done within its call. */
  public static Task ended(String kind, String subject, Status status, @Nullable String message) {
    return new Task(kind, subject, status, message, ByteString.EMPTY);
  }

  /**
   * Removes duplicates. If a task of this kind and key has yet to start, submitting joins it, and
   * the earlier of their two start times holds. One that has started may have missed what the
   * submitter just changed, so the new task is stored, and runs after it.
   */
  @CanIgnoreReturnValue
  public Task key(String key) {
    this.key = key;
    return this;
  }

  /**
   * Of the tasks with this mutex, of any kind, only one is under way in the cluster at a time. It
   * holds the mutex until it ends, so its children must not ask for the same one.
   */
  @CanIgnoreReturnValue
  public Task mutex(String mutex) {
    this.mutex = mutex;
    return this;
  }

  /** It does not start before this time has passed, by the database's clock. */
  @CanIgnoreReturnValue
  public Task after(Duration delay) {
    this.delay = delay;
    return this;
  }

  /** Nobody asked for it, so lists leave it out, and it is forgotten soon after it ends. */
  @CanIgnoreReturnValue
  public Task system() {
    this.system = true;
    return this;
  }

  /** A child's share of its parent's progress, such as its number of layers. The default is 1. */
  @CanIgnoreReturnValue
  public Task weight(long weight) {
    this.weight = weight;
    return this;
  }

  /** The id that it is stored under, unless it joins another task by its key. */
  public String id() {
    return id;
  }

  public String kind() {
    return kind;
  }

  public String subject() {
    return subject;
  }

  public Status status() {
    return status;
  }

  public @Nullable String message() {
    return message;
  }

  public ByteString payload() {
    return payload;
  }

  @Nullable String effectiveMutex() {
    return mutex != null || key == null ? mutex : kind + ":" + key;
  }
}
