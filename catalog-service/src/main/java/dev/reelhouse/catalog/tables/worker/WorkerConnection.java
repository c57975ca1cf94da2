package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;

/**
 * Either end of one call's socket. A frame is a kind, a length and bytes: a serialized message, or
 * an Arrow IPC stream. Both ends always run the same build.
 */
public final class WorkerConnection implements Closeable {
  private static final int MESSAGE = 1;
  private static final int ROWS = 2;
  private static final int GO_ON = 3;
  private static final int SOCKET_BUFFER_BYTES = 4 << 20;
  private static final ObjectInputFilter MESSAGE_CLASSES =
      ObjectInputFilter.Config.createFilter(
          "dev.reelhouse.**;org.lance.FragmentMetadata;org.lance.fragment.*;java.lang.*;java.util.*"
              + ";java.time.*;!*");

  private final SocketChannel channel;
  private final DataInputStream in;
  private final DataOutputStream out;

  public WorkerConnection(SocketChannel channel) throws IOException {
    this.channel = channel.setOption(StandardSocketOptions.SO_SNDBUF, SOCKET_BUFFER_BYTES);
    in = new DataInputStream(new BufferedInputStream(Channels.newInputStream(channel)));
    out =
        new DataOutputStream(new BufferedOutputStream(Channels.newOutputStream(channel), 1 << 16));
  }

  /** Sends a call with its rows. */
  public void sendCall(LanceCall<?> call, List<Batch> rows) throws IOException {
    write(call);
    for (Batch batch : rows) {
      List<ByteBuffer> pieces =
          new ArrayList<>(List.of(ByteBuffer.wrap(Ipc.header(batch.schema()))));
      pieces.addAll(Ipc.pieces(batch));
      startFrame(ROWS, pieces.stream().mapToLong(ByteBuffer::remaining).sum());
      for (ByteBuffer piece : pieces) {
        out.write(piece.array(), piece.arrayOffset() + piece.position(), piece.remaining());
      }
    }
    acknowledge();
  }

  public LanceReply receiveReply() throws IOException {
    int kind = in.readByte();
    return kind == ROWS ? new LanceReply.RowBatch(readFrame()) : (LanceReply) parse(readFrame());
  }

  public void acknowledge() throws IOException {
    out.writeByte(GO_ON);
    out.flush();
  }

  /** Reads a call, and adds its rows to {@code rows}. */
  LanceCall<?> receiveCall(List<Batch> rows) throws IOException {
    in.readByte();
    LanceCall<?> call = (LanceCall<?>) parse(readFrame());
    while (in.readByte() == ROWS) {
      rows.add(Ipc.read(ByteBuffer.wrap(readFrame())));
    }
    return call;
  }

  /** Sends a reply, and waits for the catalog's consent if it is a step. */
  void send(LanceReply reply) {
    try {
      if (reply instanceof LanceReply.RowBatch(byte[] stream)) {
        startFrame(ROWS, stream.length);
        out.write(stream);
      } else {
        write(reply);
      }
      out.flush();
      if (reply instanceof LanceReply.Step) {
        in.readByte();
      }
    } catch (IOException e) {
      throw new ReelhouseException(ErrorCode.CANCELLED, "The catalog has hung up", e);
    }
  }

  /** Starts a frame of rows, whose bytes the caller writes straight from native memory. */
  SocketChannel startRows(long bytes) throws IOException {
    startFrame(ROWS, bytes);
    out.flush();
    return channel;
  }

  @Override
  public void close() throws IOException {
    channel.close();
  }

  private void write(Serializable message) throws IOException {
    var bytes = new ByteArrayOutputStream();
    try (var objects = new ObjectOutputStream(bytes)) {
      objects.writeObject(message);
    }
    startFrame(MESSAGE, bytes.size());
    bytes.writeTo(out);
  }

  private void startFrame(int kind, long bytes) throws IOException {
    out.writeByte(kind);
    out.writeInt(Math.toIntExact(bytes));
  }

  private byte[] readFrame() throws IOException {
    byte[] bytes = new byte[in.readInt()];
    in.readFully(bytes);
    return bytes;
  }

  private static Object parse(byte[] bytes) throws IOException {
    try (var objects = new ObjectInputStream(new ByteArrayInputStream(bytes))) {
      objects.setObjectInputFilter(MESSAGE_CLASSES);
      return objects.readObject();
    } catch (ClassNotFoundException e) {
      throw new IOException("The catalog and its Lance worker are different builds", e);
    }
  }
}
