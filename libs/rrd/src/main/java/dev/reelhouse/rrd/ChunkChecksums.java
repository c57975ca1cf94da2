package dev.reelhouse.rrd;

import com.google.common.hash.HashCode;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.ObjectStore;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.OptionalInt;
import java.util.zip.CRC32C;

/**
 * The CRC-32C of each chunk of a layer, kept apart from its file. As stored, each frame has its
 * offset in eight bytes and its checksum in four, big-endian and in file order.
 */
public final class ChunkChecksums {
  /** Of the stored form. */
  public static final int VERSION = 1;

  private static final int ENTRY_BYTES = Long.BYTES + Integer.BYTES;

  /**
   * What one reading of a layer gave.
   *
   * @param digest the SHA-256 of its frames, in file order
   */
  public record Taken(ChunkChecksums checksums, HashCode digest) {}

  private final byte[] entries;

  public ChunkChecksums(byte[] entries) {
    this.entries = entries;
  }

  /**
   * Reads every frame, through one buffer of at most {@code bufferBytes}.
   *
   * @param beforeRead may throw, to end the work
   */
  public static Taken take(
      ObjectStore store,
      LayerFile file,
      List<ByteRange> all,
      int bufferBytes,
      Runnable beforeRead) {
    List<ByteRange> frames = new ArrayList<>(all);
    frames.sort(Comparator.comparingLong(ByteRange::offset));
    long total = frames.stream().mapToLong(ByteRange::length).sum();
    ByteBuffer buffer = ByteBuffer.allocate((int) Math.min(total, bufferBytes));
    ByteBuffer entries = ByteBuffer.allocate(ENTRY_BYTES * frames.size());
    Hasher digest = Hashing.sha256().newHasher();
    // The frames before this one have been read, and those not yet summed are in the buffer.
    int unread = 0;
    for (int number = 0; number < frames.size(); number++) {
      ByteRange frame = frames.get(number);
      CRC32C crc = new CRC32C();
      if (frame.length() > buffer.capacity()) {
        FrameChecksum own = new FrameChecksum(frame.length());
        for (long at = frame.offset(); at < frame.end(); at += buffer.capacity()) {
          beforeRead.run();
          int length = (int) Math.min(buffer.capacity(), frame.end() - at);
          file.readPart(store, frame, new ByteRange(at, length), own, buffer.clear());
          consume(buffer.flip(), length, crc, digest);
        }
        unread++;
      } else {
        if (number == unread) {
          int room = buffer.capacity();
          while (unread < frames.size() && frames.get(unread).length() <= room) {
            room -= frames.get(unread++).length();
          }
          beforeRead.run();
          file.readFrames(store, frames.subList(number, unread), buffer.clear());
          buffer.flip();
        }
        consume(buffer, frame.length(), crc, digest);
      }
      entries.putLong(frame.offset()).putInt((int) crc.getValue());
    }
    return new Taken(new ChunkChecksums(entries.array()), digest.hash());
  }

  private static void consume(ByteBuffer buffer, int length, CRC32C crc, Hasher digest) {
    crc.update(buffer.array(), buffer.position(), length);
    digest.putBytes(buffer.array(), buffer.position(), length);
    buffer.position(buffer.position() + length);
  }

  /** The stored form, which must not be changed. */
  public byte[] bytes() {
    return entries;
  }

  /** Empty if no frame starts there. */
  OptionalInt find(long offset) {
    ByteBuffer table = ByteBuffer.wrap(entries);
    int low = 0;
    int high = entries.length / ENTRY_BYTES;
    while (low < high) {
      int middle = (low + high) >>> 1;
      long found = table.getLong(middle * ENTRY_BYTES);
      if (found == offset) {
        return OptionalInt.of(table.getInt(middle * ENTRY_BYTES + Long.BYTES));
      } else if (found < offset) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return OptionalInt.empty();
  }
}
