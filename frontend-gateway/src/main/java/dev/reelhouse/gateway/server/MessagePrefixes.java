package dev.reelhouse.gateway.server;

import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;

/** Finds the sizes that the messages of a gRPC body announce, as its pieces arrive. */
final class MessagePrefixes {
  static final int BYTES = 5;

  /** What has been seen of the next prefix. */
  private final ByteBuffer prefix = ByteBuffer.allocate(BYTES);

  private long messageEnd;

  /** The next size in a piece that starts at this offset of the body, or -1 if it has no more. */
  long nextSize(ByteBuf piece, long start) {
    for (long at = messageEnd + prefix.position() - start; at < piece.readableBytes(); at++) {
      prefix.put(piece.getByte(piece.readerIndex() + (int) at));
      if (!prefix.hasRemaining()) {
        long size = Integer.toUnsignedLong(prefix.getInt(1));
        messageEnd += BYTES + size;
        prefix.clear();
        return size;
      }
    }
    return -1;
  }

  /** The offset at which the last announced message ends. */
  long messageEnd() {
    return messageEnd;
  }
}
