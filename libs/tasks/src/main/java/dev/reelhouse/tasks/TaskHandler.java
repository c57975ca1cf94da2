package dev.reelhouse.tasks;

import java.util.function.Consumer;

/**
 * Runs the tasks of one kind. Every bean of this type is found by the {@link TaskRunner}.
 *
 * <p>A handler runs outside any transaction, for the user who submitted the task, but without the
 * limits of their token: check those when the task is submitted. It may be run again after a crash,
 * and a replica that was frozen may still be running it. So it either is idempotent, or calls its
 * {@link Lease} in the transaction that commits its work.
 */
public interface TaskHandler {
  /** A handler that reserves what its class usually takes, and has the default {@link #finish}. */
  static TaskHandler of(String kind, ConcurrencyClass concurrency, Consumer<Lease> work) {
    return of(kind, concurrency, work, TaskHandler::checkChildren);
  }

  /** The same, with a {@link #finish} of its own. */
  static TaskHandler of(
      String kind, ConcurrencyClass concurrency, Consumer<Lease> work, Consumer<Lease> finish) {
    return new TaskHandler() {
      @Override
      public String kind() {
        return kind;
      }

      @Override
      public ConcurrencyClass concurrency() {
        return concurrency;
      }

      @Override
      public void run(Lease lease) {
        work.accept(lease);
      }

      @Override
      public void finish(Lease lease) {
        finish.accept(lease);
      }
    };
  }

  String kind();

  ConcurrencyClass concurrency();

  /** The heap that is reserved while the task runs. More than its class has counts as all of it. */
  default long memoryBytes(Lease lease) {
    return concurrency().bytesEach();
  }

  /**
   * Does the work. Returning ends the task as a success, unless the lease was used to end, fork or
   * postpone it. A failure that may pass (storage, the database, a busy server) leads to another
   * attempt, and any other ends the task as failed.
   */
  void run(Lease lease);

  /**
   * Takes the place of {@link #run} once all the children of {@link Lease#fork} have ended, however
   * they ended. By default the task fails as its first failed child did.
   */
  default void finish(Lease lease) {
    checkChildren(lease);
  }

  private static void checkChildren(Lease lease) {
    lease.children().forEach(TaskState::checkSucceeded);
  }
}
