package dev.reelhouse.rrd;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.proto.common.Compression;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.logmsg.Encoding;
import java.nio.ByteBuffer;

/**
 * A chunk that is ready to be written to a file.
 *
 * @param plainBytes of the payload, once it is decompressed
 */
public record EncodedChunk(
    Chunk chunk, Compression compression, ByteString payload, int plainBytes) {
  /** Compresses an IPC stream, if that gains anything. */
  public static EncodedChunk of(byte[] stream) {
    boolean compress = Payloads.isWorthCompressing(stream);
    return new EncodedChunk(
        Chunk.of(Ipc.read(ByteBuffer.wrap(stream))),
        compress ? Compression.COMPRESSION_LZ4 : Compression.COMPRESSION_NONE,
        compress ? Payloads.compress(stream) : UnsafeByteOperations.unsafeWrap(stream),
        Frames.checkSize(stream.length, "A chunk"));
  }

  /** Keeps the payload of a message of any store as it is. */
  public static EncodedChunk of(ArrowMsg stored) {
    ByteBuffer stream = Chunk.payload(stored);
    return new EncodedChunk(
        Chunk.of(Ipc.read(stream)),
        stored.getCompression(),
        stored.getPayload(),
        stream.remaining());
  }

  /**
   * The same chunk without its compression if that gains nothing, as with JPEG images. Later reads
   * then need no second copy of it.
   *
   * @param stream the decompressed payload
   */
  public EncodedChunk withoutIdleCompression(ByteBuffer stream) {
    return payload.size() < Payloads.USEFUL_RATIO * plainBytes
        ? this
        : new EncodedChunk(
            chunk,
            Compression.COMPRESSION_NONE,
            UnsafeByteOperations.unsafeWrap(stream),
            plainBytes);
  }

  ArrowMsg toMessage(StoreId id) {
    return ArrowMsg.newBuilder()
        .setStoreId(id)
        .setChunkId(RrdWriter.toProto(chunk.id()))
        .setIsStatic(chunk.isStatic())
        .setEncoding(Encoding.ENCODING_ARROW_IPC)
        .setCompression(compression)
        .setUncompressedSize(plainBytes)
        .setPayload(payload)
        .build();
  }
}
