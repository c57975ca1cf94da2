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
import dev.reelhouse.service.GrpcErrors;
import dev.reelhouse.service.OpenCalls;
import io.grpc.Context;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Cuts one connection of the SDK into batches. The transport's thread adds messages, so that none
 * costs a switch of threads, and a worker stores them. A store that falls behind stops the reading,
 * which slows the sender.
 */
public final class StreamBatcher extends ServerCall.Listener<WriteMessagesRequest> {
  /**
   * Batches are cut at the multiples of this on the wall clock. So those of all senders arrive
   * together, and share a file.
   */
  private static final long TICK_MILLIS = 500;

  private static final long HEARTBEAT_MILLIS = 4000;
  private static final long MAX_BATCH_BYTES = 16 << 20;
  private static final long RESERVATION_STEP_BYTES = 32 << 10;

  /** What a parsed message takes on the heap beside its bytes. */
  private static final int MESSAGE_OVERHEAD_BYTES = 600;

  private final ServerCall<WriteMessagesRequest, WriteMessagesResponse> call;
  private final MemoryAccount memory;
  private final long sender = RandomIds.next();

  // This object's monitor guards the rest.
  private List<LogMsg> waiting = new ArrayList<>();
  private long waitingBytes;
  private Reservation reserved;
  private long dueAtNanos;
  private long position;

  /** No message has been asked for, since the batch is full or there is no memory. */
  private boolean isPaused;

  private boolean hasEnded;
  private String failure = "";

  private StreamBatcher(
      ServerCall<WriteMessagesRequest, WriteMessagesResponse> call, MemoryAccount memory) {
    this.call = call;
    this.memory = memory;
    reserved = memory.empty();
  }

  /**
   * Handles {@code WriteMessages}. Each call gets a store, which takes its batches one at a time,
   * and takes all that arrived even if the connection breaks. The reply waits for the last batch.
   */
  public static ServerCallHandler<WriteMessagesRequest, WriteMessagesResponse> handler(
      MemoryAccount memory, Supplier<Consumer<LiveBatch>> stores) {
    return (call, _) -> {
      StreamBatcher batcher = new StreamBatcher(call, memory);
      OpenCalls openCalls = OpenCalls.in(Context.current());
      try {
        openCalls.enter();
      } catch (ReelhouseException full) {
        call.close(GrpcErrors.toStatus(full).getStatus(), new Metadata());
        return batcher;
      }
      Runnable serve =
          () -> {
            try {
              batcher.serve(stores.get());
            } finally {
              openCalls.leave();
            }
          };
      Workers.pool().execute(Context.current().fork().wrap(serve));
      call.request(1);
      return batcher;
    };
  }

  @Override
  public void onMessage(WriteMessagesRequest request) {
    if (add(request.getLogMsg())) {
      call.request(1);
    }
  }

  @Override
  public void onHalfClose() {
    end("");
  }

  @Override
  public void onCancel() {
    end("The stream broke off, and what had arrived is kept");
  }

  /** Returns whether there is room for another. */
  private synchronized boolean add(LogMsg message) {
    if (hasEnded) {
      return false;
    }
    waiting.add(message);
    waitingBytes += (long) message.getSerializedSize() + MESSAGE_OVERHEAD_BYTES;
    isPaused = !reserve() || waitingBytes >= Math.min(MAX_BATCH_BYTES, memory.limitBytes() / 4);
    if (waiting.size() == 1) {
      long millis = TICK_MILLIS - System.currentTimeMillis() % TICK_MILLIS;
      dueAtNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
    }
    if (isPaused || waiting.size() == 1) {
      notifyAll();
    }
    return !isPaused;
  }

  /** Keeps a step ahead of the messages. One that finds no room has been read all the same. */
  private boolean reserve() {
    return waitingBytes < reserved.bytes()
        || reserved.tryResize(Math.min(waitingBytes + RESERVATION_STEP_BYTES, memory.limitBytes()));
  }

  private synchronized void end(String cause) {
    if (!hasEnded) {
      hasEnded = true;
      failure = cause;
      notifyAll();
    }
  }

  private record Taken(LiveBatch batch, Reservation memory, boolean resumesReading) {}

  private void serve(Consumer<LiveBatch> store) {
    Status status = Status.OK;
    try {
      storeAll(store);
      call.sendHeaders(new Metadata());
      call.sendMessage(WriteMessagesResponse.getDefaultInstance());
    } catch (RuntimeException | Error e) {
      status = GrpcErrors.toStatus(e).getStatus();
    }
    call.close(status, new Metadata());
  }

  private void storeAll(Consumer<LiveBatch> store) {
    try {
      boolean isLast = false;
      while (!isLast) {
        Taken taken = take();
        try (Reservation _ = taken.memory) {
          if (taken.resumesReading) {
            call.request(1);
          }
          store.accept(taken.batch);
        }
        isLast = taken.batch.getIsLast();
        if (!taken.resumesReading && resume()) {
          call.request(1);
        }
      }
    } finally {
      synchronized (this) {
        hasEnded = true;
        reserved.close();
      }
    }
  }

  private synchronized Taken take() {
    long heartbeatAt = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(HEARTBEAT_MILLIS);
    while (!hasEnded && !isPaused) {
      long left = (waiting.isEmpty() ? heartbeatAt : dueAtNanos) - System.nanoTime();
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
            .setIsBehind(hasEnded || isPaused)
            .build();
    Reservation memoryOfBatch = reserved;
    boolean isCovered = waitingBytes <= reserved.bytes();
    position += waiting.size();
    waiting = new ArrayList<>();
    waitingBytes = 0;
    reserved = memory.empty();
    // Reading goes on during the store only if the batch is within the budget.
    boolean resumesReading = isPaused && isCovered;
    isPaused &= !resumesReading;
    return new Taken(batch, memoryOfBatch, resumesReading);
  }

  /** Whether reading was held back for the batch that has just been stored. */
  private synchronized boolean resume() {
    boolean wasHeldBack = isPaused && waiting.isEmpty();
    isPaused &= !wasHeldBack;
    return wasHeldBack;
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
