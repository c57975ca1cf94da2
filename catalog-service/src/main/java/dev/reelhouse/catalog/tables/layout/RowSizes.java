package dev.reelhouse.catalog.tables.layout;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Ipc;
import org.apache.arrow.vector.types.pojo.ArrowType;

/** Measures rows as they are once decoded, and cuts batches by that. */
public final class RowSizes {
  /** Takes rows {@code from} up to {@code to}. */
  public interface RangeConsumer {
    void accept(int from, int to);
  }

  private RowSizes() {}

  /** About how many bytes rows take, with a dictionary's value counted in each row that has it. */
  public static long decodedBytes(Batch batch, int from, int to) {
    long bytes = 0;
    for (Column column : batch.columns()) {
      bytes += decodedBytes(column, from, to);
    }
    return bytes;
  }

  /** Passes on all rows in order, in ranges of at most {@code maxBytes} or of one row. */
  public static void forEachRange(Batch batch, long maxBytes, RangeConsumer ranges) {
    forEachRange(batch, 0, batch.rows(), maxBytes, ranges);
  }

  private static void forEachRange(
      Batch batch, int from, int to, long maxBytes, RangeConsumer ranges) {
    if (to - from > 1 && Ipc.checked(() -> decodedBytes(batch, from, to)) > maxBytes) {
      int middle = (from + to) >>> 1;
      forEachRange(batch, from, middle, maxBytes, ranges);
      forEachRange(batch, middle, to, maxBytes, ranges);
    } else if (from < to) {
      ranges.accept(from, to);
    }
  }

  private static long decodedBytes(Column column, int from, int to) {
    long bytes = ((long) to - from) / 4;
    if (column.dictionary() instanceof Column values) {
      for (int row = from; row < to; row++) {
        int index = column.isNull(row) ? -1 : Math.toIntExact(column.getLong(row));
        bytes += index < 0 ? 8 : values.byteSize(index, index + 1);
      }
    } else if (column.children().isEmpty() || from == to) {
      bytes += column.byteSize(from, to);
    } else if (column.field().getType() instanceof ArrowType.Struct) {
      for (Column member : column.children()) {
        bytes += decodedBytes(member, from, to);
      }
    } else {
      bytes +=
          8L * (to - from) + decodedBytes(column.items(), column.offset(from), column.offset(to));
    }
    return bytes;
  }
}
