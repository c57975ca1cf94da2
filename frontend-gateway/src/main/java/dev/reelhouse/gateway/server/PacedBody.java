package dev.reelhouse.gateway.server;

import static java.util.Objects.requireNonNull;

import com.linecorp.armeria.common.HttpData;
import com.linecorp.armeria.common.HttpObject;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.GrpcErrors;
import io.netty.buffer.ByteBuf;
import io.netty.channel.EventLoop;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Subscriber;
import org.reactivestreams.Subscription;

/**
 * The gRPC body of a live stream, which lasts for days and cannot be repeated. A large message
 * waits for its room, and gives it back when the reader asks for more. All of it runs on the event
 * loop.
 */
final class PacedBody implements Subscriber<HttpObject>, Subscription {
  private static final long POLL_MILLIS = 20;

  /** Streams that a proxy puts on one connection can wait for each other. */
  private static final Duration PATIENCE = Duration.ofMinutes(10);

  /** The memory of one message at a time. */
  interface Room {
    boolean isNeededBy(long messageBytes);

    boolean tryTake(long messageBytes);

    void giveBack();
  }

  private final Subscriber<? super HttpObject> reader;
  private final EventLoop loop;
  private final Room room;
  private final MessagePrefixes prefixes = new MessagePrefixes();
  private @Nullable Subscription source;

  /** It has come from the source, and starts at the offset {@code passed}. */
  private @Nullable HttpObject pending;

  private long passed;
  private long demand;

  /** Where the latest large message ends. */
  private long largeEnd;

  /** The size of that message while it has no room, or else 0. */
  private long wanted;

  private long giveUpAtNanos;
  private boolean isAsking;
  private boolean isPassing;
  private boolean isPolling;
  private boolean hasSourceEnded;
  private boolean isOver;

  PacedBody(Subscriber<? super HttpObject> reader, EventLoop loop, Room room) {
    this.reader = reader;
    this.loop = loop;
    this.room = room;
  }

  @Override
  public void onSubscribe(Subscription subscription) {
    source = subscription;
    reader.onSubscribe(this);
  }

  @Override
  public void onNext(HttpObject object) {
    isAsking = false;
    pending = object;
    pass();
  }

  @Override
  public void onComplete() {
    hasSourceEnded = true;
    pass();
  }

  @Override
  public void onError(Throwable failure) {
    if (!isOver) {
      isOver = true;
      reader.onError(failure);
    }
  }

  @Override
  public void request(long count) {
    if (loop.inEventLoop()) {
      demand += Math.min(count, Long.MAX_VALUE - demand);
      pass();
    } else {
      loop.execute(() -> request(count));
    }
  }

  @Override
  public void cancel() {
    if (loop.inEventLoop()) {
      isOver = true;
      requireNonNull(source).cancel();
    } else {
      loop.execute(this::cancel);
    }
  }

  private void pass() {
    if (isPassing) {
      return;
    }
    isPassing = true;
    try {
      while (!isOver && step()) {}
    } finally {
      isPassing = false;
    }
  }

  /** Returns whether there may be more to do now. */
  private boolean step() {
    HttpObject next = pending;
    if (next == null && hasSourceEnded) {
      isOver = true;
      reader.onComplete();
      return false;
    }
    if (demand == 0 || isAsking || isPolling) {
      return false;
    }
    if (passed >= largeEnd) {
      room.giveBack();
      if (next instanceof HttpData data) {
        findLargeMessage(data.byteBuf());
      }
    }
    if (next == null) {
      isAsking = true;
      requireNonNull(source).request(1);
    } else if (wanted > 0 && !room.tryTake(wanted)) {
      awaitRoom();
    } else {
      wanted = 0;
      pending = null;
      demand--;
      reader.onNext(next instanceof HttpData data ? upToLargeEnd(data) : next);
    }
    return true;
  }

  private void findLargeMessage(ByteBuf piece) {
    for (long size; (size = prefixes.nextSize(piece, passed)) >= 0; ) {
      if (room.isNeededBy(size)) {
        wanted = size;
        largeEnd = prefixes.messageEnd();
        giveUpAtNanos = System.nanoTime() + PATIENCE.toNanos();
        return;
      }
    }
  }

  /**
   * What follows a large message stays back, so that no stream waits for room while it has some.
   */
  private HttpData upToLargeEnd(HttpData data) {
    long left = largeEnd - passed;
    if (left <= 0 || left >= data.length()) {
      passed += data.length();
      return data;
    }
    byte[] bytes = data.array();
    pending = HttpData.wrap(bytes, (int) left, bytes.length - (int) left);
    passed = largeEnd;
    return HttpData.wrap(bytes, 0, (int) left);
  }

  private void awaitRoom() {
    if (System.nanoTime() - giveUpAtNanos > 0) {
      String message = "The server has had no room for a message of %d bytes for %d minutes";
      onError(
          GrpcErrors.toStatus(
              new ReelhouseException(
                  ErrorCode.BUSY, message.formatted(wanted, PATIENCE.toMinutes()))));
      cancel();
      return;
    }
    isPolling = true;
    Runnable retry =
        () -> {
          isPolling = false;
          pass();
        };
    var _ = loop.schedule(retry, POLL_MILLIS, TimeUnit.MILLISECONDS);
  }
}
