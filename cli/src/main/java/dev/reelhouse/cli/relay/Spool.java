package dev.reelhouse.cli.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.Iterables;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.live.LiveBatch;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A durable queue of batches for one server, each a {@link BatchFile}. The files' names give their
 * order, and that of a refused one also its sender.
 */
final class Spool implements AutoCloseable {
  private static final Pattern NAME =
      Pattern.compile("(\\d{19})(?:-(\\p{XDigit}{16}))?\\.(batch|refused|damaged|partial)");

  /** The file {@code server} holds this and the server's URL. */
  private static final String SERVER_MAGIC = "RHSERVER1 ";

  /** A small file takes this much of a disk all the same. */
  private static final int BLOCK_BYTES = 4096;

  private interface Content {
    void writeTo(OutputStream out) throws IOException;
  }

  private final Path folder;
  private final long limitBytes;
  private final FileChannel lock;

  /** A long outage leaves a million files, whose numbers are a few ranges. */
  private final RangeSet<Long> waiting = TreeRangeSet.create();

  private final Set<Long> refusedSenders = new HashSet<>();
  private long next;
  private long usedBytes;

  /**
   * Opens a spool that is empty, or is for this server.
   *
   * @param resendTo if given, the refused batches are queued again, for this dataset
   */
  Spool(Path folder, long limitBytes, String server, @Nullable String resendTo) throws IOException {
    this.folder = Files.createDirectories(folder);
    this.limitBytes = limitBytes;
    lock =
        FileChannel.open(
            folder.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    try {
      if (lock.tryLock() == null) {
        throw ReelhouseException.invalid("Another relay is using the spool " + folder);
      }
      recover();
      bind(server);
      if (resendTo != null) {
        requeueRefused(resendTo);
        recover();
      }
    } catch (IOException | RuntimeException e) {
      lock.close();
      throw e;
    }
  }

  private void recover() throws IOException {
    usedBytes = 0;
    refusedSenders.clear();
    LongStream.Builder numbers = LongStream.builder();
    try (DirectoryStream<Path> files = Files.newDirectoryStream(folder)) {
      for (Path file : files) {
        Matcher name = NAME.matcher(file.getFileName().toString());
        if (!name.matches()) {
          continue;
        }
        long number = Long.parseLong(name.group(1));
        next = Math.max(next, number + 1);
        if (name.group(3).equals("partial")) {
          Files.delete(file);
          continue;
        }
        usedBytes += onDisk(Files.size(file));
        if (name.group(3).equals("batch")) {
          numbers.add(number);
        } else if (name.group(2) != null) {
          refusedSenders.add(HexFormat.fromHexDigitsToLong(name.group(2)));
        } else if (name.group(3).equals("refused")
            && BatchFile.read(file) instanceof LiveBatch batch) {
          // Older relays left the sender out of the name.
          refusedSenders.add(batch.getSender());
        }
      }
    }
    numbers.build().sorted().forEach(number -> waiting.add(only(number)));
  }

  private void bind(String server) throws IOException {
    Path file = folder.resolve("server");
    String wanted = SERVER_MAGIC + server + "\n";
    String found = Files.exists(file) ? new String(Files.readAllBytes(file), UTF_8) : null;
    if (wanted.equals(found)) {
      return;
    }
    if (found != null && usedBytes > 0) {
      throw ReelhouseException.invalid(
          ("The spool holds data for %s, not for %s. Choose another --spool, or to send that data"
                  + " to this --url, delete %s")
              .formatted(found.replace(SERVER_MAGIC, "").strip(), server, file));
    }
    store(file, out -> out.write(wanted.getBytes(UTF_8)));
  }

  /** If a crash cuts this short, a sender's other refused files still hold back all its batches. */
  private void requeueRefused(String dataset) throws IOException {
    try (DirectoryStream<Path> files = Files.newDirectoryStream(folder, "*.refused")) {
      for (Path file : files) {
        Matcher name = NAME.matcher(file.getFileName().toString());
        if (name.matches()) {
          if (BatchFile.read(file) instanceof LiveBatch batch
              && !batch.getDataset().equals(dataset)) {
            store(file, out -> BatchFile.write(batch.toBuilder().setDataset(dataset).build(), out));
          }
          Files.move(file, file(Long.parseLong(name.group(1)), ".batch"));
        }
      }
    }
    syncFolder();
  }

  /** Returns once the batch is durable. While the spool is full, it tells of that and waits. */
  synchronized void add(LiveBatch batch, Runnable onFull) throws IOException, InterruptedException {
    long bytes = onDisk(BatchFile.size(batch));
    while (usedBytes > 0 && usedBytes + bytes > limitBytes) {
      onFull.run();
      wait();
    }
    long number = next++;
    store(file(number, ".batch"), out -> BatchFile.write(batch, out));
    usedBytes += bytes;
    waiting.add(only(number));
    notifyAll();
  }

  private void store(Path file, Content content) throws IOException {
    Path partial = file(next, ".partial");
    try (var out = new FileOutputStream(partial.toFile())) {
      content.writeTo(out);
      out.getFD().sync();
    } catch (IOException e) {
      Files.deleteIfExists(partial);
      throw e;
    }
    Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
    syncFolder();
  }

  private void syncFolder() throws IOException {
    try (FileChannel directory = FileChannel.open(folder)) {
      directory.force(true);
    }
  }

  /** The number of the oldest batch from {@code first} on, or null if none comes in this time. */
  synchronized @Nullable Long awaitFrom(long first, Duration time) throws InterruptedException {
    long deadline = System.nanoTime() + time.toNanos();
    while (findFrom(first) == null && deadline - System.nanoTime() > 0) {
      TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
    }
    return findFrom(first);
  }

  synchronized @Nullable Long findFrom(long first) {
    Range<Long> range =
        Iterables.getFirst(waiting.subRangeSet(Range.atLeast(first)).asRanges(), null);
    return range == null ? null : range.lowerEndpoint();
  }

  /** A batch, or null if its file is damaged. */
  @Nullable LiveBatch read(long number) throws IOException {
    return BatchFile.read(file(number, ".batch"));
  }

  synchronized void remove(long number) throws IOException {
    Path file = file(number, ".batch");
    usedBytes -= onDisk(Files.size(file));
    Files.delete(file);
    waiting.remove(only(number));
    notifyAll();
  }

  /** Takes a batch out of the queue and keeps its file, which still counts towards the limit. */
  synchronized Path setAsideDamaged(long number) throws IOException {
    return setAside(number, ".damaged");
  }

  /** The same for a batch that may be sent again. */
  synchronized Path setAsideRefused(long number, long sender) throws IOException {
    refusedSenders.add(sender);
    return setAside(number, "-" + HexFormat.of().toHexDigits(sender) + ".refused");
  }

  /** If so, its later batches must wait too: the server would take the earlier for a repeat. */
  synchronized boolean hasRefused(long sender) {
    return refusedSenders.contains(sender);
  }

  private Path setAside(long number, String suffix) throws IOException {
    waiting.remove(only(number));
    return Files.move(file(number, ".batch"), file(number, suffix));
  }

  @Override
  public void close() throws IOException {
    lock.close();
  }

  private Path file(long number, String suffix) {
    return folder.resolve(String.format(Locale.ROOT, "%019d%s", number, suffix));
  }

  private static Range<Long> only(long number) {
    return Range.closedOpen(number, number + 1);
  }

  private static long onDisk(long bytes) {
    return Math.ceilDiv(bytes, BLOCK_BYTES) * BLOCK_BYTES;
  }
}
