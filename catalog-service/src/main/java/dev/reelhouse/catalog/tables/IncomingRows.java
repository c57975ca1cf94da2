package dev.reelhouse.catalog.tables;

import com.google.common.base.Utf8;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.tables.layout.RowCopier;
import dev.reelhouse.catalog.tables.layout.Schemas;
import dev.reelhouse.catalog.tables.layout.StorageLayout;
import dev.reelhouse.common.ReelhouseException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * Collects a write's rows in the table's own types, with dictionaries decoded. They are copied and
 * checked on the way, because Lance's native code trusts every offset and string that it is given.
 */
final class IncomingRows {
  private final Schema schema;
  private final Schema decoded;
  private final boolean fillsMissingColumns;
  private final Map<String, LabelOrder> labelOrders = new HashMap<>();
  private BatchBuilder rows;

  /** Collects rows of {@code schema}. Unless it fills them with nulls, no column may be missing. */
  IncomingRows(Schema schema, boolean fillsMissingColumns) {
    this.schema = schema;
    this.fillsMissingColumns = fillsMissingColumns;
    this.decoded = StorageLayout.withoutDictionaries(schema);
    this.rows = new BatchBuilder(decoded);
  }

  Schema schema() {
    return schema;
  }

  /** The order of the labels so far, for each categorical column. */
  Map<String, LabelOrder> labelOrders() {
    return labelOrders;
  }

  /** Checks the columns of a batch whose rows follow, and notes the order of its labels. */
  void start(Batch batch) {
    add(batch, 0, 0);
    LabelOrders.collect(batch, schema, labelOrders);
  }

  long byteSize() {
    return rows.byteSize();
  }

  /** Adds rows {@code from} up to {@code to}. */
  void add(Batch batch, int from, int to) {
    Map<String, Column> given = new LinkedHashMap<>();
    for (Column column : batch.columns()) {
      if (given.put(column.field().getName(), column) != null) {
        throw ReelhouseException.invalid(
            "Column '" + column.field().getName() + "' is given twice");
      }
    }
    for (int i = 0; i < schema.getFields().size(); i++) {
      copy(given.remove(schema.getFields().get(i).getName()), from, to, i);
    }
    if (!given.isEmpty()) {
      String where = fillsMissingColumns ? "the table" : "the table, or not in the first batch";
      throw ReelhouseException.invalid(
          "Column '" + given.keySet().iterator().next() + "' is not in " + where);
    }
  }

  /** Hands over the rows so far. */
  Batch take() {
    Batch batch = rows.build();
    rows = new BatchBuilder(decoded);
    for (Column column : batch.columns()) {
      check(column, column.field().getName(), true);
    }
    return batch;
  }

  private void copy(@Nullable Column column, int from, int to, int index) {
    Field field = schema.getFields().get(index);
    ColumnBuilder target = rows.column(index);
    if (column == null) {
      if (!fillsMissingColumns || !field.isNullable()) {
        throw ReelhouseException.invalid("Column '" + field.getName() + "' is missing");
      }
      target.addNulls(to - from);
    } else if (column.dictionary() != null && column.nullCount() == column.length()) {
      // pandas gives a categorical without labels the type of floats.
      target.addNulls(to - from);
    } else if (Schemas.fits(column.field(), field)) {
      Ipc.checked(
          () -> {
            RowCopier.copy(column, from, to, decoded.getFields().get(index), target);
            checkLabelsFit(column, from, to, field);
            return target;
          });
    } else {
      throw ReelhouseException.invalid(
          "Column '%s' must be %s, but is %s"
              .formatted(
                  field.getName(),
                  Fields.describeType(field),
                  Fields.describeType(column.field())));
    }
  }

  /** A scan can cut between rows, but the labels of one row must fit one dictionary. */
  private static void checkLabelsFit(Column column, int from, int to, Field field) {
    if (narrowestIndex(field.getChildren()) < widestIndex(column.field().getChildren())) {
      ColumnBuilder one = new ColumnBuilder(field);
      for (int row = from; row < to; row++) {
        RowCopier.copy(column, row, row + 1, field, one);
        one.clear();
      }
    }
  }

  private static int narrowestIndex(List<Field> fields) {
    return indexBits(fields).filter(bits -> bits < 31).min().orElse(Integer.MAX_VALUE);
  }

  private static int widestIndex(List<Field> fields) {
    return indexBits(fields).max().orElse(0);
  }

  private static IntStream indexBits(List<Field> fields) {
    return fields.stream()
        .flatMapToInt(
            field ->
                field.getDictionary() instanceof DictionaryEncoding encoding
                        && encoding.getIndexType() instanceof ArrowType.Int index
                    ? IntStream.of(index.getBitWidth() - (index.getIsSigned() ? 1 : 0))
                    : indexBits(field.getChildren()));
  }

  /** Whether the strings are well formed together, and none starts inside a character. */
  private static boolean isUtf8(Column strings) {
    if (strings.length() == 0) {
      return true;
    }
    ByteBuffer first = strings.getBytes(0);
    byte[] bytes = first.array();
    int start = first.arrayOffset();
    int size = strings.offset(strings.length());
    for (int row = 1; row < strings.length(); row++) {
      int offset = strings.offset(row);
      if (offset < size && (bytes[start + offset] & 0xC0) == 0x80) {
        return false;
      }
    }
    return Utf8.isWellFormed(bytes, start, size);
  }

  /** Checks a column. The children of a null row may be null, whatever their field says. */
  static void check(Column column, String path, boolean parentsAreValid) {
    Field field = column.field();
    if (parentsAreValid && !field.isNullable() && column.nullCount() > 0) {
      throw ReelhouseException.invalid("Column '" + path + "' is not nullable, but holds a null");
    }
    if (Schemas.family(field.getType()).equals(Fields.UTF8) && !isUtf8(column)) {
      throw ReelhouseException.invalid("Column '" + path + "' holds text that is not UTF-8");
    }
    boolean padded =
        field.getType() instanceof ArrowType.Struct
            || field.getType() instanceof ArrowType.FixedSizeList;
    for (Column child : column.children()) {
      check(
          child,
          path + "." + child.field().getName(),
          !padded || (parentsAreValid && column.nullCount() == 0));
    }
  }
}
