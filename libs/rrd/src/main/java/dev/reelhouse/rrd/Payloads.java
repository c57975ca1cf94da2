package dev.reelhouse.rrd;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.Compression;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import net.jpountz.lz4.LZ4Exception;
import net.jpountz.lz4.LZ4Factory;
import org.jspecify.annotations.Nullable;

/** The payloads of chunks and dataframes, which are plain or one raw LZ4 block. */
final class Payloads {
  private static final LZ4Factory LZ4 = LZ4Factory.fastestInstance();

  /** An LZ4 block cannot grow by more than this. */
  private static final int MAX_RATIO = 255;

  /** Compression is worth its cost if it leaves less than this share. */
  static final double USEFUL_RATIO = 0.97;

  private static final int SAMPLES = 4;
  private static final int SAMPLE_BYTES = 16 << 10;

  private Payloads() {}

  /** The plain bytes, in a little-endian heap buffer. */
  static ByteBuffer decode(ByteString payload, Compression compression, long plainSize) {
    ByteBuffer stored = heapView(payload);
    if (compression == Compression.UNRECOGNIZED) {
      throw ReelhouseException.damaged("a payload uses an unknown compression");
    }
    if (compression != Compression.COMPRESSION_LZ4) {
      return stored;
    }
    if (plainSize < 0 || plainSize > (long) MAX_RATIO * payload.size()) {
      throw ReelhouseException.damaged("a payload claims a size that its LZ4 block cannot have");
    }
    byte[] plain = new byte[Frames.checkSize(plainSize, "an uncompressed payload")];
    try {
      int size =
          LZ4.safeDecompressor()
              .decompress(stored.array(), stored.arrayOffset(), stored.limit(), plain, 0);
      return ByteBuffer.wrap(plain, 0, size).slice().order(LITTLE_ENDIAN);
    } catch (LZ4Exception e) {
      throw ReelhouseException.damaged("a payload is not a valid LZ4 block");
    }
  }

  /** What {@link #decode} allocates for a chunk. A size that it refuses counts as nothing. */
  static long decodedBytes(ArrowMsg message) {
    long size = message.getUncompressedSize();
    long most = Math.min((long) MAX_RATIO * message.getPayload().size(), Frames.MAX_MESSAGE_BYTES);
    return message.getCompression() == Compression.COMPRESSION_LZ4 && size >= 0 && size <= most
        ? size
        : 0;
  }

  /** False for a large payload of encoded video or images, which a few samples give away. */
  static boolean isWorthCompressing(byte[] plain) {
    int stride = plain.length / SAMPLES;
    if (stride < 4 * SAMPLE_BYTES) {
      return true;
    }
    byte[] block = new byte[LZ4.fastCompressor().maxCompressedLength(SAMPLE_BYTES)];
    int compressed = 0;
    for (int i = 0; i < SAMPLES; i++) {
      int from = i * stride + stride / 2;
      compressed += LZ4.fastCompressor().compress(plain, from, SAMPLE_BYTES, block, 0);
    }
    return compressed < USEFUL_RATIO * SAMPLES * SAMPLE_BYTES;
  }

  static ByteString compress(byte[] plain) {
    byte[] block = new byte[LZ4.fastCompressor().maxCompressedLength(plain.length)];
    return UnsafeByteOperations.unsafeWrap(block, 0, LZ4.fastCompressor().compress(plain, block));
  }

  /** A view of the bytes where they are one array, and a copy where they are not. */
  static ByteBuffer heapView(ByteString bytes) {
    var view =
        new com.google.protobuf.ByteOutput() {
          @Nullable ByteBuffer whole;

          @Override
          public void writeLazy(byte[] value, int offset, int length) {
            whole = length == bytes.size() ? ByteBuffer.wrap(value, offset, length).slice() : null;
          }

          @Override
          public void writeLazy(ByteBuffer value) {}

          @Override
          public void write(byte value) {}

          @Override
          public void write(byte[] value, int offset, int length) {}

          @Override
          public void write(ByteBuffer value) {}
        };
    try {
      UnsafeByteOperations.unsafeWriteTo(bytes, view);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    ByteBuffer whole = view.whole;
    return (whole == null ? ByteBuffer.wrap(bytes.toByteArray()) : whole).order(LITTLE_ENDIAN);
  }
}
