package dev.reelhouse.service;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ForwardingClientCall.SimpleForwardingClientCall;
import io.grpc.ForwardingClientCallListener.SimpleForwardingClientCallListener;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.netty.handler.codec.http2.Http2Exception;
import java.io.IOException;

/**
 * Ends a call whose connection broke with {@code UNAVAILABLE}. Depending on the moment of the
 * break, gRPC would say {@code UNKNOWN} or {@code INTERNAL}, which nobody repeats. {@link
 * UnknownOutcomes} then picks out the writes that may have landed.
 */
final class BrokenConnections implements ClientInterceptor {
  @Override
  public <Q, R> ClientCall<Q, R> interceptCall(
      MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
    return new SimpleForwardingClientCall<>(next.newCall(method, options)) {
      @Override
      public void start(Listener<R> listener, Metadata headers) {
        super.start(
            new SimpleForwardingClientCallListener<>(listener) {
              @Override
              public void onClose(Status status, Metadata trailers) {
                super.onClose(isBreak(status) ? unavailable(status) : status, trailers);
              }
            },
            headers);
      }
    };
  }

  /** A status that a service sent has no cause. */
  private static boolean isBreak(Status status) {
    return switch (status.getCode()) {
      case UNKNOWN -> status.getCause() instanceof IOException;
      case INTERNAL -> status.getCause() instanceof Http2Exception;
      default -> false;
    };
  }

  private static Status unavailable(Status status) {
    return Status.UNAVAILABLE
        .withDescription("The connection to a service broke: " + status.getDescription())
        .withCause(status.getCause());
  }
}
