package dev.reelhouse.registry.mcap;

import com.google.common.io.LittleEndianDataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import net.jpountz.lz4.LZ4Exception;
import net.jpountz.lz4.LZ4Factory;

/**
 * Reads LZ4 frames. MCAP's writers for C++ and Python link their blocks, so that each may refer to
 * the 64 KiB before it. lz4-java's own stream refuses those, and that of Commons Compress is many
 * times slower. The frames' checksums are skipped, as an MCAP chunk has its own.
 *
 * <p>It fails with an {@code IOException} where the frames end, properly or not.
 */
final class Lz4FrameStream extends InputStream {
  private static final int MAGIC = 0x184D2204;
  private static final int INDEPENDENT_BLOCKS = 0x20;
  private static final int BLOCK_CHECKSUMS = 0x10;
  private static final int CONTENT_SIZE = 0x08;
  private static final int CONTENT_CHECKSUM = 0x04;
  private static final int HISTORY_BYTES = 64 << 10;

  private final LittleEndianDataInputStream in;
  private boolean inFrame;
  private int flags;
  private int maxBlockBytes;

  /** The history, and then the block that is being read. */
  private byte[] plain = new byte[0];

  private int position;
  private int end;

  Lz4FrameStream(InputStream stored) {
    in = new LittleEndianDataInputStream(stored);
  }

  @Override
  public int read() throws IOException {
    fill();
    return Byte.toUnsignedInt(plain[position++]);
  }

  @Override
  public int read(byte[] target, int offset, int length) throws IOException {
    if (length == 0) {
      return 0;
    }
    fill();
    int count = Math.min(length, end - position);
    System.arraycopy(plain, position, target, offset, count);
    position += count;
    return count;
  }

  private void fill() throws IOException {
    while (position == end) {
      if (inFrame) {
        readBlock();
      } else {
        readFrameHeader();
      }
    }
  }

  private void readFrameHeader() throws IOException {
    if (in.readInt() != MAGIC) {
      throw new IOException("Not an LZ4 frame");
    }
    flags = in.readUnsignedByte();
    maxBlockBytes = 1 << (8 + 2 * ((in.readUnsignedByte() >> 4) & 7));
    in.readFully(new byte[has(CONTENT_SIZE) ? Long.BYTES + 1 : 1]);
    plain = new byte[HISTORY_BYTES + maxBlockBytes];
    position = 0;
    end = 0;
    inFrame = true;
  }

  private void readBlock() throws IOException {
    int header = in.readInt();
    if (header == 0) {
      in.readFully(new byte[has(CONTENT_CHECKSUM) ? Integer.BYTES : 0]);
      inFrame = false;
      return;
    }
    int size = header & Integer.MAX_VALUE;
    if (size > maxBlockBytes) {
      throw new IOException("An LZ4 block is larger than its frame allows");
    }
    int history = has(INDEPENDENT_BLOCKS) ? 0 : Math.min(end, HISTORY_BYTES);
    System.arraycopy(plain, end - history, plain, 0, history);
    position = history;
    end = history;
    boolean isCompressed = header > 0;
    if (isCompressed) {
      byte[] block = new byte[size];
      in.readFully(block);
      end = decompress(ByteBuffer.wrap(block), history);
    } else {
      in.readFully(plain, history, size);
      end = history + size;
    }
    in.readFully(new byte[has(BLOCK_CHECKSUMS) ? Integer.BYTES : 0]);
  }

  private int decompress(ByteBuffer block, int history) throws IOException {
    try {
      ByteBuffer alone = history == 0 ? block : withHistory(block, history);
      return LZ4Factory.fastestInstance()
          .safeDecompressor()
          .decompress(alone.array(), 0, alone.limit(), plain, 0);
    } catch (LZ4Exception | BufferUnderflowException e) {
      throw new IOException("An LZ4 block is damaged", e);
    }
  }

  /** A block starts with literal bytes. With the history in front of those, it stands alone. */
  private ByteBuffer withHistory(ByteBuffer block, int history) {
    int token = Byte.toUnsignedInt(block.get());
    int literals = token >> 4;
    for (boolean more = literals == 15; more; ) {
      int part = Byte.toUnsignedInt(block.get());
      literals += part;
      more = part == 255;
    }
    literals += history;
    ByteBuffer alone = ByteBuffer.allocate(2 + literals / 255 + history + block.remaining());
    alone.put((byte) ((Math.min(literals, 15) << 4) | (token & 15)));
    for (int rest = literals - 15; rest >= 0; rest -= 255) {
      alone.put((byte) Math.min(rest, 255));
    }
    return alone.put(plain, 0, history).put(block).flip();
  }

  private boolean has(int flag) {
    return (flags & flag) != 0;
  }
}
