package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Fields;
import java.util.List;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;

/**
 * A component's window, and the two columns of the result that show it.
 *
 * @param cells has a cell of the component for each offset
 * @param isPad tells for each offset whether it leads outside the segment
 */
record WindowColumn(ComponentColumn column, List<Long> offsets, Field cells, Field isPad) {
  static WindowColumn of(ComponentColumn column, List<Long> offsets) {
    Field source = column.field();
    Field cell = new Field("item", FieldType.nullable(source.getType()), source.getChildren());
    return new WindowColumn(
        column,
        offsets,
        slots(source.getName() + ":window", cell, offsets.size()),
        slots(source.getName() + ":is_pad", Fields.optional("item", Fields.BOOL), offsets.size()));
  }

  private static Field slots(String name, Field item, int count) {
    return new Field(name, FieldType.nullable(new ArrowType.FixedSizeList(count)), List.of(item));
  }
}
