package dev.reelhouse.gateway.server;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Comparators;
import com.linecorp.armeria.common.HttpResponse;
import com.linecorp.armeria.server.HttpService;
import com.linecorp.armeria.server.ServiceRequestContext;
import dev.reelhouse.service.ClientWaits;
import io.grpc.ForwardingServerCall.SimpleForwardingServerCall;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.Status;
import io.netty.util.AttributeKey;
import java.time.Duration;

/** Resets a gRPC stream whose handler has ended, if its client never takes the last message. */
final class UnreadReplies {
  /** Enough for a client that was only slow to learn why its call failed. */
  private static final Duration AFTER_FAILURE = Duration.ofMinutes(1);

  private static final AttributeKey<HttpResponse> RESPONSE =
      AttributeKey.valueOf("reelhouse.response");

  private final ClientWaits succeeded;
  private final ClientWaits failed;

  UnreadReplies(Duration stallTimeout) {
    succeeded = new ClientWaits(stallTimeout);
    failed = new ClientWaits(Comparators.min(stallTimeout, AFTER_FAILURE));
  }

  /** Keeps each response where {@link #watch} finds it. */
  static HttpService noteResponses(HttpService service) {
    return service.decorate(
        (delegate, context, request) -> {
          HttpResponse response = delegate.serve(context, request);
          context.setAttr(RESPONSE, response);
          return response;
        });
  }

  <Q, R> ServerCall<Q, R> watch(ServerCall<Q, R> call, ServiceRequestContext request) {
    return new SimpleForwardingServerCall<>(call) {
      @Override
      public void close(Status status, Metadata trailers) {
        super.close(status, trailers);
        ClientWaits.Wait wait =
            (status.isOk() ? succeeded : failed)
                .begin(
                    Requests.context(request), _ -> requireNonNull(request.attr(RESPONSE)).abort());
        var _ = request.log().whenComplete().thenRun(wait::close);
      }
    };
  }
}
