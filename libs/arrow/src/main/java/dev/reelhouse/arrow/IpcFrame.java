package dev.reelhouse.arrow;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import org.apache.arrow.flatbuf.DictionaryBatch;
import org.apache.arrow.flatbuf.Message;
import org.apache.arrow.flatbuf.MessageHeader;
import org.apache.arrow.flatbuf.RecordBatch;

/** An IPC message in the two parts that Arrow Flight carries: its flatbuffer and its body. */
public record IpcFrame(ByteBuffer header, ByteBuffer body) {
  /** The messages of a stream, which share its bytes. */
  public static List<IpcFrame> split(byte[] stream) {
    ByteBuffer rest = ByteBuffer.wrap(stream).order(LITTLE_ENDIAN);
    List<IpcFrame> frames = new ArrayList<>();
    for (IpcMessage next = IpcMessage.next(rest); next != null; next = IpcMessage.next(rest)) {
      frames.add(new IpcFrame(next.header().getByteBuffer(), next.body()));
    }
    return frames;
  }

  /** The messages as part of a stream. */
  public static byte[] join(List<IpcFrame> frames) {
    long size = 0;
    for (IpcFrame frame : frames) {
      size += 8 + IpcMessage.align(frame.header.remaining()) + frame.body.remaining();
    }
    ByteBuffer stream = ByteBuffer.allocate(Math.toIntExact(size)).order(LITTLE_ENDIAN);
    for (IpcFrame frame : frames) {
      int padded = (int) IpcMessage.align(frame.header.remaining());
      int body = stream.putInt(IpcMessage.CONTINUATION).putInt(padded).position() + padded;
      stream.put(frame.header.duplicate()).position(body).put(frame.body.duplicate());
    }
    return stream.array();
  }

  /** The number of rows if this message is a record batch, and otherwise 0. */
  public long rows() {
    return Ipc.checked(
        () -> {
          Message message = Message.getRootAsMessage(header.duplicate());
          return message.headerType() == MessageHeader.RecordBatch
              ? ((RecordBatch) message.header(new RecordBatch())).length()
              : 0;
        });
  }

  /** The id of the dictionary whose values this message replaces, if it is such a message. */
  public OptionalLong dictionaryId() {
    return Ipc.checked(
        () -> {
          Message message = Message.getRootAsMessage(header.duplicate());
          if (message.headerType() != MessageHeader.DictionaryBatch) {
            return OptionalLong.empty();
          }
          var dictionary = (DictionaryBatch) message.header(new DictionaryBatch());
          if (dictionary.isDelta()) {
            throw new ReelhouseException(
                ErrorCode.UNSUPPORTED, "Dictionary deltas are not supported: send them whole");
          }
          return OptionalLong.of(dictionary.id());
        });
  }
}
