package dev.reelhouse.cli.relay;

import com.google.common.primitives.Ints;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.proto.live.LiveBatch;
import java.io.BufferedOutputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.zip.CRC32C;
import java.util.zip.CheckedOutputStream;
import org.jspecify.annotations.Nullable;

/** A batch on disk: {@code RHSPOOL1}, a CRC-32C and a {@code LiveBatch}. */
final class BatchFile {
  private static final byte[] MAGIC = {'R', 'H', 'S', 'P', 'O', 'O', 'L', '1'};
  private static final int HEADER_BYTES = MAGIC.length + Integer.BYTES;

  private BatchFile() {}

  static long size(LiveBatch batch) {
    return HEADER_BYTES + (long) batch.getSerializedSize();
  }

  /** Encodes the batch twice, which takes less memory than holding a copy. */
  static void write(LiveBatch batch, OutputStream file) throws IOException {
    CRC32C crc = new CRC32C();
    batch.writeTo(new CheckedOutputStream(OutputStream.nullOutputStream(), crc));
    OutputStream out = new BufferedOutputStream(file, 64 << 10);
    out.write(MAGIC);
    out.write(Ints.toByteArray((int) crc.getValue()));
    batch.writeTo(out);
    out.flush();
  }

  /** A batch whose payloads share one array, or null if the file is damaged. */
  static @Nullable LiveBatch read(Path file) throws IOException {
    byte[] bytes;
    // Files.readAllBytes would keep a native buffer as large as the largest file.
    try (InputStream in = new FileInputStream(file.toFile())) {
      bytes = in.readAllBytes();
    }
    if (bytes.length < HEADER_BYTES
        || !Arrays.equals(bytes, 0, MAGIC.length, MAGIC, 0, MAGIC.length)) {
      return null;
    }
    int length = bytes.length - HEADER_BYTES;
    CRC32C crc = new CRC32C();
    crc.update(bytes, HEADER_BYTES, length);
    if (ByteBuffer.wrap(bytes).getInt(MAGIC.length) != (int) crc.getValue()) {
      return null;
    }
    CodedInputStream message =
        UnsafeByteOperations.unsafeWrap(bytes, HEADER_BYTES, length).newCodedInput();
    message.enableAliasing(true);
    return LiveBatch.parseFrom(message);
  }
}
