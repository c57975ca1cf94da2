package dev.reelhouse.service;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ClientStreamTracer;
import io.grpc.Context;
import io.grpc.ForwardingClientCall;
import io.grpc.ForwardingClientCallListener.SimpleForwardingClientCallListener;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Ends the calls to a service that is alive but does not answer. Keepalives find one that is gone.
 *
 * <p>A lookup has a deadline. Any other call may last as long as its stream does, so the limit is
 * on each wait for the service to take a message or to send one. Time that the call spends on its
 * own client does not count.
 */
final class InternalDeadlines implements ClientInterceptor {
  private static final Duration LOOKUP_DEADLINE = Duration.ofMinutes(5);

  private final Duration longestWait;
  private final Set<WatchedCall<?, ?>> open = ConcurrentHashMap.newKeySet();

  InternalDeadlines(Duration longestWait) {
    this.longestWait = longestWait;
  }

  @Override
  public <Q, R> ClientCall<Q, R> interceptCall(
      MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
    if (options.getDeadline() != null || MethodTraits.mayStaySilent(method)) {
      return next.newCall(method, options);
    }
    if (MethodTraits.isLookup(method)) {
      return next.newCall(method, options.withDeadlineAfter(LOOKUP_DEADLINE));
    }
    return new WatchedCall<>(method, options, next);
  }

  /** One thread calls this regularly, which costs a call less than a timer for each message. */
  void endOverdue(long nowNanos) {
    open.forEach(call -> call.check(nowNanos));
  }

  private final class WatchedCall<Q, R> extends ForwardingClientCall<Q, R> {
    private final String name;
    private final ClientCall<Q, R> call;

    /** Cancelling this is the one way to end a call from another thread. */
    private final Context.CancellableContext context = Context.current().withCancellation();

    private final Traffic traffic = new Traffic();
    private final AtomicLong requested = new AtomicLong();
    private volatile boolean requestsEnded;

    // Only the thread of endOverdue uses these.
    private long messagesSeen = -1;
    private long waitingSinceNanos;

    WatchedCall(MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
      name = method.getFullMethodName();
      Context previous = context.attach();
      try {
        call = next.newCall(method, options.withStreamTracerFactory(traffic));
      } finally {
        context.detach(previous);
      }
    }

    @Override
    protected ClientCall<Q, R> delegate() {
      return call;
    }

    @Override
    public void start(Listener<R> listener, Metadata headers) {
      call.start(
          new SimpleForwardingClientCallListener<>(listener) {
            @Override
            public void onClose(Status status, Metadata trailers) {
              // The listener runs in this context, which must not look cancelled to it.
              super.onClose(status, trailers);
              context.close();
            }
          },
          headers);
      open.add(this);
      context.addListener(_ -> open.remove(this), Runnable::run);
    }

    @Override
    public void request(int messages) {
      requested.addAndGet(messages);
      call.request(messages);
    }

    @Override
    public void halfClose() {
      requestsEnded = true;
      call.halfClose();
    }

    @Override
    public void cancel(@Nullable String message, @Nullable Throwable cause) {
      call.cancel(message, cause);
      context.close();
    }

    void check(long nowNanos) {
      long received = traffic.received.get();
      long messages = traffic.sent.get() + received;
      boolean waits =
          !traffic.answered && (requestsEnded ? requested.get() > received : !call.isReady());
      if (!waits || messages != messagesSeen) {
        messagesSeen = waits ? messages : -1;
        waitingSinceNanos = nowNanos;
      } else if (nowNanos - waitingSinceNanos >= longestWait.toNanos()) {
        context.cancel(
            new TimeoutException(
                "%s neither took nor sent anything for %d s"
                    .formatted(name, longestWait.toSeconds())));
      }
    }
  }

  /** Counts at the transport, since a blocking call's listener hears nothing until it is read. */
  private static final class Traffic extends ClientStreamTracer.Factory {
    final AtomicLong sent = new AtomicLong();
    final AtomicLong received = new AtomicLong();
    volatile boolean answered;

    @Override
    public ClientStreamTracer newClientStreamTracer(
        ClientStreamTracer.StreamInfo info, Metadata headers) {
      return new ClientStreamTracer() {
        @Override
        public void outboundMessage(int number) {
          sent.incrementAndGet();
        }

        @Override
        public void inboundMessage(int number) {
          received.incrementAndGet();
        }

        @Override
        public void inboundTrailers(Metadata trailers) {
          answered = true;
        }
      };
    }
  }
}
