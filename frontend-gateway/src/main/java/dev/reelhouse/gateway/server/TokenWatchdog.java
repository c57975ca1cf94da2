package dev.reelhouse.gateway.server;

import com.linecorp.armeria.common.RequestHeaders;
import com.linecorp.armeria.common.util.Exceptions;
import com.linecorp.armeria.server.ServiceRequestContext;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.Authenticator;
import dev.reelhouse.service.GrpcErrors;
import java.util.concurrent.TimeUnit;

/** Ends a call that is still open when its token expires or is revoked. */
final class TokenWatchdog {
  private static final long PERIOD_SECONDS = 1;

  private TokenWatchdog() {}

  static void watch(
      ServiceRequestContext call, RequestHeaders headers, Authenticator authenticator) {
    var checks =
        call.eventLoop()
            .withoutContext()
            .scheduleWithFixedDelay(
                () -> check(call, headers, authenticator),
                PERIOD_SECONDS,
                PERIOD_SECONDS,
                TimeUnit.SECONDS);
    var _ = call.log().whenComplete().thenRun(() -> checks.cancel(false));
  }

  /** An outage of the catalog or of the token's issuer ends no call that has been admitted. */
  private static void check(
      ServiceRequestContext call, RequestHeaders headers, Authenticator authenticator) {
    var _ =
        authenticator
            .verifyAgain(headers)
            .exceptionally(
                failure -> {
                  if (Exceptions.peel(failure) instanceof ReelhouseException refusal
                      && refusal.code() == ErrorCode.UNAUTHENTICATED) {
                    call.cancel(GrpcErrors.toStatus(refusal));
                  }
                  return null;
                });
  }
}
