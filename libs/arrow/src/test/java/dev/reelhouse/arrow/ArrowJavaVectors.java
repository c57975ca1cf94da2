package dev.reelhouse.arrow;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.IntConsumer;
import org.apache.arrow.vector.BaseIntVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.DurationVector;
import org.apache.arrow.vector.FixedSizeBinaryVector;
import org.apache.arrow.vector.FloatingPointVector;
import org.apache.arrow.vector.NullVector;
import org.apache.arrow.vector.ValueVector;
import org.apache.arrow.vector.VariableWidthFieldVector;
import org.apache.arrow.vector.complex.DenseUnionVector;
import org.apache.arrow.vector.complex.FixedSizeListVector;
import org.apache.arrow.vector.complex.LargeListVector;
import org.apache.arrow.vector.complex.LargeListViewVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.ListViewVector;
import org.apache.arrow.vector.complex.StructVector;
import org.apache.arrow.vector.complex.UnionVector;
import org.apache.arrow.vector.types.Types.MinorType;
import org.apache.arrow.vector.util.Text;

/** Fills and reads Arrow Java's vectors, with none of this library's code. */
final class ArrowJavaVectors {
  private final Random random;

  ArrowJavaVectors(Random random) {
    this.random = random;
  }

  void fill(ValueVector vector, int rows) {
    vector.setInitialCapacity(rows + 1);
    vector.allocateNew();
    int[] items = {0};
    switch (vector) {
      case NullVector _ -> {}
      case BitVector bits -> some(rows, row -> bits.setSafe(row, random.nextInt(2)));
      case BaseIntVector ints ->
          some(rows, row -> ints.setWithPossibleTruncate(row, random.nextLong()));
      case FloatingPointVector floats ->
          some(rows, row -> floats.setSafeWithPossibleTruncate(row, random.nextGaussian()));
      case DurationVector spans -> some(rows, row -> spans.setSafe(row, random.nextLong()));
      case FixedSizeBinaryVector ids ->
          some(rows, row -> ids.setSafe(row, text(ids.getByteWidth())));
      case VariableWidthFieldVector texts ->
          some(rows, row -> texts.setSafe(row, text(random.nextInt(30))));
      case ListVector lists -> {
        some(rows, row -> lists.endValue(row, size(lists.startNewValue(row), items)));
        fill(lists.getDataVector(), items[0]);
      }
      case LargeListVector lists -> {
        some(rows, row -> lists.endValue(row, size(lists.startNewValue(row), items)));
        fill(lists.getDataVector(), items[0]);
      }
      case ListViewVector lists -> {
        some(rows, row -> lists.endValue(row, size(lists.startNewValue(row), items)));
        fill(lists.getDataVector(), items[0]);
      }
      case LargeListViewVector lists -> {
        some(rows, row -> lists.endValue(row, size(lists.startNewValue(row), items)));
        fill(lists.getDataVector(), items[0]);
      }
      case FixedSizeListVector lists -> {
        some(rows, lists::setNotNull);
        fill(lists.getDataVector(), rows * lists.getListSize());
      }
      case StructVector structs -> {
        some(rows, structs::setIndexDefined);
        structs.forEach(member -> fill(member, rows));
      }
      case DenseUnionVector union -> {
        int[] counts = new int[union.getChildrenFromFields().size()];
        for (int row = 0; row < rows; row++) {
          int variant = random.nextInt(counts.length);
          union.setTypeId(row, (byte) variant);
          union.setOffset(row, counts[variant]++);
        }
        for (int variant = 0; variant < counts.length; variant++) {
          fill(union.getVectorByType((byte) variant), counts[variant]);
        }
      }
      case UnionVector union -> {
        for (int row = 0; row < rows; row++) {
          union.setType(row, random.nextBoolean() ? MinorType.BIGINT : MinorType.VARCHAR);
        }
        union.getChildrenFromFields().forEach(variant -> fill(variant, rows));
      }
      default -> throw new IllegalArgumentException(vector.getField().toString());
    }
    vector.setValueCount(rows);
  }

  /** The rows as {@link #normalize} gives them. */
  static List<Object> values(ValueVector vector) {
    List<Object> values = new ArrayList<>();
    for (int row = 0; row < vector.getValueCount(); row++) {
      values.add(normalize(vector.getObject(row)));
    }
    return values;
  }

  /** One form for the values of both libraries. Arrow Java leaves a struct's nulls out. */
  static Object normalize(Object value) {
    return switch (value) {
      case Text text -> text.toString();
      case byte[] bytes -> ByteBuffer.wrap(bytes);
      case Duration span -> span.toNanos();
      case Float real -> real.doubleValue();
      case Double real -> real;
      case Number whole -> whole.longValue();
      case Character unsignedShort -> (long) unsignedShort;
      case List<?> items -> items.stream().map(ArrowJavaVectors::normalize).toList();
      case Map<?, ?> members -> {
        Map<Object, Object> present = new LinkedHashMap<>();
        members.forEach((name, member) -> present.compute(name, (_, _) -> normalize(member)));
        yield present;
      }
      case null, default -> value;
    };
  }

  /** Sets most rows, and leaves the others null. */
  private void some(int rows, IntConsumer set) {
    for (int row = 0; row < rows; row++) {
      if (random.nextInt(4) > 0) {
        set.accept(row);
      }
    }
  }

  /** A size for the list that starts at this item. {@code end} keeps where the last one ends. */
  private int size(long start, int[] end) {
    int size = random.nextInt(4);
    end[0] = (int) start + size;
    return size;
  }

  private byte[] text(int length) {
    StringBuilder text = new StringBuilder();
    random.ints(length, 'a', 'z').forEach(text::appendCodePoint);
    return text.toString().getBytes(UTF_8);
  }
}
