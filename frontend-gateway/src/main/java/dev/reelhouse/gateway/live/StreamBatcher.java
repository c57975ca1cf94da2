package dev.reelhouse.gateway.live;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.proto.live.LiveBatch;
import dev.reelhouse.proto.logmsg.LogMsg;
import dev.reelhouse.proto.sdk.WriteMessagesRequest;
import dev.reelhouse.proto.sdk.WriteMessagesResponse;
import io.grpc.Context;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Cuts one connection of the SDK into batches. One thread reads while another stores, and a store
 * that falls behind stops the reading, which slows the sender.
 */
public final class StreamBatcher {
  /** How long a message waits for others. */
  private static final Duration LINGER = Duration.ofMillis(400);

  private static final Duration HEARTBEAT = Duration.ofSeconds(4);
  private static final Duration MEMORY_POLL = Duration.ofMillis(50);
  private static final long BATCH_BYTES = 4 << 20;

  /** What a parsed message takes on the heap beside its bytes. */
  private static final int MESSAGE_OVERHEAD_BYTES = 600;

  private final MemoryAccount memory;
  private final Consumer<LiveBatch> store;
  private final long sender = RandomIds.next();

  // This object's monitor guards the rest.
  private List<LogMsg> waiting = new ArrayList<>();
  private Reservation reserved;
  private long firstArrivalNanos;
  private long position;
  private boolean isFull;
  private boolean hasEnded;
  private String failure = "";
  private boolean storeFailed;

  private StreamBatcher(MemoryAccount memory, Consumer<LiveBatch> store) {
    this.memory = memory;
    this.store = store;
    reserved = memory.empty();
  }

  /**
   * Returns once {@code store} has taken the last batch. It gets the batches one at a time, and
   * gets all that arrived even if the connection breaks.
   */
  public static WriteMessagesResponse run(
      Iterator<WriteMessagesRequest> requests, MemoryAccount memory, Consumer<LiveBatch> store) {
    StreamBatcher batcher = new StreamBatcher(memory, store);
    CompletableFuture<Void> storing =
        CompletableFuture.runAsync(
            Context.current().fork().wrap(batcher::storeAll), Workers.pool());
    String failure = "";
    try {
      boolean isStoring = true;
      while (isStoring && requests.hasNext()) {
        isStoring = batcher.add(requests.next().getLogMsg());
      }
    } catch (RuntimeException e) {
      failure = "The stream broke off, and what had arrived is kept. " + e.getMessage();
      throw e;
    } finally {
      batcher.end(failure);
      Workers.await(storing);
    }
    return WriteMessagesResponse.getDefaultInstance();
  }

  /** Waits for room. Returns false if the store has failed. */
  private synchronized boolean add(LogMsg message) {
    long bytes = (long) message.getSerializedSize() + MESSAGE_OVERHEAD_BYTES;
    while (!storeFailed && (isFull || !reserve(bytes))) {
      isFull = !waiting.isEmpty();
      notifyAll();
      pause(MEMORY_POLL.toNanos());
    }
    if (storeFailed) {
      return false;
    }
    waiting.add(message);
    isFull = reserved.bytes() >= BATCH_BYTES;
    if (waiting.size() == 1) {
      firstArrivalNanos = System.nanoTime();
    }
    if (isFull || waiting.size() == 1) {
      notifyAll();
    }
    return true;
  }

  private boolean reserve(long bytes) {
    // A message that is larger than the whole account has already been read, and takes all of it.
    return reserved.tryResize(reserved.bytes() + Math.min(bytes, memory.limitBytes()));
  }

  private synchronized void end(String cause) {
    hasEnded = true;
    failure = cause;
    notifyAll();
  }

  private record Taken(LiveBatch batch, Reservation memory) {}

  private void storeAll() {
    try {
      boolean isLast = false;
      while (!isLast) {
        Taken taken = take();
        try (Reservation _ = taken.memory) {
          store.accept(taken.batch);
        }
        isLast = taken.batch.getIsLast();
      }
    } finally {
      synchronized (this) {
        storeFailed = true;
        reserved.close();
        notifyAll();
      }
    }
  }

  private synchronized Taken take() {
    long heartbeatAt = System.nanoTime() + HEARTBEAT.toNanos();
    while (!hasEnded && !isFull) {
      long due = waiting.isEmpty() ? heartbeatAt : firstArrivalNanos + LINGER.toNanos();
      long left = due - System.nanoTime();
      if (left <= 0) {
        break;
      }
      pause(left);
    }
    LiveBatch batch =
        LiveBatch.newBuilder()
            .setSender(sender)
            .setPosition(position)
            .addAllMessages(waiting)
            .setIsLast(hasEnded)
            .setFailure(failure)
            .build();
    Taken taken = new Taken(batch, reserved);
    position += waiting.size();
    waiting = new ArrayList<>();
    reserved = memory.empty();
    isFull = false;
    notifyAll();
    return taken;
  }

  private void pause(long nanos) {
    try {
      TimeUnit.NANOSECONDS.timedWait(this, nanos);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new ReelhouseException(ErrorCode.CANCELLED, "The stream was interrupted", e);
    }
  }
}
