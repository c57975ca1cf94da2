package dev.reelhouse.video;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The video of an MP4 file. It holds the file's index and reads samples on demand. Samples are
 * numbered from 0 in the order of decoding. Any number of threads may use one.
 */
public final class Mp4Track {
  private static final int READ_BYTES = 2 << 20;

  /** Takes a sample, which is valid only during the call. */
  public interface SampleVisitor {
    void visit(int sample, ByteBuffer bytes);
  }

  private final ObjectStore store;
  private final StoredObject file;
  private final SampleTable table;
  private final int[] inOrderShown;

  private Mp4Track(ObjectStore store, StoredObject file, SampleTable table) {
    this.store = store;
    this.file = file;
    this.table = table;
    double[] seconds = table.seconds;
    IntStream samples = IntStream.range(0, seconds.length);
    inOrderShown =
        IntStream.range(1, seconds.length).allMatch(i -> seconds[i - 1] <= seconds[i])
            ? samples.toArray()
            : samples
                .boxed()
                .sorted(Comparator.comparingDouble(sample -> seconds[sample]))
                .mapToInt(Integer::intValue)
                .toArray();
  }

  /** Reads the index, or fails with a message that names the file. */
  public static Mp4Track open(ObjectStore store, StoredObject file) {
    try {
      return new Mp4Track(store, file, new SampleTable(MovieBoxParser.read(store, file)));
    } catch (ReelhouseException e) {
      throw naming(file, e);
    } catch (IOException | RuntimeException | AssertionError e) {
      // The library meets a box that is missing or malformed with any of these.
      throw naming(file, new ReelhouseException(ErrorCode.DAMAGED_DATA, "its index is damaged", e));
    }
  }

  private static ReelhouseException naming(StoredObject file, ReelhouseException e) {
    String name = file.location().toString();
    return e.getMessage().contains(name)
        ? e
        : new ReelhouseException(e.code(), "Cannot read " + name + ": " + e.getMessage(), e);
  }

  public StoredObject file() {
    return file;
  }

  public VideoCodec codec() {
    return table.codec;
  }

  public int sampleCount() {
    return table.sizes.length;
  }

  /** When a sample is shown. */
  public double seconds(int sample) {
    return table.seconds[sample];
  }

  public int storedBytes(int sample) {
    return table.sizes[sample];
  }

  /** Whether the index says that decoding can start at a sample. */
  public boolean isSync(int sample) {
    return table.sync.get(sample);
  }

  /** The samples that are shown from one time up to another, in the order in which they are. */
  public int[] shownBetween(double fromSeconds, double toSeconds) {
    int from = shownBefore(Math.max(0, fromSeconds));
    return Arrays.copyOfRange(inOrderShown, from, Math.max(from, shownBefore(toSeconds)));
  }

  private int shownBefore(double seconds) {
    int low = 0;
    for (int high = inOrderShown.length; low < high; ) {
      int middle = (low + high) >>> 1;
      if (seconds(inOrderShown[middle]) < seconds) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  /**
   * Visits samples {@code from} up to {@code to} as a {@code VideoStream} holds them: H.264 and
   * H.265 in Annex B, and each sync sample with the parameters that a new decoder needs.
   */
  public void read(int from, int to, SampleVisitor visitor) {
    ByteBuffer buffer = ByteBuffer.allocate(0);
    for (int sample = from; sample < to; ) {
      List<ByteRange> ranges = nextRead(sample, to);
      int bytes = ranges.stream().mapToInt(ByteRange::length).sum();
      // With room to spare, since each read ends a little further past the same size.
      buffer = buffer.capacity() < bytes ? ByteBuffer.allocate(bytes + bytes / 4) : buffer.clear();
      store.read(file, ranges, buffer);
      int at = 0;
      for (ByteRange range : ranges) {
        visitor.visit(sample, toStream(sample, buffer, at, range.length()));
        at += range.length();
        sample++;
      }
    }
  }

  private List<ByteRange> nextRead(int from, int to) {
    List<ByteRange> ranges = new ArrayList<>();
    for (int sample = from, bytes = 0; sample < to && bytes < READ_BYTES; sample++) {
      var range = new ByteRange(table.offsets[sample], table.sizes[sample]);
      if (range.offset() < 0 || range.offset() > file.size() - range.length()) {
        throw naming(file, ReelhouseException.damaged("it is cut off at frame " + sample));
      }
      if (!ranges.isEmpty() && range.offset() < ranges.getLast().end()) {
        break;
      }
      ranges.add(range);
      bytes += range.length();
    }
    return ranges;
  }

  private ByteBuffer toStream(int sample, ByteBuffer buffer, int offset, int length) {
    try {
      return table.formats[sample].toStream(buffer, offset, length, isSync(sample));
    } catch (ReelhouseException e) {
      throw naming(file, e);
    }
  }
}
