package dev.reelhouse.rrd;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.reelhouse.proto.logmsg.ArrowMsg;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.function.Consumer;

/** Reads an RRD stream from front to back, such as one that a program is writing to a pipe. */
public final class RrdStream {
  private RrdStream() {}

  /** Visits each chunk up to the end marker. A stream without one fails with an EOFException. */
  public static void forEachChunk(InputStream stream, Consumer<ArrowMsg> visitor)
      throws IOException {
    DataInputStream in = new DataInputStream(stream);
    Frames.checkStreamHeader(read(in, Frames.STREAM_HEADER_BYTES));
    while (true) {
      ByteBuffer header = read(in, Frames.HEADER_BYTES);
      if (header.getLong(0) == Frames.END) {
        return;
      }
      ByteBuffer message = read(in, Frames.checkSize(header.getLong(8), "A chunk"));
      if (header.getLong(0) == Frames.CHUNK) {
        visitor.accept(Frames.parse(ArrowMsg.parser(), message));
      }
    }
  }

  private static ByteBuffer read(DataInputStream in, int length) throws IOException {
    byte[] bytes = new byte[length];
    in.readFully(bytes);
    return ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN);
  }
}
