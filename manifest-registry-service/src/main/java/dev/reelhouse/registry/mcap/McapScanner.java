package dev.reelhouse.registry.mcap;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.github.luben.zstd.RecyclingBufferPool;
import com.github.luben.zstd.ZstdInputStreamNoFinalizer;
import com.google.common.io.ByteStreams;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.sources.ObjectStream;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.Set;
import java.util.function.LongConsumer;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;

/** Reads an MCAP file from front to back, and gives what it can of one that is cut or damaged. */
final class McapScanner {
  /** A larger chunk is read twice: to check it, and then for its records. */
  private static final int MAX_BUFFERED_CHUNK_BYTES = 16 << 20;

  private static final int FOOTER_BYTES = McapRecords.PREFIX_BYTES + 20 + 8;
  private static final int CHUNK_HEADER_BYTES = 32;
  private static final int MAX_COMPRESSION_NAME_BYTES = 32;
  private static final Set<Integer> IN_SUMMARY =
      Set.of(McapRecords.SCHEMA, McapRecords.CHANNEL, McapRecords.STATISTICS);
  private static final Set<Integer> IN_CHUNKS =
      Set.of(McapRecords.SCHEMA, McapRecords.CHANNEL, McapRecords.MESSAGE);
  private static final Set<Integer> IN_DATA =
      Set.of(McapRecords.SCHEMA, McapRecords.CHANNEL, McapRecords.MESSAGE, McapRecords.METADATA);

  /** Hears of records. A body is valid only during the call. */
  interface Listener {
    void accept(int opcode, ByteBuffer body) throws IOException;

    void attachment(long offset, ByteBuffer body) throws IOException;

    /** Comes before a body that is larger than any so far, and throws if it is too large. */
    void makeRoom(long bytes);
  }

  /**
   * How a scan went.
   *
   * @param complete the file has its footer, and all of its data was reached
   * @param damagedChunks how many chunks were left out, as they fail to decompress or their CRC
   */
  record Outcome(boolean complete, int damagedChunks) {}

  private final ObjectStore store;
  private final StoredObject object;
  private final ObjectStream file;
  private final Listener listener;
  private byte[] record = new byte[1 << 12];
  private byte[] chunk = new byte[0];
  private int damagedChunks;

  McapScanner(ObjectStore store, StoredObject object, Listener listener) {
    this.store = store;
    this.object = object;
    this.listener = listener;
    file = new ObjectStream(store, object);
  }

  static boolean startsAsMcap(ObjectStore store, StoredObject object) {
    return object.size() >= 8 && store.read(object, 0, 8).getLong() == McapRecords.MAGIC;
  }

  static boolean hasFooter(ObjectStore store, StoredObject object) {
    return object.size() >= 8 + FOOTER_BYTES
        && store.read(object, object.size() - 8, 8).getLong() == McapRecords.MAGIC;
  }

  /** {@code progress} gets the number of bytes read since its last call. */
  Outcome scan(LongConsumer progress) {
    try {
      boolean hasFooter = hasFooter(store, object);
      if (hasFooter) {
        readSummary();
      }
      return new Outcome(readData(progress) && hasFooter, damagedChunks);
    } catch (BufferUnderflowException e) {
      throw ReelhouseException.damaged(
          "a record before byte %d is shorter than its fields".formatted(file.position()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The summary repeats the channels, so they are known even if their chunk is damaged. */
  private void readSummary() throws IOException {
    long footer = object.size() - FOOTER_BYTES;
    long start = store.read(object, footer + McapRecords.PREFIX_BYTES, 8).getLong();
    if (start > 0 && start < footer) {
      file.seek(start);
      readRecords(file, footer - start, IN_SUMMARY);
    }
  }

  /** Returns whether the data has its proper end. */
  private boolean readData(LongConsumer progress) throws IOException {
    for (long at = 8; object.size() - at >= McapRecords.PREFIX_BYTES; ) {
      file.seek(at);
      ByteBuffer prefix = McapRecords.wrap(file.readNBytes(McapRecords.PREFIX_BYTES));
      int opcode = Byte.toUnsignedInt(prefix.get());
      long length = prefix.getLong();
      long left = object.size() - file.position();
      boolean cut = length < 0 || length > left;
      if (opcode == McapRecords.DATA_END || opcode == McapRecords.FOOTER) {
        return true;
      } else if (opcode == McapRecords.CHUNK) {
        readChunk(cut ? left : length, cut);
      } else if (IN_DATA.contains(opcode) && !cut) {
        listener.accept(opcode, readBody(file, length));
      } else if (opcode == McapRecords.ATTACHMENT && !cut) {
        listener.attachment(at, readBody(file, length));
      }
      // A power failure may leave zeros where the last writes should be.
      if (cut || opcode == 0) {
        return false;
      }
      at += McapRecords.PREFIX_BYTES + length;
      progress.accept(McapRecords.PREFIX_BYTES + length);
    }
    return false;
  }

  private void readChunk(long length, boolean cut) throws IOException {
    long end = file.position() + length;
    ByteBuffer header = McapRecords.wrap(file.readNBytes(CHUNK_HEADER_BYTES));
    int nameBytes = header.limit() == CHUNK_HEADER_BYTES ? header.getInt(28) : -1;
    long start = file.position() + nameBytes + 8;
    if (nameBytes < 0 || nameBytes > MAX_COMPRESSION_NAME_BYTES || start > end) {
      damagedChunks += cut ? 0 : 1;
      return;
    }
    long plainBytes = header.getLong(16);
    int expectedCrc = header.getInt(24);
    String compression = new String(file.readNBytes(nameBytes), UTF_8);
    long storedBytes = McapRecords.wrap(file.readNBytes(8)).getLong();
    if (!cut && storedBytes >= 0 && storedBytes < end - start) {
      end = start + storedBytes;
    }
    // A writer that died may not have filled in the sizes.
    boolean buffered = !cut && plainBytes >= 0 && plainBytes <= MAX_BUFFERED_CHUNK_BYTES;
    CRC32 crc = new CRC32();
    long readable;
    try (var plain = new CheckedInputStream(new Decompressed(start, end, compression), crc)) {
      if (buffered) {
        chunk = chunk.length < plainBytes ? new byte[(int) plainBytes] : chunk;
        readable = plain.readNBytes(chunk, 0, (int) plainBytes);
      } else {
        readable = plain.transferTo(OutputStream.nullOutputStream());
      }
    }
    if (!cut
        && (readable != plainBytes || (expectedCrc != 0 && expectedCrc != (int) crc.getValue()))) {
      damagedChunks++;
      return;
    }
    try (InputStream plain =
        buffered ? new ByteArrayInputStream(chunk) : new Decompressed(start, end, compression)) {
      if (!readRecords(plain, readable, IN_CHUNKS) && !cut) {
        damagedChunks++;
      }
    }
  }

  /** Returns whether the bytes were all whole records. */
  private boolean readRecords(InputStream in, long bytes, Set<Integer> wanted) throws IOException {
    ByteBuffer prefix = McapRecords.wrap(new byte[McapRecords.PREFIX_BYTES]);
    long left = bytes;
    while (left >= McapRecords.PREFIX_BYTES) {
      ByteStreams.readFully(in, prefix.array());
      int opcode = Byte.toUnsignedInt(prefix.get(0));
      long length = prefix.getLong(1);
      left -= McapRecords.PREFIX_BYTES;
      if (opcode == 0 || length < 0 || length > left) {
        return false;
      }
      if (wanted.contains(opcode)) {
        listener.accept(opcode, readBody(in, length));
      } else {
        in.skipNBytes(length);
      }
      left -= length;
    }
    return left == 0;
  }

  private ByteBuffer readBody(InputStream in, long length) throws IOException {
    if (record.length < length) {
      listener.makeRoom(length);
      record = new byte[(int) (length + length / 8)];
    }
    ByteStreams.readFully(in, record, 0, (int) length);
    return ByteBuffer.wrap(record, 0, (int) length).order(LITTLE_ENDIAN);
  }

  /** A chunk's plain bytes, which end where they no longer decompress. */
  private final class Decompressed extends InputStream {
    private final InputStream plain;
    private boolean ended;

    Decompressed(long start, long end, String compression) throws IOException {
      file.seek(start);
      InputStream stored = ByteStreams.limit(file, end - start);
      plain =
          switch (compression) {
            case "" -> stored;
            case "zstd" -> new ZstdInputStreamNoFinalizer(stored, RecyclingBufferPool.INSTANCE);
            case "lz4" -> new Lz4FrameStream(stored);
            default ->
                throw ReelhouseException.damaged(
                    "a chunk has the unknown compression '" + compression + "'");
          };
    }

    @Override
    public int read() {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] target, int offset, int length) {
      try {
        return ended ? -1 : plain.read(target, offset, length);
      } catch (IOException e) {
        // Storage fails with another exception, so this one is about the bytes.
        ended = true;
        return -1;
      }
    }

    @Override
    public void close() throws IOException {
      plain.close();
    }
  }
}
