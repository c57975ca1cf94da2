package dev.reelhouse.gateway.server;

import com.google.common.base.Throwables;
import com.linecorp.armeria.common.ContentTooLargeException;
import com.linecorp.armeria.common.ExchangeType;
import com.linecorp.armeria.common.HttpRequest;
import com.linecorp.armeria.common.HttpResponse;
import com.linecorp.armeria.common.logging.RequestLog;
import com.linecorp.armeria.common.util.Exceptions;
import com.linecorp.armeria.server.RoutingContext;
import com.linecorp.armeria.server.ServiceOptions;
import com.linecorp.armeria.server.ServiceRequestContext;
import com.linecorp.armeria.server.SimpleDecoratingHttpService;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.access.Authenticator;
import dev.reelhouse.gateway.access.Permissions;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.DiskSpace;
import dev.reelhouse.service.GrpcErrors;
import dev.reelhouse.service.OpenCalls;
import io.grpc.Context;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.MDC;

/**
 * The one authorization point. It stands in front of every route: it finds out who is calling,
 * applies the route's rule, and records the outcome.
 */
final class Admission extends SimpleDecoratingHttpService {
  static final String TRACE_HEADER = "x-request-trace-id";
  private static final long RESET_DELAY_MILLIS = 5000;

  /** What the routes share. */
  record Checks(
      Authenticator authenticator,
      AuditLog audit,
      RequestBudget budget,
      OpenCalls openCalls,
      DiskSpace disk,
      BrowserPolicy browsers) {}

  private final PublicProtocol protocol;
  private final Routes.Route route;
  private final Checks checks;
  private final MeterRegistry meters;
  private final Map<String, Timer> timers = new ConcurrentHashMap<>();

  Admission(PublicProtocol protocol, Routes.Route route, Checks checks, MeterRegistry meters) {
    super(route.service());
    this.protocol = protocol;
    this.route = route;
    this.checks = checks;
    this.meters = meters;
  }

  /** A reset that follows a refusal at once would overtake it in a client that is still sending. */
  @Override
  public ServiceOptions options() {
    return ServiceOptions.builder().closeHttp2StreamDelayMillis(RESET_DELAY_MILLIS).build();
  }

  /**
   * Armeria would otherwise gather a unary call's whole body before its token is checked, and
   * refuse one that is too large with no gRPC status.
   */
  @Override
  public ExchangeType exchangeType(RoutingContext routing) {
    return ExchangeType.BIDI_STREAMING;
  }

  @Override
  public HttpResponse serve(ServiceRequestContext context, HttpRequest request) {
    Caller anonymous = Caller.of("").inTrace(request.headers().get("traceparent", ""));
    Context.CancellableContext call =
        checks.openCalls.addTo(anonymous.context()).withCancellation();
    Requests.setContext(context, call);
    context.addAdditionalResponseHeader(TRACE_HEADER, anonymous.traceId());
    var _ = context.log().whenComplete().thenAccept(log -> finish(call, log));

    Permissions known =
        route.rule() == Rule.ANYONE
            ? Permissions.NONE
            : checks.authenticator.known(request.headers());
    if (known != null) {
      return admit(context, request, known);
    }
    return HttpResponse.of(
        Requests.onWorker(context, () -> checks.authenticator.verify(request.headers()))
            .thenApplyAsync(
                permissions -> admit(context, request, permissions), context.eventLoop()));
  }

  private HttpResponse admit(
      ServiceRequestContext context, HttpRequest request, Permissions permissions) {
    Context call = Requests.context(context);
    Caller caller = new Caller(permissions.user(), Caller.in(call).traceId(), permissions.scope());
    Requests.setContext(context, permissions.addTo(caller.addTo(call)));
    if (route.rule().writes()) {
      Requests.audit(context, checks.audit, caller);
    } else {
      Requests.setContext(
          context, checks.audit.withReader(Requests.context(context), context.remoteAddress()));
    }
    permissions.check(route.rule());
    if (route.rule().writes() && !checks.authenticator.requiresTokens()) {
      checks.browsers.checkMayWrite(request);
    }
    if (route.rule() != Rule.ANYONE && checks.authenticator.requiresTokens()) {
      TokenWatchdog.watch(context, request.headers(), checks.authenticator);
    }
    if (route.addsData()) {
      checks.disk.checkRoomToWrite();
    }
    try {
      return unwrap().serve(context, checks.budget.meter(context, request, route));
    } catch (Exception e) {
      return HttpResponse.ofFailure(e);
    }
  }

  /** Live streams are left out, since their senders repeat batches safely. */
  boolean mayHaveWritten(ServiceRequestContext context) {
    return route.rule().writes() && route.rule() != Rule.SEND && context.log().isRequestComplete();
  }

  /** The answer to a failure of this route, or null if it is Armeria's own to answer. */
  @Nullable HttpResponse errorResponse(ServiceRequestContext context, Throwable failure) {
    Throwable cause = Exceptions.peel(failure);
    if (Throwables.getRootCause(cause) instanceof ContentTooLargeException tooLarge) {
      String message =
          "The request is larger than its limit of %d bytes".formatted(tooLarge.maxContentLength());
      cause = new ReelhouseException(ErrorCode.LIMIT_EXCEEDED, message);
    } else if (cause.getClass().getPackageName().startsWith("com.linecorp.armeria")) {
      return null;
    }
    Context call = Requests.context(context);
    Context previous = call.attach();
    try (MDC.MDCCloseable _ = MDC.putCloseable("traceId", Caller.current().traceId())) {
      return protocol.errorResponse(context.request().headers(), GrpcErrors.toStatus(cause));
    } finally {
      call.detach(previous);
    }
  }

  private void finish(Context.CancellableContext call, RequestLog log) {
    call.close();
    timers
        .computeIfAbsent(Requests.outcome(log), this::timer)
        .record(log.totalDurationNanos(), TimeUnit.NANOSECONDS);
  }

  private Timer timer(String outcome) {
    return Timer.builder("reelhouse.requests")
        .description("Requests on the public port")
        .tags("method", route.method().name(), "route", route.path(), "outcome", outcome)
        .publishPercentileHistogram()
        .register(meters);
  }
}
