package dev.reelhouse.arrow;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdException;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.arrow.flatbuf.Buffer;
import org.apache.arrow.flatbuf.CompressionType;
import org.apache.arrow.flatbuf.RecordBatch;
import org.apache.commons.compress.compressors.lz4.FramedLZ4CompressorInputStream;

/**
 * The buffers of a compressed record batch. Each starts with its plain size, or with -1 if it was
 * left plain, and never expands to more than that.
 */
final class BufferCodec {
  private static final long NOT_COMPRESSED = -1;
  private static final long MAX_PLAIN_BYTES = 512 << 20;

  private BufferCodec() {}

  /** The size of a batch's body once it is decompressed. It is known before anything expands. */
  static long plainBytes(RecordBatch batch, ByteBuffer body) {
    if (batch.compression() == null) {
      return body.limit();
    }
    long total = 0;
    Buffer buffer = new Buffer();
    for (int i = 0; i < batch.buffersLength(); i++) {
      if (batch.buffers(buffer, i).length() > 0) {
        long size = body.getLong(Math.toIntExact(buffer.offset()));
        total += Math.clamp(size == NOT_COMPRESSED ? buffer.length() : size, 0, Integer.MAX_VALUE);
      }
    }
    if (total > MAX_PLAIN_BYTES) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "A compressed Arrow batch may expand to at most 512 MiB. Send smaller batches");
    }
    return total;
  }

  static ByteBuffer decompress(byte codec, ByteBuffer stored) {
    long size = stored.limit() == 0 ? 0 : stored.getLong(0);
    if (size == 0) {
      return GrowableBuffer.NONE;
    }
    ByteBuffer data = stored.slice(Long.BYTES, stored.limit() - Long.BYTES).order(LITTLE_ENDIAN);
    if (size == NOT_COMPRESSED) {
      return data;
    }
    byte[] plain = new byte[Math.toIntExact(size)];
    try {
      if (expand(codec, data, plain) == size) {
        return ByteBuffer.wrap(plain).order(LITTLE_ENDIAN);
      }
    } catch (IOException | ZstdException e) {
      throw new ReelhouseException(
          ErrorCode.DAMAGED_DATA, "an Arrow buffer cannot be decompressed: " + e.getMessage(), e);
    }
    throw ReelhouseException.damaged("a compressed Arrow buffer is not of the size that it claims");
  }

  /** Returns how many bytes the data holds, or anything more than fits. */
  private static long expand(byte codec, ByteBuffer data, byte[] plain) throws IOException {
    if (codec == CompressionType.ZSTD) {
      return Zstd.decompressByteArray(
          plain, 0, plain.length, data.array(), data.arrayOffset(), data.limit());
    }
    if (codec != CompressionType.LZ4_FRAME) {
      throw new IOException("its codec is unknown");
    }
    // Arrow's C++ writes frames whose blocks refer to earlier ones, which lz4-java does not read.
    var bytes = new ByteArrayInputStream(data.array(), data.arrayOffset(), data.limit());
    try (var frame = new FramedLZ4CompressorInputStream(bytes, true)) {
      return frame.readNBytes(plain, 0, plain.length) + (frame.read() < 0 ? 0L : 1L);
    }
  }
}
