package dev.reelhouse.lerobot.parquet;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import org.apache.parquet.format.ColumnMetaData;
import org.apache.parquet.format.FileMetaData;
import org.apache.parquet.format.RowGroup;
import org.apache.parquet.format.Util;
import org.jspecify.annotations.Nullable;

/** A Parquet file, for one thread. Reading each column's rows in ascending order reads it once. */
public final class ParquetFile implements AutoCloseable {
  /** Row groups up to this size are fetched whole, several in one request. */
  private static final int WINDOW_BYTES = 4 << 20;

  /** Pages up to this size together are the caller's to reserve. */
  private static final int UNRESERVED_BYTES = 16 << 20;

  private static final int TAIL_BYTES = 256 << 10;
  private static final int MAX_FOOTER_BYTES = 16 << 20;
  private static final int MAGIC = 0x31524150; // "PAR1"

  private final ObjectStore store;
  private final StoredObject object;
  private final MemoryAccount memory;
  private final List<ParquetLeaf> leaves;
  private final List<RowGroup> groups;

  /** The first row of each group, and last the number of rows. */
  private final long[] firstRows;

  private final Map<Integer, ParquetColumn> columns = new HashMap<>();
  private ByteBuffer window = ByteBuffer.allocate(0);
  private long windowStart;
  private long pageBytes;
  private @Nullable Reservation reservation;

  /** Reads the footer. Every failure names the file. */
  public ParquetFile(ObjectStore store, StoredObject object, MemoryAccount memory) {
    this.store = store;
    this.object = object;
    this.memory = memory;
    try {
      FileMetaData footer = readFooter();
      leaves = ParquetLeaf.allOf(footer.schema);
      groups = footer.row_groups.stream().filter(group -> group.num_rows > 0).toList();
      firstRows = new long[groups.size() + 1];
      for (int group = 0; group < groups.size(); group++) {
        firstRows[group + 1] = Math.addExact(firstRows[group], groups.get(group).num_rows);
      }
    } catch (IOException | RuntimeException e) {
      throw failure(e);
    }
  }

  private FileMetaData readFooter() throws IOException {
    long size = object.size();
    loadWindow(size <= WINDOW_BYTES ? 0 : size - TAIL_BYTES);
    ByteBuffer trailer = size < 12 ? null : read(size - 8, 8).order(LITTLE_ENDIAN);
    if (trailer == null || trailer.getInt(4) != MAGIC) {
      throw ReelhouseException.damaged(
          "it has no footer, so it is still being written, cut off, or not a Parquet file");
    }
    int length = trailer.getInt(0);
    if (length > MAX_FOOTER_BYTES) {
      throw new ReelhouseException(ErrorCode.LIMIT_EXCEEDED, "its footer exceeds 16 MiB");
    }
    ByteBuffer footer = read(size - 8 - length, length);
    return Util.readFileMetaData(
        new ByteArrayInputStream(footer.array(), footer.arrayOffset(), length));
  }

  public StoredObject object() {
    return object;
  }

  public long rows() {
    return firstRows[groups.size()];
  }

  public List<ParquetLeaf> leaves() {
    return leaves;
  }

  /** The leaves of a top-level column; none if the file lacks it. */
  public List<ParquetLeaf> leavesOf(String column) {
    return leaves.stream().filter(leaf -> leaf.column().equals(column)).toList();
  }

  public ParquetColumn column(ParquetLeaf leaf) {
    return columns.computeIfAbsent(leaf.number(), _ -> new ParquetColumn(this, leaf));
  }

  /** The top-level column of that name that has one leaf, or null. */
  public @Nullable ParquetColumn findColumn(String name) {
    List<ParquetLeaf> found = leavesOf(name);
    return found.size() == 1 ? column(found.getFirst()) : null;
  }

  public ParquetColumn requireColumn(String name) {
    ParquetColumn column = findColumn(name);
    if (column == null) {
      throw failure(ReelhouseException.damaged("it has no column '" + name + "'"));
    }
    return column;
  }

  /** What the rows of a leaf take in the file. That is known if they are whole row groups. */
  public OptionalLong storedBytes(ParquetLeaf leaf, long fromRow, long toRow) {
    int from = Arrays.binarySearch(firstRows, fromRow);
    int to = Arrays.binarySearch(firstRows, toRow);
    try {
      return from < 0 || to < 0
          ? OptionalLong.empty()
          : OptionalLong.of(
              groups.subList(from, to).stream()
                  .mapToLong(group -> chunk(group, leaf.number()).total_compressed_size)
                  .sum());
    } catch (RuntimeException e) {
      throw failure(e);
    }
  }

  int groupOf(long row) {
    if (row < 0 || row >= rows()) {
      throw ReelhouseException.damaged("it has " + rows() + " rows, and so no row " + row);
    }
    int found = Arrays.binarySearch(firstRows, row);
    return found >= 0 ? found : -found - 2;
  }

  long firstRow(int group) {
    return firstRows[group];
  }

  ColumnPages pages(int group, ParquetLeaf leaf) {
    RowGroup rows = groups.get(group);
    ColumnMetaData last = chunk(rows, leaves.size() - 1);
    long start = startOf(chunk(rows, 0));
    long length = startOf(last) + last.total_compressed_size - start;
    if (length <= WINDOW_BYTES && !isInWindow(start, length)) {
      loadWindow(start);
    }
    ColumnMetaData chunk = chunk(rows, leaf.number());
    if (chunk.total_compressed_size > object.size() - startOf(chunk)) {
      throw ReelhouseException.damaged("column '" + leaf.column() + "' runs past its end");
    }
    return new ColumnPages(this, chunk, startOf(chunk));
  }

  private static ColumnMetaData chunk(RowGroup group, int leaf) {
    return requireNonNull(requireNonNull(group.columns).get(leaf).meta_data);
  }

  private static long startOf(ColumnMetaData chunk) {
    return chunk.dictionary_page_offset > 0
        ? Math.min(chunk.dictionary_page_offset, chunk.data_page_offset)
        : chunk.data_page_offset;
  }

  private boolean isInWindow(long offset, long length) {
    return offset >= windowStart && offset + length <= windowStart + window.limit();
  }

  private void loadWindow(long start) {
    window = store.read(object, start, (int) Math.min(WINDOW_BYTES, object.size() - start));
    windowStart = start;
  }

  ByteBuffer read(long offset, int length) {
    return isInWindow(offset, length)
        ? window.slice((int) (offset - windowStart), length)
        : store.read(object, offset, length);
  }

  void read(long offset, ByteBuffer target) {
    var range = new ByteRange(offset, target.remaining());
    store.read(object, List.of(range), target);
    target.flip();
  }

  /**
   * Counts the bytes of pages as they come and go. For large ones it reserves a whole row group,
   * stored and decompressed, in one step: two readers that each waited for more could deadlock.
   * Such pages are not on the heap, so they may pass the account's limit if they have all of it.
   */
  void countPageBytes(long change) {
    pageBytes += change;
    if (pageBytes > UNRESERVED_BYTES && reservation == null) {
      long largest = groups.stream().mapToLong(group -> group.total_byte_size).max().orElse(0);
      reservation = memory.reserve(Math.clamp(2 * largest, 0, memory.limitBytes()));
    } else if (pageBytes <= UNRESERVED_BYTES / 2 && reservation != null) {
      reservation.close();
      reservation = null;
    }
  }

  /** The libraries meet damaged bytes with all kinds of exceptions. */
  ReelhouseException failure(Exception cause) {
    String name = object.location().toString();
    if (!(cause instanceof ReelhouseException known)) {
      return new ReelhouseException(
          ErrorCode.DAMAGED_DATA, "Cannot read " + name + ": it is a damaged Parquet file", cause);
    }
    return known.getMessage().contains(name)
        ? known
        : new ReelhouseException(
            known.code(), "Cannot read " + name + ": " + known.getMessage(), known);
  }

  @Override
  public void close() {
    columns.values().forEach(ParquetColumn::leaveGroup);
    if (reservation != null) {
      reservation.close();
    }
  }
}
