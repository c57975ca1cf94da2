package dev.reelhouse.cli.relay;

import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The senders whose oldest batch the server keeps failing. That batch is tried now and then, and
 * the sender's later ones wait for it, while those of other senders go on.
 */
final class Holds {
  static final int FAILURES_TO_HOLD = 3;

  /** The pause grows by this with each failure, since a large batch takes the link from others. */
  private static final Duration PAUSE_STEP = Duration.ofSeconds(1);

  private static final int MOST_PAUSE_STEPS = 30;

  private record Failing(long number, int failures, long dueAtNanos) {
    boolean isHeld() {
      return failures >= FAILURES_TO_HOLD;
    }
  }

  private final Map<Long, Failing> bySender = new HashMap<>();

  /** Returns how often this batch has failed. */
  int noteFailure(long sender, long number) {
    int failures = bySender.get(sender) instanceof Failing before ? before.failures + 1 : 1;
    long pause = PAUSE_STEP.toNanos() * Math.min(failures, MOST_PAUSE_STEPS);
    bySender.put(sender, new Failing(number, failures, System.nanoTime() + pause));
    return failures;
  }

  /** The oldest held batch whose pause is over. */
  @Nullable Long findDue() {
    return bySender.values().stream()
        .filter(failing -> failing.isHeld() && isDue(failing))
        .map(Failing::number)
        .min(Comparator.naturalOrder())
        .orElse(null);
  }

  boolean keepsBack(long sender, long number) {
    return bySender.get(sender) instanceof Failing failing
        && failing.isHeld()
        && (number != failing.number || !isDue(failing));
  }

  /** Notes that a batch has left the queue, and returns whether others may have waited for it. */
  boolean release(long number) {
    return bySender.values().removeIf(failing -> failing.number == number);
  }

  private static boolean isDue(Failing failing) {
    return System.nanoTime() - failing.dueAtNanos >= 0;
  }
}
