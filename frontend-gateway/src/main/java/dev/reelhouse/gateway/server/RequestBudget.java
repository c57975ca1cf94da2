package dev.reelhouse.gateway.server;

import com.linecorp.armeria.common.HttpData;
import com.linecorp.armeria.common.HttpObject;
import com.linecorp.armeria.common.HttpRequest;
import com.linecorp.armeria.common.MediaType;
import com.linecorp.armeria.server.ServiceRequestContext;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.service.CallSettings;
import dev.reelhouse.service.ClientWaits;
import dev.reelhouse.service.GrpcErrors;
import dev.reelhouse.service.OpenCalls;
import io.grpc.Context;
import io.micrometer.core.instrument.MeterRegistry;
import io.netty.channel.EventLoop;
import java.util.function.Predicate;
import org.reactivestreams.Publisher;

/**
 * The memory that large requests share. A request takes the size of its largest message as soon as
 * that is announced, and keeps it until it ends.
 *
 * <p>One that finds no room is refused. If it waited, its unread bytes would fill the HTTP/2 window
 * of its connection, and stall the very requests that it waits for. But a request whose client has
 * stopped sending gives up its room to a new one.
 *
 * <p>A live stream has a connection of its own, and so is {@link PacedBody paced} instead.
 */
final class RequestBudget {
  /** Messages up to this size take nothing, so small calls always get through. */
  private static final int FREE_BYTES = 64 << 10;

  private static final Context.Key<Reservation> HELD = Context.key("request memory");

  private final int maxMessageBytes;
  private final MemoryAccount account;

  /** Bodies that have not arrived in full. A client stream waits in its handler instead. */
  private final ClientWaits bodies;

  RequestBudget(
      ServerSettings settings, MemoryBudget budget, CallSettings calls, MeterRegistry meters) {
    bodies = new ClientWaits(calls.stallTimeout());
    maxMessageBytes = settings.maxMessageBytes(budget);
    account = budget.account("large requests", settings.requestBudgetBytes(budget));
    meters.gauge("reelhouse.request.buffered.bytes", account, MemoryAccount::reservedBytes);
  }

  /** The same request, whose body fails when it needs more than is free. */
  HttpRequest meter(ServiceRequestContext context, HttpRequest request, Routes.Route route) {
    if (request.isEmpty()) {
      return request;
    }
    long length = request.headers().contentLength();
    // The routes that need no token take only small bodies, or write them to disk.
    if (route.rule() == Rule.ANYONE || (length >= 0 && length <= FREE_BYTES)) {
      return awaitBody(context, request);
    }
    MediaType type = request.contentType();
    boolean stream = route.maxBytes() == 0;
    Share share =
        new Share(context, type != null && type.subtype().startsWith("grpc"), stream, length);
    Requests.setContext(context, Requests.context(context).withValue(HELD, share.held));
    var _ = context.log().whenComplete().thenRun(share.held::close);
    EventLoop loop = context.eventLoop();
    Publisher<HttpObject> body;
    if (route.rule() == Rule.SEND && share.framed) {
      NarrowWindow.applyTo(context);
      body = reader -> request.subscribe(new PacedBody(reader, loop, share), loop);
    } else {
      // Armeria would collect a unary call's whole body before it peeked, unless it has to
      // subscribe.
      HttpRequest peeked = (stream ? request : awaitBody(context, request)).peekData(share::arrive);
      body = reader -> peeked.subscribe(reader, loop);
    }
    HttpRequest metered = HttpRequest.of(request.headers(), body);
    context.updateRequest(metered);
    return metered;
  }

  /** The same request, whose body fails if its client stalls. */
  private HttpRequest awaitBody(ServiceRequestContext context, HttpRequest request) {
    ClientWaits.Wait wait =
        bodies.begin(Requests.context(context), why -> request.abort(GrpcErrors.toStatus(why)));
    var _ =
        request
            .whenComplete()
            .handle(
                (_, _) -> {
                  wait.close();
                  return true;
                });
    return request.peekData(_ -> wait.restart());
  }

  /** Takes the memory of one stalled request, if there is one. */
  private boolean endStalledRequest(Context asking) {
    Predicate<Context> holds =
        call ->
            HELD.get(call) != null
                && HELD.get(call) != HELD.get(asking)
                && HELD.get(call).bytes() > 0;
    Context ended = bodies.endLongest("its memory", holds);
    if (ended == null) {
      ended = OpenCalls.in(asking).waits().endLongest("its memory", holds);
    }
    if (ended != null) {
      HELD.get(ended).close();
    }
    return ended != null;
  }

  /** What one request has taken. */
  private final class Share implements PacedBody.Room {
    private final ServiceRequestContext context;
    private final boolean framed;
    private final boolean stream;
    private final long contentLength;
    private final Reservation held = account.urgent();
    private final MessagePrefixes prefixes = new MessagePrefixes();
    private long arrived;

    Share(ServiceRequestContext context, boolean framed, boolean stream, long contentLength) {
      this.context = context;
      this.framed = framed;
      this.stream = stream;
      this.contentLength = contentLength;
    }

    synchronized void arrive(HttpData data) {
      long start = arrived;
      arrived += data.length();
      if (framed) {
        for (long size; (size = prefixes.nextSize(data.byteBuf(), start)) >= 0; ) {
          need(size);
        }
      }
      if (!stream) {
        need(Math.max(arrived, contentLength) - (framed ? MessagePrefixes.BYTES : 0));
      }
    }

    private void need(long bytes) {
      if (bytes > held.bytes() && isNeededBy(bytes) && !tryTake(bytes)) {
        throw GrpcErrors.toStatus(
            new ReelhouseException(
                ErrorCode.BUSY,
                "Other large requests and work leave no room for this one's %d bytes; try again"
                    .formatted(bytes)));
      }
    }

    /** A message past the limit is refused for that, further on. */
    @Override
    public boolean isNeededBy(long bytes) {
      return bytes > FREE_BYTES && bytes <= maxMessageBytes;
    }

    @Override
    public boolean tryTake(long bytes) {
      while (!held.tryResize(bytes)) {
        if (!endStalledRequest(Requests.context(context))) {
          return false;
        }
      }
      return true;
    }

    @Override
    public void giveBack() {
      boolean _ = held.tryResize(0);
    }
  }
}
