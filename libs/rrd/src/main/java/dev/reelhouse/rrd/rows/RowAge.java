package dev.reelhouse.rrd.rows;

import dev.reelhouse.common.Tuid;
import java.nio.ByteBuffer;

/** A row's place in the order in which {@code gc} drops rows: by a time, and then by its id. */
public record RowAge(long nanos, Tuid rowId) implements Comparable<RowAge> {
  static final int BYTES = 24;

  public static RowAge fromBytes(byte[] bytes) {
    ByteBuffer stored = ByteBuffer.wrap(bytes);
    return new RowAge(stored.getLong(0), Tuid.read(stored, Long.BYTES));
  }

  public byte[] toBytes() {
    return ByteBuffer.allocate(BYTES).putLong(nanos).put(rowId.toBytes()).array();
  }

  @Override
  public int compareTo(RowAge other) {
    int byTime = Long.compare(nanos, other.nanos);
    return byTime != 0 ? byTime : rowId.compareTo(other.rowId);
  }
}
