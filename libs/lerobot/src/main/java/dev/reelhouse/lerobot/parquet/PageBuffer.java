package dev.reelhouse.lerobot.parquet;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The memory of one page at a time. PyArrow puts up to 1,024 values in a page whatever their size,
 * so a page of images can be larger than the heap has room for. Such a page is in native memory.
 */
final class PageBuffer implements AutoCloseable {
  private static final int MAX_HEAP_BYTES = 2 << 20;
  private static final int MAX_BYTES = 1 << 30;

  private final ParquetFile file;
  private @Nullable Arena arena;
  private int size;

  PageBuffer(ParquetFile file) {
    this.file = file;
  }

  /** Frees the page before. */
  @SuppressWarnings("MustBeClosedChecker") // close() closes the arena.
  ByteBuffer allocate(int bytes) {
    close();
    if (bytes > MAX_BYTES) {
      throw new ReelhouseException(ErrorCode.LIMIT_EXCEEDED, "one of its pages exceeds 1 GiB");
    }
    size = Math.max(0, bytes);
    file.countPageBytes(size);
    if (bytes <= MAX_HEAP_BYTES) {
      return ByteBuffer.allocate(bytes);
    }
    arena = Arena.ofShared();
    return arena.allocate(bytes).asByteBuffer();
  }

  @Override
  public void close() {
    if (arena != null) {
      arena.close();
      arena = null;
    }
    if (size > 0) {
      int freed = size;
      size = 0;
      file.countPageBytes(-freed);
    }
  }
}
