package dev.reelhouse.service;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientStreamTracer;
import io.grpc.Context;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import java.util.Iterator;

/** Sends a write to another service, no faster than it takes it. The stream's end commits it. */
public final class ClientStreams {
  private ClientStreams() {}

  /**
   * Returns the one reply. If {@code requests} throws, the call is cancelled and not ended.
   *
   * @throws ReelhouseException {@code COMMIT_OUTCOME_UNKNOWN} if the service was lost between the
   *     end of the stream and its answer
   */
  public static <Q, R> R send(
      Channel channel, MethodDescriptor<Q, R> method, Iterator<Q> requests) {
    AnswerTracer answer = new AnswerTracer();
    BlockingClientCall<Q, R> call =
        ClientCalls.blockingBidiStreamingCall(
            channel, method, CallOptions.DEFAULT.withStreamTracerFactory(answer));
    boolean ended = false;
    try {
      boolean open = true;
      while (open && requests.hasNext()) {
        open = call.write(requests.next());
      }
      ended = open;
      call.halfClose();
      R reply = call.read();
      if (reply == null || call.read() != null) {
        throw new IllegalStateException(method.getFullMethodName() + " must reply exactly once");
      }
      return reply;
    } catch (StatusException e) {
      if (ended && !answer.arrived && !Context.current().isCancelled()) {
        throw new ReelhouseException(
            ErrorCode.COMMIT_OUTCOME_UNKNOWN,
            "The service was lost after it was sent the whole write, which may have landed. Look at"
                + " the entry's history before you repeat it. The cause: "
                + e.getMessage(),
            e);
      }
      throw e.getStatus().asRuntimeException(e.getTrailers());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw BlockingCall.cancelled();
    } finally {
      call.cancel("The stream of requests broke off", null);
    }
  }

  /** Tells a status that the service sent from one that gRPC made up for a broken connection. */
  private static final class AnswerTracer extends ClientStreamTracer.Factory {
    volatile boolean arrived;

    @Override
    public ClientStreamTracer newClientStreamTracer(
        ClientStreamTracer.StreamInfo info, Metadata headers) {
      return new ClientStreamTracer() {
        @Override
        public void inboundTrailers(Metadata trailers) {
          arrived = true;
        }
      };
    }
  }
}
