package dev.reelhouse.gateway.flight;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.Replies;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The row queries that are waiting for their clients. When room runs out, the stalled ones end. */
final class StalledReads {
  private static final Duration STALLED = Duration.ofSeconds(5);

  private final Map<Replies<?>, Long> waitingSince = new ConcurrentHashMap<>();

  void whileSending(Replies<?> replies, Runnable send) {
    waitingSince.put(replies, System.nanoTime());
    try {
      send.run();
    } finally {
      waitingSince.remove(replies);
    }
  }

  /** Ends the query that has been stalled longest, if any is. */
  void endOne() {
    long now = System.nanoTime();
    waitingSince.entrySet().stream()
        .filter(wait -> now - wait.getValue() > STALLED.toNanos())
        .sorted(Map.Entry.comparingByValue())
        .filter(wait -> waitingSince.remove(wait.getKey()) != null)
        .findFirst()
        .ifPresent(
            wait ->
                wait.getKey()
                    .abort(
                        new ReelhouseException(
                            ErrorCode.BUSY,
                            "The client stopped reading, and other queries needed the memory")));
  }
}
