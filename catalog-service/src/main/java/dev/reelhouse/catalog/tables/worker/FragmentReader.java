package dev.reelhouse.catalog.tables.worker;

import com.google.common.cache.CacheBuilder;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.lance.FragmentMetadata;
import org.lance.ipc.LanceScanner;
import org.lance.ipc.ScanOptions;

/** Reads fragments in order, in memory that does not grow with their size. */
final class FragmentReader {
  /** Lance reads ahead of a slow client by gigabytes, so it is given a few fragments at a time. */
  private static final long GROUP_BYTES = 32 << 20;

  private static final long BATCH_BYTES = 1 << 20;
  private static final int MAX_BATCH_ROWS = 1 << 15;
  private static final int SAMPLE_ROWS = 32;

  /** The bytes of a decoded row, by the name of a fragment's data file. */
  private static final Map<String, Long> ROW_BYTES =
      CacheBuilder.newBuilder().maximumSize(10_000).<String, Long>build().asMap();

  interface NativeSink {
    void accept(ArrowReader currentBatch) throws IOException;
  }

  private FragmentReader() {}

  /** Reads every column. */
  static void read(OpenTable table, List<FragmentMetadata> fragments, Consumer<Batch> sink)
      throws Exception {
    readNative(table, fragments, new ScanOptions.Builder(), r -> sink.accept(NativeRows.copy(r)));
  }

  static void readNative(
      OpenTable table,
      List<FragmentMetadata> fragments,
      ScanOptions.Builder options,
      NativeSink sink)
      throws Exception {
    for (List<FragmentMetadata> group : groups(fragments)) {
      announce(table, group);
      long widest = 1;
      for (FragmentMetadata fragment : group) {
        widest = Math.max(widest, rowBytes(table, fragment));
      }
      options
          .fragmentIds(group.stream().map(FragmentMetadata::getId).toList())
          .batchSize(batchRows(widest))
          .batchReadahead(4);
      long rows = 0;
      try (LanceScanner scanner = table.dataset().newScan(options.build());
          ArrowReader reader = scanner.scanBatches()) {
        while (reader.loadNextBatch()) {
          rows += reader.getVectorSchemaRoot().getRowCount();
          sink.accept(reader);
        }
      }
      long expected = group.stream().mapToLong(FragmentMetadata::getNumRows).sum();
      if (rows < expected && group.stream().allMatch(FragmentReader::countsItsDeletions)) {
        throw ReelhouseException.damaged("Lance read %d rows of %d".formatted(rows, expected));
      }
    }
  }

  static List<List<FragmentMetadata>> groups(List<FragmentMetadata> fragments) {
    List<List<FragmentMetadata>> groups = new ArrayList<>();
    long bytes = GROUP_BYTES;
    for (FragmentMetadata fragment : fragments) {
      if (bytes >= GROUP_BYTES) {
        groups.add(new ArrayList<>());
        bytes = 0;
      }
      groups.getLast().add(fragment);
      bytes += storedBytes(fragment);
    }
    return groups;
  }

  static int batchRows(long rowBytes) {
    return Math.clamp(BATCH_BYTES / Math.max(1, rowBytes), 1, MAX_BATCH_ROWS);
  }

  /** Spares a fragment that was just written its sample. */
  static void noteRowBytes(FragmentMetadata fragment, long bytes) {
    ROW_BYTES.put(fileName(fragment), bytes);
  }

  /** About how many bytes the rows that are not deleted take, once they are decoded. */
  static long decodedBytes(OpenTable table, FragmentMetadata fragment) throws Exception {
    if (!ROW_BYTES.containsKey(fileName(fragment)) && fragment.getPhysicalRows() > SAMPLE_ROWS) {
      announce(table, List.of(fragment));
    }
    return fragment.getNumRows() * rowBytes(table, fragment);
  }

  static String fileName(FragmentMetadata fragment) {
    return fragment.getFiles().getFirst().getPath();
  }

  /** Older tables do not record their files' sizes, and are read one fragment at a time. */
  static long storedBytes(FragmentMetadata fragment) {
    return fragment.getFiles().stream()
        .mapToLong(file -> Objects.requireNonNullElse(file.getFileSizeBytes(), GROUP_BYTES))
        .sum();
  }

  static boolean countsItsDeletions(FragmentMetadata fragment) {
    return fragment.getDeletionFile() == null || fragment.getNumDeletions() > 0;
  }

  private static void announce(OpenTable table, List<FragmentMetadata> fragments) {
    fragments.forEach(OpenTable::checkReadable);
    table.catalog().send(new LanceReply.Reading(OpenTable.filesOf(fragments)));
  }

  /** Stored bytes alone say little: Lance shrinks repetitive text a thousandfold. */
  private static long rowBytes(OpenTable table, FragmentMetadata fragment) throws Exception {
    long bytes = storedBytes(fragment) / Math.max(1, fragment.getPhysicalRows());
    if (ROW_BYTES.get(fileName(fragment)) instanceof Long known) {
      return known;
    }
    if (fragment.getPhysicalRows() <= SAMPLE_ROWS) {
      // Most of such a file is its footer, which says nothing of how large a batch may be.
      return bytes < 1 << 16 ? 1 : bytes;
    }
    ScanOptions sample =
        new ScanOptions.Builder().fragmentIds(List.of(fragment.getId())).limit(SAMPLE_ROWS).build();
    try (LanceScanner scanner = table.dataset().newScan(sample);
        ArrowReader reader = scanner.scanBatches()) {
      if (reader.loadNextBatch()) {
        int rows = Math.max(1, reader.getVectorSchemaRoot().getRowCount());
        bytes = Math.max(bytes, NativeRows.bufferBytes(reader) / rows);
      }
    }
    noteRowBytes(fragment, bytes);
    return bytes;
  }
}
