package dev.reelhouse.arrow;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/** Builds a column from single values and from rows of other columns. */
public final class ColumnBuilder {
  private final Field field;
  private final BufferLayout layout;
  private final List<ColumnBuilder> children = new ArrayList<>();
  private final BitSet nulls = new BitSet(0);
  private final BitSet bits = new BitSet(0);
  private final GrowableBuffer first = new GrowableBuffer();
  private final GrowableBuffer second = new GrowableBuffer();
  private final @Nullable ColumnBuilder dictionary;
  private final Map<@Nullable Object, Integer> dictionaryRows = new HashMap<>();
  private int length;

  public ColumnBuilder(Field field) {
    this.field = field;
    layout = BufferLayout.of(field);
    if (layout.kind() == BufferLayout.Kind.LIST_VIEW
        || layout.kind() == BufferLayout.Kind.RUN_ENDS) {
      throw new ReelhouseException(
          ErrorCode.UNSUPPORTED,
          "Values of type " + Fields.describeType(field) + " cannot be read");
    }
    dictionary = field.getDictionary() == null ? null : new ColumnBuilder(Fields.valuesOf(field));
    if (dictionary == null) {
      field.getChildren().forEach(child -> children.add(new ColumnBuilder(child)));
    }
    clear();
  }

  public int length() {
    return length;
  }

  /** About how many bytes the rows so far take. */
  public long byteSize() {
    long size = first.size() + (long) second.size() + length / 8;
    for (ColumnBuilder child : children) {
      size += child.byteSize();
    }
    return size;
  }

  /** Makes room for this many more rows of a fixed width, or for their offsets. */
  public void reserve(int rows) {
    first.reserve((long) rows * layout.width() + 8);
  }

  /** Makes room for this many more strings or binaries, of {@code bytes} together. */
  public void reserve(int rows, long bytes) {
    reserve(rows);
    second.reserve(bytes);
  }

  /** Where the items of the next list go. {@link #endList} then closes it. */
  public ColumnBuilder items() {
    return children.getFirst();
  }

  /** Where a struct's member goes. {@link #endList} then closes the row. */
  public ColumnBuilder member(int index) {
    return children.get(index);
  }

  public void endList() {
    if (layout.kind() == BufferLayout.Kind.LIST) {
      first.putInteger(items().length, layout.width());
    }
    length++;
  }

  /** Adds an integer or a time of any width. */
  public void addLong(long value) {
    if (dictionary == null) {
      first.putInteger(value, layout.width());
      length++;
    } else {
      addToDictionary(value, values -> values.addLong(value));
    }
  }

  /** Adds a value of 16 bytes, as two little-endian halves. */
  public void addLongs(long low, long high) {
    first.putInteger(low, 8);
    first.putInteger(high, 8);
    length++;
  }

  public void addDouble(double value) {
    addLong(
        layout.width() == 8
            ? Double.doubleToRawLongBits(value)
            : Float.floatToRawIntBits((float) value));
  }

  public void addBoolean(boolean value) {
    if (value) {
      bits.set(length);
    }
    length++;
  }

  public void addString(String value) {
    if (dictionary == null) {
      addBytes(value.getBytes(UTF_8));
    } else {
      addToDictionary(value, values -> values.addString(value));
    }
  }

  /** Adds one string {@code count} times, to a column that is not a dictionary. */
  public void addRepeated(String value, int count) {
    ByteBuffer bytes = ByteBuffer.wrap(value.getBytes(UTF_8));
    for (int i = 0; i < count; i++) {
      addBytes(bytes, 0, bytes.limit());
    }
  }

  public void addBytes(byte[] value) {
    addBytes(ByteBuffer.wrap(value), 0, value.length);
  }

  /** Adds a string, a binary or a fixed-width value. */
  public void addBytes(ByteBuffer source, int offset, int size) {
    switch (layout.kind()) {
      case VARIABLE -> {
        second.put(source, offset, size);
        first.putInteger(second.size(), layout.width());
      }
      case VIEW -> {
        first.putInteger(size, 4);
        if (size <= 12) {
          first.put(source, offset, size);
          first.putZeros(12 - size);
        } else {
          first.put(source, offset, 4);
          first.putInteger((long) second.size() << 32, 8);
          second.put(source, offset, size);
        }
      }
      default -> first.put(source, offset, size);
    }
    length++;
  }

  /** Adds the fixed-width values, little-endian, between a buffer's position and its limit. */
  public void addValues(ByteBuffer values) {
    first.put(values, values.position(), values.remaining());
    length += values.remaining() / layout.width();
  }

  public void addNull() {
    addNulls(1);
  }

  public void addNulls(int count) {
    switch (layout.kind()) {
      case FIXED, VIEW -> first.putZeros(Math.multiplyExact(count, layout.width()));
      case VARIABLE, LIST -> {
        int end = layout.kind() == BufferLayout.Kind.LIST ? items().length : second.size();
        for (int i = 0; i < count; i++) {
          first.putInteger(end, layout.width());
        }
      }
      case FIXED_LIST -> items().addNulls(Math.multiplyExact(count, layout.width()));
      case STRUCT -> children.forEach(child -> child.addNulls(count));
      case DENSE_UNION, SPARSE_UNION -> {
        int[] typeIds = ((ArrowType.Union) field.getType()).getTypeIds();
        boolean dense = layout.kind() == BufferLayout.Kind.DENSE_UNION;
        for (int i = 0; i < count; i++) {
          first.putInteger(typeIds.length == 0 ? 0 : typeIds[0], 1);
          second.putInteger(items().length + (long) i, 4);
        }
        (dense ? children.subList(0, 1) : children).forEach(child -> child.addNulls(count));
      }
      default -> {}
    }
    nulls.set(length, length + count);
    length += count;
  }

  /** Adds rows {@code from} up to {@code to}, whose type {@link FieldMerger} widens to this one. */
  public void append(Column source, int from, int to) {
    Objects.checkFromToIndex(from, to, source.length());
    if (from == to || source.layout.kind() == BufferLayout.Kind.NULL) {
      addNulls(to - from);
      return;
    }
    int start = length;
    if (source.dictionary != null
        || dictionary != null
        || layout.kind() == BufferLayout.Kind.VIEW
        || source.layout.kind() == BufferLayout.Kind.VIEW
        || source.layout.kind() == BufferLayout.Kind.LIST_VIEW) {
      for (int row = from; row < to; row++) {
        appendIndirect(source, row);
      }
      return;
    }
    appendValues(source, from, to);
    length = start + to - from;
    for (int row = from; source.nullCount() > 0 && row < to; row++) {
      if (source.isNull(row)) {
        nulls.set(start + row - from);
      }
    }
  }

  /** Adds the rows whose numbers are in {@code rows}, from {@code from} up to {@code to}. */
  public void take(Column source, int[] rows, int from, int to) {
    for (int at = from, end; at < to; at = end) {
      end = at + 1;
      while (end < to && rows[end] == rows[end - 1] + 1) {
        end++;
      }
      append(source, rows[at], rows[end - 1] + 1);
    }
  }

  private void appendIndirect(Column source, int row) {
    Column values = source.dictionary;
    if (source.isNull(row)) {
      addNull();
    } else if (values == null && dictionary != null) {
      addToDictionary(source.value(row), target -> target.append(source, row, row + 1));
    } else if (source.layout.kind() == BufferLayout.Kind.LIST_VIEW) {
      items().append(source.items(), source.offset(row), source.itemsEnd(row));
      endList();
    } else if (values == null) {
      ByteBuffer bytes = source.getBytes(row);
      addBytes(bytes, 0, bytes.limit());
    } else {
      int index = Math.toIntExact(source.getLong(row));
      if (dictionary == null) {
        append(values, index, index + 1);
      } else {
        addToDictionary(values.value(index), target -> target.append(values, index, index + 1));
      }
    }
  }

  /** Puts a value in the dictionary before any row has it, which fixes its place there. */
  public void addLabel(Column labels, int row) {
    int _ = indexInDictionary(labels.value(row), target -> target.append(labels, row, row + 1));
  }

  private void addToDictionary(@Nullable Object value, Consumer<ColumnBuilder> add) {
    first.putInteger(indexInDictionary(value, add), layout.width());
    length++;
  }

  private int indexInDictionary(@Nullable Object value, Consumer<ColumnBuilder> add) {
    ColumnBuilder values = requireNonNull(dictionary);
    Integer index = dictionaryRows.get(value);
    if (index == null) {
      index = values.length;
      if (layout.width() < 4
          && index
                  >> (8 * layout.width()
                      - (field.getDictionary().getIndexType().getIsSigned() ? 1 : 0))
              != 0) {
        throw new ReelhouseException(
            ErrorCode.LIMIT_EXCEEDED,
            "Column '" + field.getName() + "' has more values than its dictionary can index");
      }
      add.accept(values);
      dictionaryRows.put(value, index);
    }
    return index;
  }

  private void appendValues(Column source, int from, int to) {
    int width = layout.width();
    switch (layout.kind()) {
      case FIXED -> first.put(source.buffers[0], from * width, (to - from) * width);
      case BITS -> {
        for (int row = from; row < to; row++) {
          addBoolean(source.getBoolean(row));
        }
      }
      case VARIABLE -> {
        appendOffsets(source, from, to, second.size());
        second.put(source.buffers[1], source.offset(from), source.offset(to) - source.offset(from));
      }
      case LIST -> {
        appendOffsets(source, from, to, items().length);
        items().append(source.items(), source.offset(from), source.offset(to));
      }
      case FIXED_LIST -> items().append(source.items(), source.offset(from), source.offset(to));
      case STRUCT -> {
        for (int i = 0; i < children.size(); i++) {
          Column member = member(source, i);
          if (member == null) {
            children.get(i).addNulls(to - from);
          } else {
            children.get(i).append(member, from, to);
          }
        }
      }
      case SPARSE_UNION -> {
        first.put(source.buffers[0], from, to - from);
        for (int i = 0; i < children.size(); i++) {
          children.get(i).append(source.children().get(i), from, to);
        }
      }
      case DENSE_UNION -> {
        first.put(source.buffers[0], from, to - from);
        for (int row = from; row < to; row++) {
          int variant = source.variant(row);
          int at = source.variantRow(row);
          second.putInteger(children.get(variant).length, 4);
          children.get(variant).append(source.children().get(variant), at, at + 1);
        }
      }
      default -> throw new IllegalArgumentException("Cannot append to " + field);
    }
  }

  private @Nullable Column member(Column struct, int child) {
    String name = children.get(child).field.getName();
    List<Column> members = struct.children();
    if (child < members.size() && members.get(child).field().getName().equals(name)) {
      return members.get(child);
    }
    return members.stream().filter(m -> m.field().getName().equals(name)).findFirst().orElse(null);
  }

  private void appendOffsets(Column source, int from, int to, int base) {
    long shift = (long) base - source.offset(from);
    for (int row = from + 1; row <= to; row++) {
      if (source.offset(row) < source.offset(row - 1)) {
        throw ReelhouseException.damaged("the offsets of '" + field.getName() + "' go backwards");
      }
      first.putInteger(source.offset(row) + shift, layout.width());
    }
  }

  /** The rows so far. The column shares this builder's memory, so use it before {@link #clear}. */
  public Column build() {
    BufferLayout.Kind kind = layout.kind();
    int nullCount = kind.hasValidity || kind == BufferLayout.Kind.NULL ? nulls.cardinality() : 0;
    ByteBuffer validity = GrowableBuffer.NONE;
    if (nullCount > 0 && kind.hasValidity) {
      BitSet valid = (BitSet) nulls.clone();
      valid.flip(0, length);
      validity = GrowableBuffer.bitmap(valid, length);
    }
    ByteBuffer[] buffers = {
      kind == BufferLayout.Kind.BITS ? GrowableBuffer.bitmap(bits, length) : first.view(),
      second.view()
    };
    return new Column(
        field,
        layout,
        length,
        nullCount,
        validity,
        kind == BufferLayout.Kind.VIEW ? buffers : Arrays.copyOf(buffers, kind.buffers),
        children.stream().map(ColumnBuilder::build).toList(),
        dictionary == null ? null : dictionary.build());
  }

  /** Starts again with no rows, and keeps the memory. */
  public void clear() {
    length = 0;
    nulls.clear();
    bits.clear();
    first.clear();
    second.clear();
    children.forEach(ColumnBuilder::clear);
    if (dictionary != null) {
      dictionary.clear();
      dictionaryRows.clear();
    }
    if (layout.kind() == BufferLayout.Kind.VARIABLE || layout.kind() == BufferLayout.Kind.LIST) {
      first.putInteger(0, layout.width());
    }
  }
}
