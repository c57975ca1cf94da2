package dev.reelhouse.gateway.server;

import static java.util.Objects.requireNonNull;

import com.linecorp.armeria.server.ServiceRequestContext;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.http2.Http2ConnectionHandler;
import io.netty.handler.codec.http2.Http2Exception;
import io.netty.handler.codec.http2.Http2LocalFlowController;
import io.netty.handler.codec.http2.Http2Settings;
import java.util.concurrent.TimeUnit;

/**
 * Lowers the HTTP/2 window on a live stream's connection. A slow store makes all the streams of a
 * fleet wait at once, each with a full window, which lies off the heap and outside the budget.
 */
final class NarrowWindow {
  private static final int BYTES = 1 << 20;
  private static final long POLL_MILLIS = 20;

  private NarrowWindow() {}

  static void applyTo(ServiceRequestContext request) {
    Channel channel = requireNonNull(request.log().partial().channel());
    ChannelHandlerContext http2 = channel.pipeline().context(Http2ConnectionHandler.class);
    if (http2 != null && http2.handler() instanceof Http2ConnectionHandler handler) {
      Http2Settings narrow = new Http2Settings().initialWindowSize(BYTES);
      var _ = handler.encoder().writeSettings(http2, narrow, http2.newPromise());
      renewOnceAgreed(request, http2, handler);
    }
  }

  /**
   * By the time the sender agrees, it may have sent more than the new window. Netty renews a window
   * only as it reads, so both sides would wait for good. It does not tell of the agreement.
   */
  private static void renewOnceAgreed(
      ServiceRequestContext request, ChannelHandlerContext http2, Http2ConnectionHandler handler) {
    Http2LocalFlowController windows = handler.decoder().flowController();
    if (windows.initialWindowSize() == BYTES) {
      try {
        handler
            .connection()
            .forEachActiveStream(
                stream -> {
                  windows.incrementWindowSize(stream, 0);
                  return true;
                });
      } catch (Http2Exception e) {
        request.cancel(e);
      }
    } else if (http2.channel().isActive()) {
      Runnable again = () -> renewOnceAgreed(request, http2, handler);
      var _ = http2.executor().schedule(again, POLL_MILLIS, TimeUnit.MILLISECONDS);
    }
    http2.flush();
  }
}
