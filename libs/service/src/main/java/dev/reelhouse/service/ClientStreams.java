package dev.reelhouse.service;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.MethodDescriptor;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import java.util.Iterator;

/** Sends a write to another service, no faster than it takes it. The stream's end commits it. */
public final class ClientStreams {
  private ClientStreams() {}

  /** Returns the one reply. If {@code requests} throws, the call is cancelled and not ended. */
  public static <Q, R> R send(
      Channel channel, MethodDescriptor<Q, R> method, Iterator<Q> requests) {
    BlockingClientCall<Q, R> call =
        ClientCalls.blockingBidiStreamingCall(channel, method, CallOptions.DEFAULT);
    try {
      boolean open = true;
      while (open && requests.hasNext()) {
        open = call.write(requests.next());
      }
      if (open) {
        call.halfClose();
      }
      R reply = call.read();
      if (reply == null || call.read() != null) {
        throw new IllegalStateException(method.getFullMethodName() + " must reply exactly once");
      }
      return reply;
    } catch (StatusException e) {
      throw e.getStatus().asRuntimeException(e.getTrailers());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw BlockingCall.cancelled();
    } finally {
      call.cancel("The stream of requests broke off", null);
    }
  }
}
