package dev.reelhouse.service;

import static java.util.Objects.requireNonNull;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import io.grpc.Context;
import io.grpc.Contexts;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCallHandler;
import io.grpc.ServerServiceDefinition;
import io.grpc.ServiceDescriptor;
import io.grpc.stub.ServerCalls;
import java.time.Duration;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.Lock;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * Binds the methods of a gRPC service to handlers that may block.
 *
 * <p>A handler returns or throws. It runs on a worker thread, with the call's {@link Context}.
 */
public final class Rpcs {
  private static final Context.Key<Metadata> HEADERS = Context.key("headers");
  private static final Duration MAX_LOCK_WAIT = Duration.ofMinutes(2);

  private final ServerServiceDefinition.Builder builder;
  private final Set<MethodDescriptor<?, ?>> unbound;

  public Rpcs(ServiceDescriptor service) {
    unbound = new HashSet<>(service.getMethods());
    builder = ServerServiceDefinition.builder(service);
  }

  /** Binds a service whose methods are spread over several endpoints. */
  public static ServerServiceDefinition bind(
      ServiceDescriptor service, List<? extends Endpoints> parts) {
    Rpcs rpcs = new Rpcs(service);
    parts.forEach(part -> part.bind(rpcs));
    return rpcs.build();
  }

  /** The request headers of the call that this thread is handling. */
  public static Metadata headers() {
    return requireNonNull(HEADERS.get());
  }

  /** Throws if the client of the current call has left. For handlers that wait or work long. */
  public static void checkNotCancelled() {
    if (Context.current().isCancelled()) {
      throw BlockingCall.cancelled();
    }
  }

  /** Takes a lock, unless the client of the current call leaves or two minutes pass first. */
  public static void lock(Lock lock) {
    await(time -> Uninterruptibles.tryLockUninterruptibly(lock, time));
  }

  /** Takes a permit, and gives up as {@link #lock} does. */
  public static void acquire(Semaphore permits) {
    await(time -> Uninterruptibles.tryAcquireUninterruptibly(permits, time));
  }

  private static void await(Predicate<Duration> takeWithin) {
    long deadline = System.nanoTime() + MAX_LOCK_WAIT.toNanos();
    while (!takeWithin.test(Duration.ofMillis(250))) {
      checkNotCancelled();
      if (System.nanoTime() - deadline > 0) {
        throw new ReelhouseException(ErrorCode.BUSY, GrpcErrors.LOCK_HELD);
      }
    }
  }

  public <Q, R> Rpcs unary(MethodDescriptor<Q, R> method, Function<Q, R> handler) {
    return stream(method, (request, replies) -> replies.send(handler.apply(request)));
  }

  public <Q, R> Rpcs stream(MethodDescriptor<Q, R> method, BiConsumer<Q, Replies<R>> handler) {
    return blocking(method, true, (requests, replies) -> handler.accept(requests.next(), replies));
  }

  /** Binds a client stream. The iterator throws, rather than ends, if the stream breaks off. */
  public <Q, R> Rpcs upload(MethodDescriptor<Q, R> method, Function<Iterator<Q>, R> handler) {
    return blocking(method, true, (requests, replies) -> replies.send(handler.apply(requests)));
  }

  /** Binds a stream each way. A request is not read until the handler asks for it. */
  public <Q, R> Rpcs duplex(
      MethodDescriptor<Q, R> method, BiConsumer<Iterator<Q>, Replies<R>> handler) {
    return blocking(method, false, handler);
  }

  private <Q, R> Rpcs blocking(
      MethodDescriptor<Q, R> method,
      boolean readsAhead,
      BiConsumer<Iterator<Q>, Replies<R>> handler) {
    unbound.remove(method);
    builder.addMethod(
        method,
        (call, headers) ->
            BlockingCall.start(
                call, Context.current().withValue(HEADERS, headers), readsAhead, handler));
    return this;
  }

  /** Binds a server stream that holds no thread. Its handler must neither block nor throw. */
  public <Q, R> Rpcs asyncStream(
      MethodDescriptor<Q, R> method, ServerCalls.ServerStreamingMethod<Q, R> handler) {
    return async(method, ServerCalls.asyncServerStreamingCall(handler));
  }

  /** Binds any method to gRPC's callbacks, which must not block. They may use {@link #headers}. */
  public <Q, R> Rpcs async(MethodDescriptor<Q, R> method, ServerCallHandler<Q, R> handler) {
    unbound.remove(method);
    builder.addMethod(
        method,
        (call, headers) ->
            Contexts.interceptCall(
                Context.current().withValue(HEADERS, headers), call, headers, handler));
    return this;
  }

  /** Makes every method that has no handler yet answer {@code UNSUPPORTED}. */
  public Rpcs refuseTheRest() {
    for (MethodDescriptor<?, ?> method : List.copyOf(unbound)) {
      duplex(
          method,
          (_, _) -> {
            throw new ReelhouseException(
                ErrorCode.UNSUPPORTED, "This server does not offer " + method.getBareMethodName());
          });
    }
    return this;
  }

  /** Fails if a method of the service has no handler. */
  public ServerServiceDefinition build() {
    return builder.build();
  }
}
