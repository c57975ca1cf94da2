package dev.reelhouse.registry.packs;

import static dev.reelhouse.rrd.index.PagedBytes.PAGE_BYTES;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.common.hash.Hashing;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.PagedBytes;
import java.nio.ByteBuffer;
import java.util.function.Function;
import java.util.zip.CRC32C;

/**
 * The layout of one layer's span in a pack. All numbers are little-endian.
 *
 * <pre>
 * "RHS2", and the length of the index (4 bytes each)
 * a checksum for each 4 KiB page of the body (4 bytes each), padded to a multiple of 8
 * the body: the index, then any properties
 * </pre>
 *
 * <p>A checksum is the page's CRC-32C, mixed with the pack's id and the page's place, so that a
 * page from elsewhere fails it. A span in a pack of version 1 is the body alone.
 */
final class SpanFormat {
  private static final int MAGIC = 0x32534852;
  private static final int CHECKSUMS_AT = 8;

  /** What a span of version 1 starts with, which is the version of its index. */
  private static final int BARE_INDEX = 1;

  /** A span that is open for reading. A damaged page fails the read that comes to it. */
  record Body(PagedBytes bytes, int indexBytes, boolean hasChecksums) {
    ChunkIndex index() {
      return new ChunkIndex(bytes, indexBytes);
    }

    byte[] properties() {
      byte[] properties = new byte[bytes.size() - indexBytes];
      bytes.slice(indexBytes, properties.length).get(properties);
      return properties;
    }
  }

  private SpanFormat() {}

  /** The bytes in front of the body, for a span at {@code offset} in a pack. */
  static byte[] header(long packId, long offset, ByteBuffer index, byte[] properties) {
    int indexBytes = index.remaining();
    int bodyBytes = indexBytes + properties.length;
    ByteBuffer header = ByteBuffer.allocate(headerBytes(bodyBytes)).order(LITTLE_ENDIAN);
    header.putInt(MAGIC).putInt(indexBytes);
    for (int start = 0; start < bodyBytes; start += PAGE_BYTES) {
      int end = Math.min(start + PAGE_BYTES, bodyBytes);
      CRC32C crc = new CRC32C();
      if (start < indexBytes) {
        crc.update(index.slice(start, Math.min(end, indexBytes) - start));
      }
      if (end > indexBytes) {
        int from = Math.max(start, indexBytes);
        crc.update(properties, from - indexBytes, end - from);
      }
      header.putInt(checksum(crc, packId, offset + start));
    }
    return header.array();
  }

  /** {@code damaged} makes the error to throw, out of what is wrong. */
  static Body open(PackSpan span, ByteBuffer bytes, Function<String, ReelhouseException> damaged) {
    ByteBuffer stored = bytes.slice().order(LITTLE_ENDIAN);
    if (stored.getInt(0) == BARE_INDEX) {
      return new Body(PagedBytes.trusted(stored), span.indexBytes(), false);
    }
    int indexBytes = stored.getInt(4);
    int bodyBytes = indexBytes + span.propertyBytes();
    if (stored.getInt(0) != MAGIC
        || indexBytes < 0
        || indexBytes > span.indexBytes()
        || headerBytes(bodyBytes) + indexBytes != span.indexBytes()) {
      throw damaged.apply("there is no chunk index at byte " + span.offset());
    }
    ByteBuffer body = stored.slice(headerBytes(bodyBytes), bodyBytes);
    PagedBytes checked =
        PagedBytes.checkedBy(
            page -> {
              int start = page * PAGE_BYTES;
              CRC32C crc = new CRC32C();
              crc.update(body.slice(start, Math.min(PAGE_BYTES, bodyBytes - start)));
              if (checksum(crc, span.packId(), span.offset() + start)
                  != stored.getInt(CHECKSUMS_AT + Integer.BYTES * page)) {
                throw damaged.apply("the index at byte " + span.offset() + " fails its checksum");
              }
            },
            body);
    return new Body(checked, indexBytes, true);
  }

  private static int headerBytes(int bodyBytes) {
    return CHECKSUMS_AT + 8 * Math.ceilDiv(bodyBytes, 2 * PAGE_BYTES);
  }

  private static int checksum(CRC32C page, long packId, long place) {
    return (int) page.getValue() ^ Hashing.murmur3_32_fixed().hashLong(packId + place).asInt();
  }
}
