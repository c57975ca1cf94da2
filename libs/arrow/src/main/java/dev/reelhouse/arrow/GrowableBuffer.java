package dev.reelhouse.arrow;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Objects;

/** A little-endian buffer that grows. */
final class GrowableBuffer {
  static final ByteBuffer NONE = ByteBuffer.allocate(0);

  private static final int MAX_BYTES = Integer.MAX_VALUE - 64;
  private static final VarHandle LONGS =
      MethodHandles.byteArrayViewVarHandle(long[].class, LITTLE_ENDIAN);

  private byte[] array = NONE.array();
  private int size;

  static ByteBuffer bitmap(BitSet bits, int length) {
    return ByteBuffer.wrap(Arrays.copyOf(bits.toByteArray(), (length + 7) / 8));
  }

  int size() {
    return size;
  }

  /** Makes room for {@code bytes} more. */
  void reserve(long bytes) {
    if (array.length - size < bytes) {
      grow(size + bytes);
    }
  }

  private void grow(long needed) {
    if (needed > MAX_BYTES) {
      throw new ReelhouseException(ErrorCode.LIMIT_EXCEEDED, "One column would exceed 2 GiB");
    }
    array = Arrays.copyOf(array, Math.clamp(Math.max(needed, 2L * size), 64, MAX_BYTES));
  }

  /** Adds the low {@code width} bytes of a value. The next value overwrites the others. */
  void putInteger(long value, int width) {
    reserve(8);
    LONGS.set(array, size, value);
    size += width;
  }

  void put(ByteBuffer source, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, source.limit());
    reserve(length);
    source.get(offset, array, size, length);
    size += length;
  }

  void putZeros(int length) {
    reserve(length);
    Arrays.fill(array, size, size + length, (byte) 0);
    size += length;
  }

  ByteBuffer view() {
    return ByteBuffer.wrap(array, 0, size).slice().order(LITTLE_ENDIAN);
  }

  void clear() {
    size = 0;
  }
}
