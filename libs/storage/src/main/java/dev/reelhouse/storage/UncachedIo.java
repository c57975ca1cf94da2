package dev.reelhouse.storage;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import org.jspecify.annotations.Nullable;

/**
 * Moves bulk data to and from local files past the page cache, which takes less CPU and leaves the
 * cache to what is being read. Where direct I/O fails, the ordinary kind takes over, and reports
 * any real fault.
 */
public final class UncachedIo {
  private static final int ALIGNMENT = 4096;
  private static final int BUFFER_BYTES = 1 << 20;
  private static final int LEAST_READ_BYTES = 256 << 10;
  private static final OpenOption DIRECT = directOption();

  /** More than the writers of parts and the compactions use at once, so that none is garbage. */
  private static final Queue<ByteBuffer> SPARE = new ArrayBlockingQueue<>(16);

  private UncachedIo() {}

  /** A new file, all but the last megabyte of which skips the cache. It still needs a sync. */
  public static OutputStream create(Path file) throws IOException {
    return new Output(file);
  }

  /** Reads as much of a range as suits direct I/O, and returns the offset that it got to. */
  static long read(Path file, long start, long end, ByteBuffer target) {
    if (end - start < LEAST_READ_BYTES) {
      return start;
    }
    long at = start;
    ByteBuffer buffer = takeBuffer();
    try (FileChannel channel = FileChannel.open(file, READ, DIRECT)) {
      while (at < end) {
        int skipped = (int) (at % ALIGNMENT);
        int wanted = (int) Math.min(BUFFER_BYTES, end - at + skipped);
        buffer.clear().limit(Math.ceilDiv(wanted, ALIGNMENT) * ALIGNMENT);
        if (channel.read(buffer, at - skipped) < wanted) {
          break;
        }
        target.put(buffer.limit(wanted).position(skipped));
        at += wanted - skipped;
      }
      return at;
    } catch (IOException | UnsupportedOperationException e) {
      return at;
    } finally {
      SPARE.offer(buffer);
    }
  }

  private static final class Output extends OutputStream {
    private final Path file;
    private final FileChannel ordinary;
    private @Nullable FileChannel direct;
    private boolean isDirectRefused;
    private @Nullable ByteBuffer buffer;
    private long position;

    Output(Path file) throws IOException {
      this.file = file;
      ordinary = FileChannel.open(file, CREATE_NEW, WRITE);
      buffer = takeBuffer();
    }

    @Override
    public void write(int value) throws IOException {
      write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      ByteBuffer block = buffer;
      if (block == null) {
        throw new IOException("The file is closed: " + file);
      }
      for (int done = 0; done < length; ) {
        int count = Math.min(length - done, block.remaining());
        block.put(bytes, offset + done, count);
        done += count;
        if (!block.hasRemaining()) {
          block.flip();
          isDirectRefused = isDirectRefused || !writeDirect(block);
          writeRest(block);
        }
      }
    }

    private boolean writeDirect(ByteBuffer block) {
      try {
        if (direct == null) {
          direct = FileChannel.open(file, WRITE, DIRECT);
        }
        position += direct.write(block, position);
        return true;
      } catch (IOException | UnsupportedOperationException e) {
        return false;
      }
    }

    private void writeRest(ByteBuffer block) throws IOException {
      try {
        while (block.hasRemaining()) {
          position += ordinary.write(block, position);
        }
      } finally {
        block.clear();
      }
    }

    @Override
    public void close() throws IOException {
      ByteBuffer block = buffer;
      buffer = null;
      if (block != null) {
        try (FileChannel _ = ordinary;
            FileChannel _ = direct) {
          writeRest(block.flip());
        } finally {
          SPARE.offer(block);
        }
      }
    }
  }

  private static ByteBuffer takeBuffer() {
    return SPARE.poll() instanceof ByteBuffer spare
        ? spare.clear()
        : ByteBuffer.allocateDirect(BUFFER_BYTES + ALIGNMENT - 1).alignedSlice(ALIGNMENT);
  }

  /** Naming the class gives a compiler warning that cannot be suppressed. */
  private static OpenOption directOption() {
    try {
      return (OpenOption)
          Class.forName("com.sun.nio.file.ExtendedOpenOption").getField("DIRECT").get(null);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("The JDK lacks its module jdk.unsupported", e);
    }
  }
}
