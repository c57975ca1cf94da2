package dev.reelhouse.lerobot.parquet;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ReelhouseException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.parquet.column.ColumnReader;
import org.apache.parquet.column.impl.ColumnReaderImpl;
import org.apache.parquet.io.api.PrimitiveConverter;
import org.jspecify.annotations.Nullable;

/** Reads a leaf row by row. Going back to an earlier row decodes its row group from the start. */
public final class ParquetColumn {
  private static final int MAX_VALUES_IN_ROW = 4 << 20;
  private static final PrimitiveConverter UNUSED = new PrimitiveConverter() {};

  /** Takes a row's values, through the column's {@code current} methods. */
  public interface ValueVisitor {
    void visit(boolean isNull);
  }

  private interface LevelVisitor {
    void visit(int repetition, int definition);
  }

  private final ParquetFile file;
  private final ParquetLeaf leaf;
  private final int[] itemLevels;
  private final int valueLevel;
  private @Nullable ColumnPages pages;
  private @Nullable ColumnReader reader;
  private long nextRow;
  private long endRow;
  private long valuesLeft;
  private boolean rowIsNull;

  ParquetColumn(ParquetFile file, ParquetLeaf leaf) {
    this.file = file;
    this.leaf = leaf;
    itemLevels = leaf.itemLevels().stream().mapToInt(Integer::intValue).toArray();
    valueLevel = leaf.descriptor().getMaxDefinitionLevel();
  }

  public ParquetLeaf leaf() {
    return leaf;
  }

  /**
   * Visits a row's values, those of nested lists one after another.
   *
   * @return false if the row is null, and so has none
   */
  public boolean visit(long row, ValueVisitor visitor) {
    int itemLevel = itemLevels.length == 0 ? valueLevel : itemLevels[itemLevels.length - 1];
    read(
        row,
        (_, definition) -> {
          if (definition >= itemLevel) {
            visitor.visit(definition < valueLevel);
          }
        });
    return !rowIsNull;
  }

  /** A row as a Boolean, Long, Double or String, or as lists of them, nested as in the file. */
  public @Nullable Object value(long row) {
    List<@Nullable Object> cell = new ArrayList<>();
    List<List<@Nullable Object>> open = new ArrayList<>(List.of(cell));
    read(
        row,
        (repetition, definition) -> {
          open.subList(repetition + 1, open.size()).clear();
          for (int depth = repetition;
              depth < itemLevels.length && definition >= itemLevels[depth] - 1;
              depth++) {
            List<@Nullable Object> list = new ArrayList<>();
            open.getLast().add(list);
            open.add(list);
            if (definition < itemLevels[depth]) {
              return;
            }
          }
          open.getLast().add(definition < valueLevel ? null : currentObject());
        });
    return cell.getFirst();
  }

  /** A row that must hold one number, alone or in a list. */
  public Number number(long row) {
    Object value = value(row);
    if ((value instanceof List<?> list && list.size() == 1 ? list.getFirst() : value)
        instanceof Number number) {
      return number;
    }
    throw file.failure(
        ReelhouseException.damaged("row %d of '%s' is not a number".formatted(row, leaf.column())));
  }

  public long currentLong() {
    ColumnReader values = requireNonNull(reader);
    return switch (leaf.type()) {
      case INT64 -> values.getLong();
      case INT32 -> values.getInteger();
      case BOOLEAN -> values.getBoolean() ? 1 : 0;
      default -> throw wrongType("integers");
    };
  }

  public double currentDouble() {
    ColumnReader values = requireNonNull(reader);
    return switch (leaf.type()) {
      case FLOAT -> values.getFloat();
      case DOUBLE -> values.getDouble();
      case INT64, INT32, BOOLEAN -> (double) currentLong();
      case FIXED_LEN_BYTE_ARRAY -> {
        ByteBuffer half = values.getBinary().toByteBuffer().order(LITTLE_ENDIAN);
        if (half.remaining() != 2) {
          throw wrongType("numbers");
        }
        yield Float.float16ToFloat(half.getShort());
      }
      default -> throw wrongType("numbers");
    };
  }

  /** A view that is valid only during the visit. */
  public ByteBuffer currentBytes() {
    return switch (leaf.type()) {
      case BINARY -> requireNonNull(reader).getBinary().toByteBuffer();
      default -> throw wrongType("text or bytes");
    };
  }

  private Object currentObject() {
    return switch (leaf.type()) {
      case BOOLEAN -> requireNonNull(reader).getBoolean();
      case INT64, INT32 -> currentLong();
      case BINARY -> requireNonNull(reader).getBinary().toStringUsingUTF8();
      default -> currentDouble();
    };
  }

  private ReelhouseException wrongType(String expected) {
    return ReelhouseException.damaged(
        "column '%s' holds %s, and not %s".formatted(leaf.column(), leaf.type(), expected));
  }

  private void read(long row, LevelVisitor visitor) {
    try {
      if (reader == null || row < nextRow || row >= endRow) {
        enterGroup(file.groupOf(row));
      }
      while (nextRow < row) {
        readNextRow((_, _) -> {});
      }
      readNextRow(visitor);
    } catch (RuntimeException e) {
      leaveGroup();
      throw file.failure(e);
    }
  }

  private void readNextRow(LevelVisitor visitor) {
    ColumnReader values = requireNonNull(reader);
    int presentLevel = itemLevels.length == 0 ? valueLevel : itemLevels[0] - 1;
    rowIsNull = values.getCurrentDefinitionLevel() < presentLevel;
    long leastLeft = Math.max(0, valuesLeft - MAX_VALUES_IN_ROW);
    do {
      if (valuesLeft-- <= leastLeft) {
        throw ReelhouseException.damaged(
            "column '%s' lacks rows, or one has millions of values".formatted(leaf.column()));
      }
      int definition = values.getCurrentDefinitionLevel();
      visitor.visit(values.getCurrentRepetitionLevel(), definition);
      if (definition == valueLevel) {
        // This does nothing if the visitor took the value.
        values.skip();
      }
      values.consume();
    } while (valuesLeft > 0 && values.getCurrentRepetitionLevel() > 0);
    if (++nextRow == endRow) {
      leaveGroup();
    }
  }

  private void enterGroup(int group) {
    leaveGroup();
    pages = file.pages(group, leaf);
    reader = new ColumnReaderImpl(leaf.descriptor(), pages, UNUSED, null);
    valuesLeft = pages.getTotalValueCount();
    nextRow = file.firstRow(group);
    endRow = file.firstRow(group + 1);
  }

  /** Frees the pages. */
  void leaveGroup() {
    reader = null;
    if (pages != null) {
      pages.close();
      pages = null;
    }
  }
}
