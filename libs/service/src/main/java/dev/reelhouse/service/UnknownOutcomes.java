package dev.reelhouse.service;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ClientStreamTracer;
import io.grpc.ForwardingClientCall.SimpleForwardingClientCall;
import io.grpc.ForwardingClientCallListener.SimpleForwardingClientCallListener;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.util.Objects;

/**
 * Ends a write with {@code UNKNOWN} if its service was sent all of it and never answered. gRPC
 * would make up {@code UNAVAILABLE}, which tells the caller to try again.
 */
public final class UnknownOutcomes implements ClientInterceptor {
  /** What a caller is told of a write that was cut off by {@code cause}. */
  public static StatusRuntimeException failure(String cause) {
    return GrpcErrors.toStatus(
        new ReelhouseException(
            ErrorCode.COMMIT_OUTCOME_UNKNOWN,
            "The write may have landed. Look at the entry and its history before you repeat it. "
                + cause));
  }

  @Override
  public <Q, R> ClientCall<Q, R> interceptCall(
      MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
    if (MethodTraits.isSafeToRepeat(method)) {
      return next.newCall(method, options);
    }
    Write write = new Write();
    return new SimpleForwardingClientCall<>(
        next.newCall(method, options.withStreamTracerFactory(write))) {
      @Override
      public void start(Listener<R> listener, Metadata headers) {
        super.start(
            new SimpleForwardingClientCallListener<>(listener) {
              @Override
              public void onClose(Status status, Metadata trailers) {
                if (status.isOk() || !write.isInDoubt()) {
                  super.onClose(status, trailers);
                  return;
                }
                StatusRuntimeException unknown =
                    failure("Its service gave no answer: " + status.asException().getMessage());
                super.onClose(
                    unknown.getStatus(),
                    Objects.requireNonNullElse(unknown.getTrailers(), trailers));
              }
            },
            headers);
      }

      @Override
      public void halfClose() {
        write.ended = true;
        super.halfClose();
      }
    };
  }

  /** How far a write has come. Only the end of its requests lets a service commit. */
  private static final class Write extends ClientStreamTracer.Factory {
    volatile boolean ended;
    private volatile boolean reachedService;
    private volatile boolean answered;

    boolean isInDoubt() {
      return ended && reachedService && !answered;
    }

    @Override
    public ClientStreamTracer newClientStreamTracer(
        ClientStreamTracer.StreamInfo info, Metadata headers) {
      return new ClientStreamTracer() {
        @Override
        public void outboundHeaders() {
          reachedService = true;
        }

        @Override
        public void inboundTrailers(Metadata trailers) {
          answered = true;
        }
      };
    }
  }
}
