package dev.reelhouse.rrd;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.google.protobuf.MessageLite;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.logmsg.SetStoreInfo;
import dev.reelhouse.proto.logmsg.StoreInfo;
import dev.reelhouse.proto.logmsg.StoreSource;
import dev.reelhouse.proto.logmsg.StoreSourceKind;
import dev.reelhouse.storage.ByteRange;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import java.util.zip.CheckedOutputStream;

/** Writes the frames of an RRD file, each chunk with its {@link FrameChecksum}. */
final class FrameWriter implements AutoCloseable {
  /** The magic, Rerun 0.30.0 (the oldest with today's manifest), LZ4, protobuf. */
  private static final byte[] STREAM_HEADER = {'R', 'R', 'F', '2', 0, 30, 0, 0, 1, 2, 0, 0};

  private final OutputStream out;
  private long position;

  FrameWriter(OutputStream file) throws IOException {
    out = new BufferedOutputStream(file, 1 << 16);
    write(STREAM_HEADER);
  }

  static SetStoreInfo storeInfo(StoreId id) {
    var source = StoreSource.newBuilder().setKind(StoreSourceKind.STORE_SOURCE_KIND_UNSPECIFIED);
    var info = StoreInfo.newBuilder().setStoreId(id).setStoreSource(source);
    return SetStoreInfo.newBuilder().setRowId(RrdWriter.toProto(Tuid.next())).setInfo(info).build();
  }

  /** The frame that a chunk takes if it is written at {@code offset}. */
  static ByteRange frame(long offset, ArrowMsg chunk) {
    return new ByteRange(
        offset, Frames.HEADER_BYTES + chunk.getSerializedSize() + FrameChecksum.FIELD_BYTES);
  }

  long position() {
    return position;
  }

  void writeChunk(ArrowMsg chunk) throws IOException {
    ByteRange frame = frame(position, chunk);
    CRC32C crc = new CRC32C();
    OutputStream summed = new CheckedOutputStream(out, crc);
    summed.write(
        words(Frames.HEADER_BYTES, Frames.CHUNK, frame.length() - Frames.HEADER_BYTES).array());
    chunk.writeTo(summed);
    out.write(FrameChecksum.field(crc));
    position = frame.end();
  }

  /** Returns the message's bytes. */
  @CanIgnoreReturnValue
  byte[] write(long kind, MessageLite message) throws IOException {
    byte[] bytes = message.toByteArray();
    write(words(Frames.HEADER_BYTES, kind, bytes.length).array());
    write(bytes);
    return bytes;
  }

  void write(byte[] bytes) throws IOException {
    out.write(bytes);
    position += bytes.length;
  }

  static ByteBuffer words(int size, long first, long second) {
    return ByteBuffer.allocate(size).order(LITTLE_ENDIAN).putLong(first).putLong(second);
  }

  @Override
  public void close() throws IOException {
    out.close();
  }
}
