package dev.reelhouse.gateway.server;

import com.linecorp.armeria.common.HttpHeaderNames;
import com.linecorp.armeria.common.HttpResponse;
import com.linecorp.armeria.common.ShuttingDownException;
import com.linecorp.armeria.common.TlsProvider;
import com.linecorp.armeria.server.GracefulShutdown;
import com.linecorp.armeria.server.Server;
import com.linecorp.armeria.server.ServerBuilder;
import com.linecorp.armeria.server.ServiceRequestContext;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.access.Authenticator;
import dev.reelhouse.service.CallSettings;
import dev.reelhouse.service.DiskSpace;
import dev.reelhouse.service.OpenCalls;
import dev.reelhouse.service.UnknownOutcomes;
import io.micrometer.core.instrument.MeterRegistry;
import io.netty.handler.flush.FlushConsolidationHandler;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletionException;
import org.jspecify.annotations.Nullable;
import org.springframework.context.SmartLifecycle;
import org.springframework.stereotype.Component;

/** The one public port. It starts after every other bean, and stops before them. */
@Component
public final class PublicServer implements SmartLifecycle {
  public static final String VERSION =
      Objects.toString(PublicServer.class.getPackage().getImplementationVersion(), "dev");

  static final String VERSION_HEADER = "x-rerun-server-version";

  private static final int REQUEST_WINDOW_BYTES = 4 << 20;

  private static final int MAX_HELD_FLUSHES = 16;

  private final ServerSettings settings;
  private final List<Routes.Route> served = new ArrayList<>();
  private final Server server;

  PublicServer(
      ServerSettings settings,
      List<PublicProtocol> protocols,
      Authenticator authenticator,
      AuditLog audit,
      CallSettings calls,
      DiskSpace disk,
      MemoryBudget memory,
      MeterRegistry meters) {
    this.settings = settings;
    ServerBuilder builder =
        Server.builder()
            .meterRegistry(meters)
            .disableServerHeader()
            .disableDateHeader()
            .setHeader(VERSION_HEADER, "reelhouse/" + VERSION)
            .setHeader(HttpHeaderNames.X_CONTENT_TYPE_OPTIONS, "nosniff")
            // A stream may be quiet for any time. Pings find out whether its client is still there.
            .requestTimeoutMillis(0)
            .idleTimeout(Duration.ofMinutes(10), true)
            .pingInterval(Duration.ofSeconds(30))
            .http1MaxChunkSize(1 << 20)
            // An identity provider may put hundreds of groups in a token.
            .http1MaxHeaderSize(32 << 10)
            .http2MaxHeaderListSize(32 << 10)
            .http2InitialStreamWindowSize(REQUEST_WINDOW_BYTES)
            .http2InitialConnectionWindowSize(4 * REQUEST_WINDOW_BYTES)
            // A client may cancel at any rate. The cap on open calls bounds the work that it
            // leaves.
            .http2MaxResetFramesPerWindow(0, 60)
            .childChannelPipelineCustomizer(pipeline -> pipeline.addFirst(new ResetStreams()))
            // A small reply's headers, message and trailers leave in one write.
            .childChannelPipelineCustomizer(
                pipeline ->
                    pipeline.addFirst(new FlushConsolidationHandler(MAX_HELD_FLUSHES, true)))
            .gracefulShutdown(
                GracefulShutdown.builder()
                    .quietPeriod(Duration.ofMillis(100))
                    .timeout(settings.drainTimeout())
                    .toExceptionFunction((context, _) -> cutOff(context))
                    .build())
            // GrpcErrors logs what is unexpected.
            .unloggedExceptionsReportInterval(Duration.ZERO)
            .errorHandler(PublicServer::errorResponse);
    if (settings.usesTls()) {
      // A renewed certificate is picked up without a restart.
      builder
          .https(settings.address())
          .tlsProvider(TlsProvider.ofScheduled(settings::tlsKeyPair, Duration.ofMinutes(1)));
    } else {
      builder.http(settings.address());
    }
    BrowserPolicy browsers = new BrowserPolicy(settings);
    if (!authenticator.requiresTokens()) {
      builder.decorator(browsers::refuseForeign);
    }
    builder.decorator(browsers.cors());
    RequestBudget budget = new RequestBudget(settings, memory, calls, meters);
    UnreadReplies unread = new UnreadReplies(calls.stallTimeout());
    OpenCalls openCalls = new OpenCalls(calls.maxOpenCalls(), calls.stallTimeout());
    meters.gauge("reelhouse.calls.open", openCalls, OpenCalls::count);
    Admission.Checks checks =
        new Admission.Checks(authenticator, audit, budget, openCalls, disk, browsers);
    for (PublicProtocol protocol : protocols) {
      Routes routes = new Routes(settings.maxMessageBytes(memory), unread);
      protocol.addRoutes(routes);
      served.addAll(routes.all());
      for (Routes.Route route : routes.all()) {
        builder
            .route()
            .methods(route.method())
            .path(route.path())
            .maxRequestLength(route.maxBytes())
            .build(new Admission(protocol, route, checks, meters));
      }
    }
    server = builder.build();
  }

  /** The port that is open, which differs from the setting when that is 0. */
  public int port() {
    return server.activeLocalPort();
  }

  List<Routes.Route> routes() {
    return served;
  }

  @Override
  public void start() {
    try {
      server.start().join();
    } catch (CompletionException e) {
      String address = settings.host() + ":" + settings.port();
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION, "Cannot listen on " + address + ": " + e.getMessage(), e);
    }
  }

  @Override
  public void stop() {
    server.close();
  }

  @Override
  public boolean isRunning() {
    return server.activePort() != null;
  }

  @Override
  public boolean isAutoStartup() {
    return settings.autoStart();
  }

  /** How a request ends that is still open when the server has stopped waiting for it. */
  private static Throwable cutOff(ServiceRequestContext context) {
    Admission admission = context.config().service().as(Admission.class);
    return admission != null && admission.mayHaveWritten(context)
        ? UnknownOutcomes.failure("The server stopped before it had the answer")
        : ShuttingDownException.get();
  }

  private static @Nullable HttpResponse errorResponse(
      ServiceRequestContext context, Throwable failure) {
    Admission admission = context.config().service().as(Admission.class);
    return admission == null ? null : admission.errorResponse(context, failure);
  }
}
