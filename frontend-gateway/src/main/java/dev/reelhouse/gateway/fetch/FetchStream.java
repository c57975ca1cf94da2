package dev.reelhouse.gateway.fetch;

import static java.util.Objects.requireNonNull;

import com.linecorp.armeria.common.HttpResponse;
import com.linecorp.armeria.server.ServiceRequestContext;
import dev.reelhouse.gateway.server.Requests;
import dev.reelhouse.service.ClientWaits;
import dev.reelhouse.service.GrpcErrors;
import dev.reelhouse.storage.ObjectStore;
import io.grpc.StatusRuntimeException;
import io.micrometer.core.instrument.Counter;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reads the slices of one fetch ahead of its client, and sends them in order. No thread waits for a
 * slow client: each slice that the socket takes lets the next reads start.
 */
final class FetchStream {
  /** Has no caches per thread, since a buffer is taken on one thread and released on another. */
  static final PooledByteBufAllocator BUFFERS =
      new PooledByteBufAllocator(
          true, 0, 1, PooledByteBufAllocator.defaultPageSize(), 11, 0, 0, false);

  private static final int LOCAL_DEPTH = 3;
  private static final int MIN_REMOTE_DEPTH = 2;
  private static final int FIRST_REMOTE_DEPTH = 16;
  private static final int MAX_REMOTE_DEPTH = 32;

  /** What a small request to S3 is charged, for the thread and the connection that it takes. */
  private static final int MIN_REMOTE_COST = 128 << 10;

  private static final class Read {
    final Slice slice;
    @Nullable ByteBuf bytes;

    Read(Slice slice) {
      this.slice = slice;
    }
  }

  private final ServiceRequestContext request;
  private final FetchPlan plan;
  private final GrpcReply reply;
  private final ObjectStore store;
  private final FetchBudget budget;
  private final Counter bytesServed;

  /** Started, and not yet handed to the reply. */
  private final Deque<Read> reads = new ArrayDeque<>();

  /** Cut from the plan, and waiting for room in the budget. */
  private @Nullable Slice waiting;

  /** How many slices the reply has that the socket has not taken. */
  private int unsent;

  private ClientWaits.@Nullable Wait clientWait;
  private int remoteDepth = FIRST_REMOTE_DEPTH;
  private long held;
  private boolean ended;
  private boolean closed;

  FetchStream(
      ServiceRequestContext request,
      FetchPlan plan,
      GrpcReply reply,
      ObjectStore store,
      FetchBudget budget,
      Counter bytesServed) {
    this.request = request;
    this.plan = plan;
    this.reply = reply;
    this.store = store;
    this.budget = budget;
    this.bytesServed = bytesServed;
  }

  /** Reads the first slice on this thread, so that a small fetch needs no other. */
  HttpResponse start() {
    budget.streams().enter();
    var _ = request.log().whenComplete().thenRun(this::close);
    List<Read> first = admit();
    first.stream().skip(1).forEach(this::readOnWorker);
    if (first.isEmpty()) {
      sendReady();
    } else {
      read(first.getFirst());
    }
    return reply.response();
  }

  private synchronized List<Read> admit() {
    List<Read> admitted = new ArrayList<>();
    while (!ended && (waiting != null || plan.hasNext())) {
      Slice slice = waiting != null ? waiting : plan.next(budget.sliceBytes(plan.nextIsLocal()));
      int depth = slice.isLocal() ? LOCAL_DEPTH : remoteDepth;
      if (reads.size() + unsent >= depth || !budget.tryTake(cost(slice), held)) {
        waiting = slice;
        break;
      }
      waiting = null;
      held += cost(slice);
      reads.add(new Read(slice));
      admitted.add(reads.getLast());
    }
    return admitted;
  }

  private void readOnWorker(Read read) {
    var _ = Requests.onWorkerUncapped(request, () -> read(read));
  }

  private boolean read(Read read) {
    ByteBuf bytes = null;
    try {
      int size = read.slice.bytes();
      bytes = BUFFERS.directBuffer(size, size).writerIndex(size);
      read.slice.read(store, bytes.nioBuffer());
    } catch (RuntimeException | Error failure) {
      if (bytes != null) {
        bytes.release();
      }
      fail(GrpcErrors.toStatus(failure));
      return false;
    }
    return finish(read, bytes);
  }

  private synchronized boolean finish(Read read, ByteBuf bytes) {
    if (ended) {
      bytes.release();
      return false;
    }
    read.bytes = bytes;
    sendReady();
    return true;
  }

  private synchronized void sendReady() {
    while (!reads.isEmpty() && reads.getFirst().bytes != null) {
      ByteBuf bytes = requireNonNull(reads.getFirst().bytes);
      Slice slice = reads.removeFirst().slice;
      if (unsent++ == 0) {
        waitForClient();
      }
      bytesServed.increment(slice.bytes());
      var _ = reply.write(bytes, slice.endsMessage()).thenRun(() -> sent(slice));
    }
    if (!ended && reads.isEmpty() && waiting == null && !plan.hasNext()) {
      ended = true;
      reply.succeed();
    }
  }

  private synchronized void sent(Slice slice) {
    if (closed) {
      return;
    }
    held -= cost(slice);
    budget.giveBack(cost(slice));
    stopWaiting();
    if (--unsent > 0) {
      waitForClient();
    }
    // Reads go deeper while the client waits for them, and less deep while they wait for it.
    remoteDepth =
        Math.clamp(remoteDepth + (unsent < 2 ? 2 : -1), MIN_REMOTE_DEPTH, MAX_REMOTE_DEPTH);
    admit().forEach(this::readOnWorker);
  }

  /** A stalled stream is reset, since a status would queue behind the slices that it holds. */
  private void waitForClient() {
    clientWait = budget.streams().waits().begin(Requests.context(request), _ -> request.cancel());
  }

  private void stopWaiting() {
    if (clientWait != null) {
      clientWait.close();
    }
  }

  private synchronized void fail(StatusRuntimeException error) {
    if (!ended) {
      stopReading();
      reply.fail(error);
    }
  }

  /** The response has been sent, or the client has left. */
  private synchronized void close() {
    stopReading();
    closed = true;
    reply.response().abort();
    budget.giveBack(held);
    stopWaiting();
    budget.streams().leave();
  }

  private void stopReading() {
    ended = true;
    for (Read read : reads) {
      if (read.bytes != null) {
        read.bytes.release();
      }
    }
    reads.clear();
  }

  private static int cost(Slice slice) {
    return slice.isLocal() ? slice.bytes() : Math.max(slice.bytes(), MIN_REMOTE_COST);
  }
}
