package dev.reelhouse.arrow;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/** An immutable Arrow array. A getter must suit the type, and ignores whether a row is null. */
public final class Column {
  private final Field field;
  private final int length;
  private final int nullCount;
  private final List<Column> children;
  final BufferLayout layout;

  /** Empty when no row is null. */
  final ByteBuffer validity;

  final ByteBuffer[] buffers;
  final @Nullable Column dictionary;

  Column(
      Field field,
      BufferLayout layout,
      int length,
      int nullCount,
      ByteBuffer validity,
      ByteBuffer[] buffers,
      List<Column> children,
      @Nullable Column dictionary) {
    this.field = field;
    this.layout = layout;
    this.length = length;
    this.nullCount = nullCount;
    this.validity = validity;
    this.buffers = buffers;
    this.children = children;
    this.dictionary = dictionary;
  }

  /**
   * A column of 64-bit integers or times.
   *
   * @param present set for the rows that have a value; null if all do
   */
  public static Column ofLongs(Field field, long[] values, @Nullable BitSet present) {
    ByteBuffer bytes = ByteBuffer.allocate(8 * values.length).order(LITTLE_ENDIAN);
    bytes.asLongBuffer().put(values);
    return ofLongs(field, bytes, present);
  }

  /** The same, over little-endian values that it does not copy. */
  public static Column ofLongs(Field field, ByteBuffer bytes, @Nullable BitSet present) {
    int length = bytes.limit() / 8;
    int nulls = present == null ? 0 : length - present.cardinality();
    ByteBuffer validity =
        present == null ? GrowableBuffer.NONE : GrowableBuffer.bitmap(present, length);
    ByteBuffer[] buffers = {bytes};
    return new Column(
        field, BufferLayout.of(field), length, nulls, validity, buffers, List.of(), null);
  }

  public static Column ofBooleans(Field field, int length, BitSet values) {
    ByteBuffer[] buffers = {GrowableBuffer.bitmap(values, length)};
    return new Column(
        field, BufferLayout.of(field), length, 0, GrowableBuffer.NONE, buffers, List.of(), null);
  }

  /** The rows that are not null. */
  public BitSet present() {
    if (nullCount > 0 && nullCount < length) {
      return BitSet.valueOf(validity).get(0, length);
    }
    BitSet rows = new BitSet(length);
    rows.set(0, length, nullCount == 0);
    return rows;
  }

  /** The same values under a field with another name, nullability or metadata. */
  public Column as(Field other) {
    return new Column(other, layout, length, nullCount, validity, buffers, children, dictionary);
  }

  public Field field() {
    return field;
  }

  public int length() {
    return length;
  }

  public int nullCount() {
    return nullCount;
  }

  public List<Column> children() {
    return children;
  }

  /** The values that the rows index, if the column is dictionary-encoded. */
  public @Nullable Column dictionary() {
    return dictionary;
  }

  /** The items of a list. */
  public Column items() {
    return children.getFirst();
  }

  public boolean isNull(int row) {
    return nullCount != 0 && (nullCount == length || !bit(validity, row));
  }

  public boolean getBoolean(int row) {
    return bit(buffers[0], row);
  }

  /** An integer or a time of any width. A 64-bit unsigned value keeps its bits. */
  public long getLong(int row) {
    ByteBuffer values = buffers[0];
    if (layout.width() == 8) {
      return values.getLong(row * 8);
    }
    long value =
        switch (layout.width()) {
          case 4 -> values.getInt(row * 4);
          case 2 -> values.getShort(row * 2);
          default -> values.get(row);
        };
    ArrowType type = dictionary == null ? field.getType() : field.getDictionary().getIndexType();
    boolean unsigned = type instanceof ArrowType.Int integer && !integer.getIsSigned();
    return unsigned ? value & ((1L << (8 * layout.width())) - 1) : value;
  }

  /** A floating-point number of any width. */
  public double getDouble(int row) {
    return switch (layout.width()) {
      case 8 -> buffers[0].getDouble(row * 8);
      case 4 -> buffers[0].getFloat(row * 4);
      default -> Float.float16ToFloat(buffers[0].getShort(row * 2));
    };
  }

  /** A view of the bytes of a string, a binary or a fixed-width value. */
  public ByteBuffer getBytes(int row) {
    return switch (layout.kind()) {
      case VARIABLE -> buffers[1].slice(offset(row), offset(row + 1) - offset(row));
      case VIEW -> {
        int size = buffers[0].getInt(row * 16);
        yield size <= 12
            ? buffers[0].slice(row * 16 + 4, size)
            : buffers[1 + buffers[0].getInt(row * 16 + 8)].slice(
                buffers[0].getInt(row * 16 + 12), size);
      }
      default -> buffers[0].slice(row * layout.width(), layout.width());
    };
  }

  public String getString(int row) {
    if (layout.kind() == BufferLayout.Kind.VARIABLE && buffers[1].hasArray()) {
      int start = offset(row);
      int size = offset(row + 1) - start;
      Objects.checkFromIndexSize(start, size, buffers[1].limit());
      return new String(buffers[1].array(), buffers[1].arrayOffset() + start, size, UTF_8);
    }
    ByteBuffer bytes = getBytes(row);
    byte[] text = new byte[bytes.remaining()];
    bytes.get(text);
    return new String(text, UTF_8);
  }

  /** Where a list's items start in {@link #items}. They end at the next row's offset. */
  public int offset(int row) {
    if (layout.kind() == BufferLayout.Kind.FIXED_LIST) {
      return Math.multiplyExact(row, layout.width());
    }
    return layout.width() == 4
        ? buffers[0].getInt(row * 4)
        : Math.toIntExact(buffers[0].getLong(row * 8));
  }

  /** Where a list's items end in {@link #items}. The lists of a view need not be neighbours. */
  int itemsEnd(int row) {
    if (layout.kind() != BufferLayout.Kind.LIST_VIEW) {
      return offset(row + 1);
    }
    long size = layout.width() == 4 ? buffers[1].getInt(row * 4) : buffers[1].getLong(row * 8);
    return Math.toIntExact(offset(row) + size);
  }

  /** Views may all show the same items, so the count stops at a size that nothing could hold. */
  private long listViewBytes(int from, int to) {
    long bytes = 0;
    for (int row = from; row < to && bytes <= Integer.MAX_VALUE; row++) {
      if (!isNull(row)) {
        int start = Objects.checkFromToIndex(offset(row), itemsEnd(row), items().length);
        bytes += Math.max(itemsEnd(row) - start, items().byteSize(start, itemsEnd(row)));
      }
    }
    return bytes;
  }

  /** The bytes of rows {@code from} up to {@code to}, without bitmaps, padding or dictionaries. */
  public long byteSize(int from, int to) {
    long own = (long) (to - from) * layout.width();
    return switch (from == to ? BufferLayout.Kind.NULL : layout.kind()) {
      case VARIABLE -> own + offset(to) - offset(from);
      case LIST -> own + items().byteSize(offset(from), offset(to));
      case LIST_VIEW -> own + listViewBytes(from, to);
      case FIXED_LIST -> items().byteSize(offset(from), offset(to));
      case STRUCT, SPARSE_UNION ->
          own + children.stream().mapToLong(child -> child.byteSize(from, to)).sum();
      case VIEW ->
          own
              + IntStream.range(from, to)
                  .mapToLong(row -> isNull(row) ? 0 : getBytes(row).limit())
                  .sum();
      case DENSE_UNION ->
          IntStream.range(from, to)
              .mapToLong(
                  row ->
                      5 + children.get(variant(row)).byteSize(variantRow(row), variantRow(row) + 1))
              .sum();
      default -> own;
    };
  }

  /** The values of a fixed-width column, little-endian. */
  public ByteBuffer values() {
    return buffers[0].duplicate().order(LITTLE_ENDIAN);
  }

  /**
   * A row as a Boolean, Long, BigDecimal (past the range of a long), Double, String, ByteBuffer,
   * List or Map. Times are their raw count.
   */
  public @Nullable Object value(int row) {
    if (isNull(row)) {
      return null;
    }
    if (dictionary != null) {
      return dictionary.value(Math.toIntExact(getLong(row)));
    }
    return switch (field.getType()) {
      case ArrowType.Bool _ -> getBoolean(row);
      case ArrowType.Int type when !type.getIsSigned() && getLong(row) < 0 ->
          new BigDecimal(Long.toUnsignedString(getLong(row)));
      case ArrowType.Int _,
          ArrowType.Timestamp _,
          ArrowType.Duration _,
          ArrowType.Date _,
          ArrowType.Time _ ->
          getLong(row);
      case ArrowType.FloatingPoint _ -> getDouble(row);
      case ArrowType.Utf8 _, ArrowType.LargeUtf8 _, ArrowType.Utf8View _ -> getString(row);
      case ArrowType.List _,
          ArrowType.LargeList _,
          ArrowType.FixedSizeList _,
          ArrowType.Map _,
          ArrowType.ListView _,
          ArrowType.LargeListView _ -> {
        List<@Nullable Object> items = new ArrayList<>();
        for (int item = offset(row); item < itemsEnd(row); item++) {
          items.add(items().value(Objects.checkIndex(item, items().length)));
        }
        yield items;
      }
      case ArrowType.Struct _ -> {
        Map<String, @Nullable Object> members = new LinkedHashMap<>();
        children.forEach(member -> members.put(member.field.getName(), member.value(row)));
        yield members;
      }
      case ArrowType.Union _ -> children.get(variant(row)).value(variantRow(row));
      default -> getBytes(row);
    };
  }

  /** Which child of a union holds a row. */
  int variant(int row) {
    int typeId = buffers[0].get(row);
    int[] typeIds = ((ArrowType.Union) field.getType()).getTypeIds();
    return typeIds.length == 0
        ? typeId
        : com.google.common.primitives.Ints.indexOf(typeIds, typeId);
  }

  int variantRow(int row) {
    return layout.kind() == BufferLayout.Kind.DENSE_UNION ? buffers[1].getInt(row * 4) : row;
  }

  private static boolean bit(ByteBuffer bitmap, int row) {
    return (bitmap.get(row >> 3) >> (row & 7) & 1) != 0;
  }
}
