package dev.reelhouse.gateway.server;

import com.linecorp.armeria.common.HttpHeaders;
import com.linecorp.armeria.common.grpc.protocol.GrpcHeaderNames;
import com.linecorp.armeria.common.grpc.protocol.GrpcWebTrailers;
import com.linecorp.armeria.common.logging.RequestLog;
import com.linecorp.armeria.server.ServiceRequestContext;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.OpenCalls;
import io.grpc.Context;
import io.grpc.Status;
import io.netty.util.AttributeKey;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.slf4j.MDC;

/** Lets an HTTP handler work as a gRPC handler does: blocking, and on behalf of its caller. */
public final class Requests {
  private static final AttributeKey<Context> CONTEXT = AttributeKey.valueOf("reelhouse.context");

  private Requests() {}

  /** Holds the {@link Caller} and the {@link Permissions}. Cancelled when the request ends. */
  public static Context context(ServiceRequestContext request) {
    // Armeria refuses some requests before any route sees them.
    return Objects.requireNonNullElse(request.attr(CONTEXT), Context.ROOT);
  }

  /** Runs blocking work on a worker thread, in the request's context, as one of the open calls. */
  public static <T> CompletableFuture<T> onWorker(ServiceRequestContext request, Supplier<T> work) {
    OpenCalls openCalls = OpenCalls.in(context(request));
    try {
      openCalls.enter();
    } catch (ReelhouseException full) {
      return CompletableFuture.failedFuture(full);
    }
    return onWorkerUncapped(request, work).whenComplete((_, _) -> openCalls.leave());
  }

  /** The same outside the cap, for the later steps of a request that has a limit of its own. */
  public static <T> CompletableFuture<T> onWorkerUncapped(
      ServiceRequestContext request, Supplier<T> work) {
    return CompletableFuture.supplyAsync(
        () -> {
          try (MDC.MDCCloseable _ = MDC.putCloseable("traceId", Caller.current().traceId())) {
            return work.get();
          }
        },
        context(request).fixedContextExecutor(Workers.pool()));
  }

  /** Puts a request into the audit log. That is done already if its route's rule is to write. */
  public static AuditLog.Write audit(ServiceRequestContext request, AuditLog log, Caller caller) {
    String action = request.method() + " " + request.path();
    AuditLog.Write write = log.begin(caller, action, request.remoteAddress());
    setContext(request, write.addTo(context(request)));
    var _ = request.log().whenComplete().thenAccept(done -> write.log(outcome(done)));
    return write;
  }

  static void setContext(ServiceRequestContext request, Context context) {
    request.setAttr(CONTEXT, context);
  }

  /** The name of the gRPC status, or else the number of the HTTP status. */
  static String outcome(RequestLog log) {
    HttpHeaders trailers =
        Objects.requireNonNullElse(GrpcWebTrailers.get(log.context()), log.responseTrailers());
    Integer code =
        (trailers.isEmpty() ? log.responseHeaders() : trailers).getInt(GrpcHeaderNames.GRPC_STATUS);
    if (code != null) {
      return Status.fromCodeValue(code).getCode().name();
    }
    boolean cutShort = log.responseCause() != null && !log.responseStatus().isError();
    return cutShort ? Status.Code.CANCELLED.name() : log.responseStatus().codeAsText();
  }
}
