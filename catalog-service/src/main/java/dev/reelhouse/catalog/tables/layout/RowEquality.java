package dev.reelhouse.catalog.tables.layout;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.ArrowType;

/** Compares and hashes values bit for bit, in columns of one type. */
public final class RowEquality {
  private static final long MULTIPLIER = 0x9E3779B97F4A7C15L;

  private RowEquality() {}

  /** Whether {@code count} rows of each column, from the given ones on, hold the same values. */
  public static boolean equal(Column one, int oneFrom, Column other, int otherFrom, int count) {
    if (oneFrom + count > one.length() || otherFrom + count > other.length()) {
      return false;
    }
    if (one.nullCount() == 0 && other.nullCount() == 0) {
      return equalValues(one, oneFrom, other, otherFrom, count);
    }
    int runStart = 0;
    for (int i = 0; i < count; i++) {
      boolean isNull = isNull(one, oneFrom + i);
      if (isNull != isNull(other, otherFrom + i)) {
        return false;
      }
      if (isNull) {
        if (!equalValues(one, oneFrom + runStart, other, otherFrom + runStart, i - runStart)) {
          return false;
        }
        runStart = i + 1;
      }
    }
    return equalValues(one, oneFrom + runStart, other, otherFrom + runStart, count - runStart);
  }

  /** A hash that is the same for equal values, of a column without dictionaries. */
  public static long hash(Column column, int row) {
    if (column.isNull(row)) {
      return 0;
    }
    ArrowType type = column.field().getType();
    long hash = 1;
    if (type instanceof ArrowType.Int || type instanceof ArrowType.Timestamp) {
      hash = column.getLong(row);
    } else if (type instanceof ArrowType.Bool) {
      hash = column.getBoolean(row) ? 1 : 2;
    } else if (type instanceof ArrowType.Struct) {
      for (Column member : column.children()) {
        hash = mix(hash, hash(member, row));
      }
    } else if (column.children().isEmpty()) {
      ByteBuffer bytes = column.getBytes(row);
      while (bytes.hasRemaining()) {
        hash = mix(hash, bytes.remaining() >= 8 ? bytes.getLong() : bytes.get());
      }
    } else {
      for (int item = column.offset(row); item < column.offset(row + 1); item++) {
        hash = mix(hash, hash(column.items(), item));
      }
    }
    return hash;
  }

  /** Combines two hashes so that every bit of the result depends on both. */
  public static long mix(long hash, long next) {
    long mixed = (hash * 31 + (next ^ next >>> 32)) * MULTIPLIER;
    return mixed ^ mixed >>> 29;
  }

  /** Lance marks a null of a dictionary in its values. */
  private static boolean isNull(Column column, int row) {
    return column.isNull(row)
        || (column.dictionary() instanceof Column values
            && values.isNull((int) column.getLong(row)));
  }

  private static boolean equalValues(
      Column one, int oneFrom, Column other, int otherFrom, int count) {
    if (count == 0) {
      return true;
    }
    if (one.dictionary() != null || one.field().getType() instanceof ArrowType.Bool) {
      return IntStream.range(0, count)
          .allMatch(i -> Objects.equals(one.value(oneFrom + i), other.value(otherFrom + i)));
    }
    ArrowType type = Schemas.family(one.field().getType());
    if (type instanceof ArrowType.Struct) {
      return IntStream.range(0, one.children().size())
          .allMatch(
              i ->
                  equal(one.children().get(i), oneFrom, other.children().get(i), otherFrom, count));
    }
    boolean hasOffsets =
        !one.children().isEmpty() || type.equals(Fields.UTF8) || type.equals(Fields.BINARY);
    if (!hasOffsets) {
      int width = one.getBytes(oneFrom).remaining();
      return one.values()
          .slice(oneFrom * width, count * width)
          .equals(other.values().slice(otherFrom * width, count * width));
    }
    int oneStart = one.offset(oneFrom);
    int otherStart = other.offset(otherFrom);
    for (int i = 1; i <= count; i++) {
      if (one.offset(oneFrom + i) - oneStart != other.offset(otherFrom + i) - otherStart) {
        return false;
      }
    }
    int size = one.offset(oneFrom + count) - oneStart;
    if (!one.children().isEmpty()) {
      return equal(one.items(), oneStart, other.items(), otherStart, size);
    }
    // The rows' bytes follow each other in one array.
    ByteBuffer a = one.getBytes(oneFrom);
    ByteBuffer b = other.getBytes(otherFrom);
    return Arrays.equals(
        a.array(),
        a.arrayOffset(),
        a.arrayOffset() + size,
        b.array(),
        b.arrayOffset(),
        b.arrayOffset() + size);
  }
}
