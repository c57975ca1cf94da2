package dev.reelhouse.lerobot.parquet;

import com.google.common.collect.ImmutableList;
import dev.reelhouse.common.ReelhouseException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.format.FieldRepetitionType;
import org.apache.parquet.format.SchemaElement;
import org.apache.parquet.format.Type;
import org.apache.parquet.schema.PrimitiveType;
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName;
import org.apache.parquet.schema.Type.Repetition;

/**
 * A column of plain values, which may lie within lists and structs.
 *
 * @param number its place among the file's leaves
 * @param itemLevels for each list around it, outermost first, the least definition level at which
 *     that list has an item. At one level less the list is empty, and below that it is null.
 */
public record ParquetLeaf(int number, ColumnDescriptor descriptor, List<Integer> itemLevels) {
  private static final int MAX_DEPTH = 32;

  /** The name of the top-level column that it is part of. */
  public String column() {
    return descriptor.getPath()[0];
  }

  /** Whether it is, or is part of, a struct's member of that name. */
  public boolean liesIn(String member) {
    return List.of(descriptor.getPath()).lastIndexOf(member) > 0;
  }

  public PrimitiveTypeName type() {
    return descriptor.getPrimitiveType().getPrimitiveTypeName();
  }

  /** The leaves of a footer's schema, which lists its tree depth first. */
  static List<ParquetLeaf> allOf(List<SchemaElement> schema) {
    List<ParquetLeaf> leaves = new ArrayList<>();
    Iterator<SchemaElement> rest = schema.iterator();
    for (int left = rest.next().num_children; left > 0; left--) {
      collect(rest, List.of(), 0, List.of(), leaves);
    }
    return leaves;
  }

  private static void collect(
      Iterator<SchemaElement> rest,
      List<String> parent,
      int parentLevel,
      List<Integer> parentItemLevels,
      List<ParquetLeaf> leaves) {
    if (parent.size() > MAX_DEPTH) {
      throw ReelhouseException.damaged("its columns nest more than " + MAX_DEPTH + " deep");
    }
    SchemaElement node = rest.next();
    List<String> path = with(parent, node.name);
    int level = parentLevel + (node.repetition_type == FieldRepetitionType.REQUIRED ? 0 : 1);
    List<Integer> itemLevels =
        node.repetition_type == FieldRepetitionType.REPEATED
            ? with(parentItemLevels, level)
            : parentItemLevels;
    if (node.isSetType()) {
      PrimitiveTypeName type =
          node.type == Type.BYTE_ARRAY
              ? PrimitiveTypeName.BINARY
              : PrimitiveTypeName.valueOf(node.type.name());
      var primitive = new PrimitiveType(Repetition.OPTIONAL, type, node.type_length, node.name);
      var descriptor =
          new ColumnDescriptor(path.toArray(String[]::new), primitive, itemLevels.size(), level);
      leaves.add(new ParquetLeaf(leaves.size(), descriptor, itemLevels));
    }
    for (int left = node.num_children; left > 0; left--) {
      collect(rest, path, level, itemLevels, leaves);
    }
  }

  private static <T> List<T> with(List<T> list, T last) {
    return ImmutableList.<T>builder().addAll(list).add(last).build();
  }
}
