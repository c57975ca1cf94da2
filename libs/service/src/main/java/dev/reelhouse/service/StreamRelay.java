package dev.reelhouse.service;

import com.google.common.util.concurrent.MoreExecutors;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.MethodDescriptor;
import io.grpc.stub.ClientCallStreamObserver;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ClientResponseObserver;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.ServerCalls;

/** Passes a server stream on from another service, under flow control and without a thread. */
public final class StreamRelay<Q, R> implements ClientResponseObserver<Q, R> {
  private final ServerCallStreamObserver<R> client;

  private StreamRelay(ServerCallStreamObserver<R> client) {
    this.client = client;
  }

  /** A handler that asks {@code method} of {@code source}. That call ends with the handled one. */
  public static <Q, R> ServerCalls.ServerStreamingMethod<Q, R> from(
      Channel source, MethodDescriptor<Q, R> method) {
    CallOptions options = CallOptions.DEFAULT.withExecutor(MoreExecutors.directExecutor());
    return (request, client) ->
        ClientCalls.asyncServerStreamingCall(
            source.newCall(method, options),
            request,
            new StreamRelay<Q, R>((ServerCallStreamObserver<R>) client));
  }

  @Override
  public void beforeStart(ClientCallStreamObserver<Q> source) {
    source.disableAutoRequestWithInitial(1);
    client.setOnReadyHandler(() -> source.request(1));
    client.setOnCancelHandler(() -> source.cancel("The client left", null));
  }

  @Override
  public void onNext(R reply) {
    client.onNext(reply);
  }

  @Override
  public void onError(Throwable failure) {
    client.onError(failure);
  }

  @Override
  public void onCompleted() {
    client.onCompleted();
  }
}
