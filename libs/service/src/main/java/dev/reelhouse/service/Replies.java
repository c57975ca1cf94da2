package dev.reelhouse.service;

import java.time.Duration;

/** The replies of a streaming call. */
public interface Replies<R> {
  /** Waits until the client can take another message, and sends it. Throws if the client left. */
  void send(R reply);

  /** Waits until the client can take another message, as {@link #send} does. */
  default void awaitReady() {}

  /** Whether the client can take another message, now or within this time. */
  default boolean isReadyWithin(Duration time) {
    return true;
  }
}
