package dev.reelhouse.arrow;

import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;

/** Text, binary and lists with 32-bit offsets, in place of their large and view layouts. */
public final class PlainTypes {
  private PlainTypes() {}

  /**
   * The field with plain types at every depth. A {@link ColumnBuilder} of it takes the original.
   */
  public static Field of(Field field) {
    ArrowType plain =
        switch (field.getType()) {
          case ArrowType.LargeUtf8 _, ArrowType.Utf8View _ -> Fields.UTF8;
          case ArrowType.LargeBinary _, ArrowType.BinaryView _ -> Fields.BINARY;
          case ArrowType.LargeList _, ArrowType.ListView _, ArrowType.LargeListView _ ->
              ArrowType.List.INSTANCE;
          case ArrowType other -> other;
        };
    return new Field(
        field.getName(),
        new FieldType(field.isNullable(), plain, field.getDictionary(), field.getMetadata()),
        field.getChildren().stream().map(PlainTypes::of).toList());
  }

  /** The column itself if its types are plain, and otherwise a copy. */
  public static Column convert(Column column) {
    Field plain = of(column.field());
    if (plain.equals(column.field())) {
      return column;
    }
    ColumnBuilder copy = new ColumnBuilder(plain);
    copy.append(column, 0, column.length());
    return copy.build();
  }
}
