package dev.reelhouse.gateway.server;

import com.linecorp.armeria.common.stream.ClosedStreamException;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import io.netty.handler.codec.http2.Http2ConnectionHandler;
import io.netty.handler.codec.http2.Http2Exception;
import io.netty.handler.codec.http2.Http2RemoteFlowController;
import io.netty.handler.codec.http2.Http2RemoteFlowController.FlowControlled;
import io.netty.handler.codec.http2.Http2Stream;

/**
 * Keeps the reset of one HTTP/2 stream from closing its connection.
 *
 * <p>Frames wait in Netty's flow controller while the client's window is used up. When their stream
 * is reset, Netty fails them with its own {@code StreamException}. Armeria takes every failed write
 * for a broken connection and sends GOAWAY, unless the failure is its {@link
 * ClosedStreamException}. This translates the one into the other. The Rerun SDK needs it in
 * ordinary use: its window starts at 64 KiB, and it cancels streams that it no longer wants.
 */
final class ResetStreams extends ChannelOutboundHandlerAdapter {
  /** The HTTP/2 codec joins the pipeline late, and writes its settings before any response. */
  @Override
  public void write(ChannelHandlerContext context, Object message, ChannelPromise promise) {
    var _ = context.write(message, promise);
    Http2ConnectionHandler codec = context.pipeline().get(Http2ConnectionHandler.class);
    if (codec != null && !context.isRemoved()) {
      var client = codec.connection().remote();
      client.flowController(new FlowController(client.flowController()));
      context.pipeline().remove(this);
    }
  }

  private record Frame(FlowControlled frame) implements FlowControlled {
    @Override
    public void error(ChannelHandlerContext context, Throwable cause) {
      // Netty looks through the causes, so it still sees the error of a stream.
      boolean reset = cause instanceof Http2Exception.StreamException;
      frame.error(context, reset ? new ClosedStreamException(cause) : cause);
    }

    @Override
    public int size() {
      return frame.size();
    }

    @Override
    public void writeComplete() {
      frame.writeComplete();
    }

    @Override
    public void write(ChannelHandlerContext context, int allowedBytes) {
      frame.write(context, allowedBytes);
    }

    @Override
    public boolean merge(ChannelHandlerContext context, FlowControlled next) {
      return next instanceof Frame(FlowControlled inner) && frame.merge(context, inner);
    }
  }

  private record FlowController(Http2RemoteFlowController netty)
      implements Http2RemoteFlowController {
    @Override
    public void addFlowControlled(Http2Stream stream, FlowControlled frame) {
      netty.addFlowControlled(stream, new Frame(frame));
    }

    @Override
    public ChannelHandlerContext channelHandlerContext() {
      return netty.channelHandlerContext();
    }

    @Override
    public void channelHandlerContext(ChannelHandlerContext context) throws Http2Exception {
      netty.channelHandlerContext(context);
    }

    @Override
    public boolean hasFlowControlled(Http2Stream stream) {
      return netty.hasFlowControlled(stream);
    }

    @Override
    public void writePendingBytes() throws Http2Exception {
      netty.writePendingBytes();
    }

    @Override
    public void listener(Listener listener) {
      netty.listener(listener);
    }

    @Override
    public boolean isWritable(Http2Stream stream) {
      return netty.isWritable(stream);
    }

    @Override
    public void channelWritabilityChanged() throws Http2Exception {
      netty.channelWritabilityChanged();
    }

    @Override
    public void updateDependencyTree(int child, int parent, short weight, boolean exclusive) {
      netty.updateDependencyTree(child, parent, weight, exclusive);
    }

    @Override
    public void initialWindowSize(int size) throws Http2Exception {
      netty.initialWindowSize(size);
    }

    @Override
    public int initialWindowSize() {
      return netty.initialWindowSize();
    }

    @Override
    public int windowSize(Http2Stream stream) {
      return netty.windowSize(stream);
    }

    @Override
    public void incrementWindowSize(Http2Stream stream, int delta) throws Http2Exception {
      netty.incrementWindowSize(stream, delta);
    }
  }
}
