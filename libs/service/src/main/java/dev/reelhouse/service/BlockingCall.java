package dev.reelhouse.service;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import io.grpc.Context;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCall;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.time.Duration;
import java.util.Iterator;
import java.util.Objects;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.MDC;

/**
 * Turns gRPC's callbacks for one call into a blocking iterator and a blocking sink.
 *
 * <p>The handler's thread counts among the {@link OpenCalls} until it returns, even if the client
 * left long before. So a client that cancels its calls quickly cannot pile up threads.
 */
final class BlockingCall<Q, R> extends ServerCall.Listener<Q> implements Iterator<Q>, Replies<R> {
  /** The context of the handler that is running on this thread. */
  private static final ThreadLocal<@Nullable Context> RUNNING = new ThreadLocal<>();

  private final ServerCall<Q, R> call;
  private final Context context;
  private final OpenCalls openCalls;
  private final BiConsumer<Iterator<Q>, Replies<R>> handler;
  private final MethodDescriptor.MethodType type;
  private final boolean readsAhead;

  /** Each callback adds a permit, which makes a waiting handler look at its condition again. */
  private final Semaphore wakeUps = new Semaphore(0);

  private volatile @Nullable Q request;
  private volatile boolean requestsEnded;
  private volatile boolean cancelled;
  private volatile @Nullable ReelhouseException stall;
  private boolean headersSent;
  private boolean mustAskForNext;

  private BlockingCall(
      ServerCall<Q, R> call,
      Context context,
      boolean readsAhead,
      BiConsumer<Iterator<Q>, Replies<R>> handler) {
    this.call = call;
    this.readsAhead = readsAhead;
    this.context = context;
    this.openCalls = OpenCalls.in(context);
    this.handler = handler;
    this.type = call.getMethodDescriptor().getType();
  }

  static <Q, R> ServerCall.Listener<Q> start(
      ServerCall<Q, R> call,
      Context context,
      boolean readsAhead,
      BiConsumer<Iterator<Q>, Replies<R>> handler) {
    BlockingCall<Q, R> listener = new BlockingCall<>(call, context, readsAhead, handler);
    call.request(1);
    if (!listener.type.clientSendsOneMessage()) {
      listener.runOnWorker();
    }
    return listener;
  }

  static ReelhouseException cancelled() {
    return new ReelhouseException(ErrorCode.CANCELLED, "The client cancelled the call");
  }

  @Override
  public void onMessage(Q message) {
    request = message;
    wakeUps.release();
  }

  @Override
  public void onHalfClose() {
    requestsEnded = true;
    if (!type.clientSendsOneMessage()) {
      wakeUps.release();
    } else if (type.serverSendsOneMessage() && Workers.isWorker()) {
      // An in-process caller is already waiting on a worker thread.
      runInline();
    } else {
      runOnWorker();
    }
  }

  @Override
  public void onCancel() {
    cancelled = true;
    wakeUps.release();
  }

  @Override
  public void onReady() {
    wakeUps.release();
  }

  @Override
  public boolean hasNext() {
    askForNext();
    awaitClient(() -> request != null || requestsEnded);
    return request != null;
  }

  @Override
  public Q next() {
    Q message = hasNext() ? request : null;
    if (message == null) {
      throw ReelhouseException.invalid("The call carries no request");
    }
    request = null;
    mustAskForNext = !type.clientSendsOneMessage();
    if (readsAhead) {
      askForNext();
    }
    return message;
  }

  private void askForNext() {
    if (mustAskForNext) {
      mustAskForNext = false;
      call.request(1);
    }
  }

  @Override
  public void send(R reply) {
    if (headersSent) {
      awaitClient(call::isReady);
    } else {
      headersSent = true;
      call.sendHeaders(new Metadata());
    }
    call.sendMessage(reply);
  }

  @Override
  public void awaitReady() {
    awaitClient(call::isReady);
  }

  @Override
  public boolean isReadyWithin(Duration time) {
    long deadline = System.nanoTime() + time.toNanos();
    while (!holds(call::isReady)) {
      long left = deadline - System.nanoTime();
      if (!Uninterruptibles.tryAcquireUninterruptibly(wakeUps, left, TimeUnit.NANOSECONDS)) {
        return false;
      }
    }
    return true;
  }

  private void runOnWorker() {
    try {
      openCalls.enter();
    } catch (ReelhouseException full) {
      call.close(GrpcErrors.toStatus(full).getStatus(), new Metadata());
      return;
    }
    Workers.pool()
        .execute(
            () -> {
              // Closing it cancels the handler's own calls, even while its last reply is unread.
              try (Context.CancellableContext handling = context.withCancellation()) {
                handling.run(this::run);
              } finally {
                openCalls.leave();
              }
            });
  }

  /**
   * Runs the handler on its in-process caller's thread. That thread is inside the transport, which
   * therefore cannot tell it that the caller's context was cancelled, so this listens for that.
   */
  private void runInline() {
    Context caller = Objects.requireNonNullElse(RUNNING.get(), Context.ROOT);
    try (Context.CancellableContext inline = context.withCancellation()) {
      Context.CancellationListener cancel = _ -> inline.cancel(null);
      caller.addListener(cancel, Runnable::run);
      try {
        inline.run(this::run);
      } finally {
        caller.removeListener(cancel);
      }
    }
  }

  private void run() {
    Context outer = RUNNING.get();
    RUNNING.set(Context.current());
    try {
      handle();
    } finally {
      RUNNING.set(outer);
    }
  }

  private void handle() {
    Status status = Status.OK;
    Metadata trailers = new Metadata();
    try (MDC.MDCCloseable _ = MDC.putCloseable("traceId", Caller.current().traceId())) {
      try {
        handler.accept(this, this);
      } catch (RuntimeException | Error failure) {
        StatusRuntimeException error = GrpcErrors.toStatus(failure);
        status = error.getStatus();
        trailers = Objects.requireNonNullElse(error.getTrailers(), trailers);
      }
      call.close(status, trailers);
    }
  }

  private void awaitClient(BooleanSupplier condition) {
    if (holds(condition)) {
      return;
    }
    try (ClientWaits.Wait _ = openCalls.waits().begin(Context.current(), this::abort)) {
      do {
        wakeUps.acquire();
      } while (!holds(condition));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw cancelled();
    }
  }

  private void abort(ReelhouseException why) {
    stall = why;
    wakeUps.release();
  }

  /** Throws if the call is over, so that a stream which broke off never looks complete. */
  private boolean holds(BooleanSupplier condition) {
    wakeUps.drainPermits();
    if (cancelled) {
      throw cancelled();
    }
    ReelhouseException why = stall;
    if (why != null) {
      throw why;
    }
    return condition.getAsBoolean();
  }
}
