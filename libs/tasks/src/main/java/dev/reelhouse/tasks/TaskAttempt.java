package dev.reelhouse.tasks;

import com.google.protobuf.ByteString;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.service.GrpcErrors;
import io.grpc.Status;
import java.time.Duration;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a claimed task through its handler, and stores what came of it. */
final class TaskAttempt {
  private static final Logger LOG = LoggerFactory.getLogger(TaskAttempt.class);
  private static final Duration RETRY_PAUSE = Duration.ofSeconds(2);
  private static final int MAX_TRIES = 10;
  private static final Set<Status.Code> TRANSIENT =
      Set.of(Status.Code.UNAVAILABLE, Status.Code.RESOURCE_EXHAUSTED);

  /** The {@code outcome} tag of the metrics. */
  enum Outcome {
    SUCCESS,
    FAILED,
    RETRIED,
    /** It found no room in the memory budget, and will be claimed again. */
    POSTPONED,
    /** It was cancelled or taken over, or its end could not be stored. */
    ABANDONED
  }

  private TaskAttempt() {}

  static Outcome run(Lease lease, TaskHandler handler, MemoryBudget budget) {
    try {
      return attempt(lease, handler, budget);
    } catch (Throwable failure) {
      try {
        return lease.context.isCancelled() || !lease.isHeld()
            ? Outcome.ABANDONED
            : retryOrFail(lease, failure);
      } catch (RuntimeException e) {
        LOG.warn("Task {} is left until its lease runs out: {}", lease.taskId(), e.toString());
        return Outcome.ABANDONED;
      }
    }
  }

  private static Outcome attempt(Lease lease, TaskHandler handler, MemoryBudget budget) {
    if (lease.tries > MAX_TRIES) {
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION, "The server died at each attempt to run this task");
    }
    // A claim that raced with the fork itself has not seen the children.
    if (lease.hasChild(Task.Status.PENDING)) {
      lease.postpone(Duration.ZERO);
      return Outcome.POSTPONED;
    }
    MemoryAccount account = handler.concurrency().account(budget);
    long bytes = Math.min(handler.memoryBytes(lease), account.limitBytes());
    Reservation memory;
    try {
      memory = account.reserve(bytes);
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.BUSY) {
        throw e;
      }
      lease.postpone(RETRY_PAUSE);
      return Outcome.POSTPONED;
    }
    try (memory) {
      if (lease.forked) {
        handler.finish(lease);
      } else {
        handler.run(lease);
      }
    }
    if (lease.isHeld()) {
      lease.succeed(ByteString.EMPTY);
    }
    return Outcome.SUCCESS;
  }

  private static Outcome retryOrFail(Lease lease, Throwable failure) {
    Status status = GrpcErrors.toStatus(failure).getStatus();
    // A child that failed has used up its own tries.
    if (TRANSIENT.contains(status.getCode())
        && lease.tries < MAX_TRIES
        && !lease.hasChild(Task.Status.FAILED)) {
      LOG.warn(
          "Task {} ({}) will be tried again: {}", lease.taskId(), lease.kind, failure.toString());
      lease.retryAfter(RETRY_PAUSE.multipliedBy(lease.tries));
      return Outcome.RETRIED;
    }
    LOG.warn("Task {} ({}) failed: {}", lease.taskId(), lease.kind, status.getDescription());
    lease.end(
        Task.Status.FAILED,
        status.getDescription(),
        failure instanceof ReelhouseException known ? known.code() : null,
        ByteString.EMPTY);
    return Outcome.FAILED;
  }
}
