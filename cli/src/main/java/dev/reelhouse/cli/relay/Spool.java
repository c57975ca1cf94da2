package dev.reelhouse.cli.relay;

import com.google.common.primitives.Ints;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.live.LiveBatch;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * A durable queue of batches, one file each: {@code RHSPOOL1}, a CRC-32C and a {@code LiveBatch}.
 * The files' names give their order.
 */
final class Spool implements AutoCloseable {
  private static final byte[] MAGIC = {'R', 'H', 'S', 'P', 'O', 'O', 'L', '1'};
  private static final int HEADER_BYTES = MAGIC.length + Integer.BYTES;
  private static final Pattern NAME = Pattern.compile("(\\d{19})\\.(batch|refused|partial)");

  /** A small file takes this much of a disk all the same. */
  private static final int BLOCK_BYTES = 4096;

  private final Path folder;
  private final long limitBytes;
  private final FileChannel lock;
  private final TreeSet<Long> waiting = new TreeSet<>();
  private long next;
  private long usedBytes;

  Spool(Path folder, long limitBytes) throws IOException {
    this.folder = Files.createDirectories(folder);
    this.limitBytes = limitBytes;
    lock =
        FileChannel.open(
            folder.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    if (lock.tryLock() == null) {
      lock.close();
      throw ReelhouseException.invalid("Another relay is using the spool " + folder);
    }
    try (Stream<Path> files = Files.list(folder)) {
      for (Path file : files.toList()) {
        Matcher name = NAME.matcher(file.getFileName().toString());
        if (name.matches()) {
          recover(file, Long.parseLong(name.group(1)), name.group(2));
        }
      }
    }
  }

  private void recover(Path file, long number, String state) throws IOException {
    next = Math.max(next, number + 1);
    if (state.equals("partial")) {
      Files.delete(file);
      return;
    }
    usedBytes += onDisk(Files.size(file));
    if (state.equals("batch")) {
      waiting.add(number);
    }
  }

  /** Returns once the batch is durable. It waits while the spool is full. */
  synchronized void add(LiveBatch batch) throws IOException, InterruptedException {
    byte[] message = batch.toByteArray();
    long bytes = onDisk(HEADER_BYTES + (long) message.length);
    while (usedBytes > 0 && usedBytes + bytes > limitBytes) {
      wait();
    }
    long number = next++;
    Path partial = file(number, "partial");
    try (var out = new FileOutputStream(partial.toFile())) {
      out.write(MAGIC);
      out.write(Ints.toByteArray(checksum(message, 0)));
      out.write(message);
      out.getFD().sync();
    } catch (IOException e) {
      Files.deleteIfExists(partial);
      throw e;
    }
    Files.move(partial, file(number, "batch"), StandardCopyOption.ATOMIC_MOVE);
    try (FileChannel directory = FileChannel.open(folder)) {
      directory.force(true);
    }
    usedBytes += bytes;
    waiting.add(number);
    notifyAll();
  }

  /** The number of the oldest batch, or null if none comes in this time. */
  synchronized @Nullable Long awaitOldest(Duration time) throws InterruptedException {
    long deadline = System.nanoTime() + time.toNanos();
    while (waiting.isEmpty() && deadline - System.nanoTime() > 0) {
      TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
    }
    return waiting.isEmpty() ? null : waiting.first();
  }

  /** How many batches are waiting. */
  synchronized int size() {
    return waiting.size();
  }

  /** A batch, or null if its file is damaged. */
  @Nullable LiveBatch read(long number) throws IOException {
    byte[] bytes = Files.readAllBytes(file(number, "batch"));
    boolean isWhole =
        bytes.length >= HEADER_BYTES
            && Arrays.equals(bytes, 0, MAGIC.length, MAGIC, 0, MAGIC.length)
            && ByteBuffer.wrap(bytes).getInt(MAGIC.length) == checksum(bytes, HEADER_BYTES);
    return isWhole
        ? LiveBatch.parser().parseFrom(bytes, HEADER_BYTES, bytes.length - HEADER_BYTES)
        : null;
  }

  synchronized void remove(long number) throws IOException {
    Path file = file(number, "batch");
    usedBytes -= onDisk(Files.size(file));
    Files.delete(file);
    waiting.remove(number);
    notifyAll();
  }

  /** Takes a batch out of the queue and keeps its file, which still counts towards the limit. */
  synchronized Path setAside(long number) throws IOException {
    waiting.remove(number);
    return Files.move(file(number, "batch"), file(number, "refused"));
  }

  @Override
  public void close() throws IOException {
    lock.close();
  }

  private Path file(long number, String state) {
    return folder.resolve(String.format(Locale.ROOT, "%019d.%s", number, state));
  }

  private static long onDisk(long bytes) {
    return Math.ceilDiv(bytes, BLOCK_BYTES) * BLOCK_BYTES;
  }

  private static int checksum(byte[] bytes, int from) {
    CRC32C crc = new CRC32C();
    crc.update(bytes, from, bytes.length - from);
    return (int) crc.getValue();
  }
}
