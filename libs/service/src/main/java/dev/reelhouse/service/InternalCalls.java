package dev.reelhouse.service;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.util.concurrent.MoreExecutors;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.Contexts;
import io.grpc.ForwardingClientCall.SimpleForwardingClientCall;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.Status;
import java.security.MessageDigest;

/** Both ends of a call between services: it proves the shared secret and carries the caller. */
public final class InternalCalls implements ClientInterceptor, ServerInterceptor {
  private static final Metadata.Key<byte[]> SECRET = key("x-reelhouse-secret-bin");
  private static final Metadata.Key<byte[]> USER = key("x-reelhouse-user-bin");
  private static final Metadata.Key<byte[]> SCOPE = key("x-reelhouse-scope-bin");
  private static final Metadata.Key<byte[]> TRACE = key("x-reelhouse-trace-bin");

  private final byte[] secret;
  private final OpenCalls openCalls;

  public InternalCalls(String secret, OpenCalls openCalls) {
    this.openCalls = openCalls;
    this.secret = secret.getBytes(UTF_8);
  }

  @Override
  public <Q, R> ClientCall<Q, R> interceptCall(
      MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
    Caller caller = Caller.current();
    // A blocking stub only queues a stream's replies, which is not worth waking another thread for.
    CallOptions direct =
        method.getType() == MethodDescriptor.MethodType.SERVER_STREAMING
                && options.getExecutor() == null
            ? options.withExecutor(MoreExecutors.directExecutor())
            : options;
    return new SimpleForwardingClientCall<>(next.newCall(method, direct)) {
      @Override
      public void start(Listener<R> listener, Metadata headers) {
        headers.put(SECRET, secret);
        headers.put(USER, caller.user().getBytes(UTF_8));
        headers.put(TRACE, caller.traceId().getBytes(UTF_8));
        headers.put(SCOPE, caller.scope().encode().getBytes(UTF_8));
        super.start(listener, headers);
      }
    };
  }

  @Override
  public <Q, R> ServerCall.Listener<Q> interceptCall(
      ServerCall<Q, R> call, Metadata headers, ServerCallHandler<Q, R> next) {
    if (!MessageDigest.isEqual(secret, headers.get(SECRET))) {
      call.close(
          Status.UNAUTHENTICATED.withDescription("The services' shared secret does not match"),
          new Metadata());
      return new ServerCall.Listener<>() {};
    }
    Caller caller =
        new Caller(text(headers, USER), text(headers, TRACE), Scope.decode(text(headers, SCOPE)));
    return Contexts.interceptCall(openCalls.addTo(caller.context()), call, headers, next);
  }

  private static String text(Metadata headers, Metadata.Key<byte[]> key) {
    byte[] value = headers.get(key);
    return value == null ? "" : new String(value, UTF_8);
  }

  private static Metadata.Key<byte[]> key(String name) {
    return Metadata.Key.of(name, Metadata.BINARY_BYTE_MARSHALLER);
  }
}
