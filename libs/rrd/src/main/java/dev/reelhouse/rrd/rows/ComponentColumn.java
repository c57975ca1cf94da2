package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.FieldMerger;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.StoreSchemaBuilder;
import org.apache.arrow.vector.types.pojo.Field;

/** A component's column in a dataset's schema. */
record ComponentColumn(Field field, String entityPath, String component) {
  static ComponentColumn of(Field field) {
    return new ComponentColumn(
        field,
        field.getMetadata().getOrDefault(Sorbet.ENTITY_PATH, "/"),
        Descriptor.of(field).component());
  }

  boolean isClear() {
    return component.equals(SegmentSeries.CLEAR);
  }

  boolean isVideo() {
    return component.equals(VideoPackets.SAMPLE);
  }

  /** Such a cell speaks of the packet at its own time, and of no later one. */
  boolean isKeyframeMarker() {
    return component.equals(VideoPackets.IS_KEYFRAME);
  }

  /** A chunk's cells, after a check that they fit: a file's schema has only its first type. */
  Column cellsIn(DecodedChunk chunk) {
    Column cells = chunk.cells(component);
    Field item = field.getChildren().getFirst();
    if (!cells.items().field().equals(item)) {
      Field merged = FieldMerger.merge(item, StoreSchemaBuilder.item(cells.field()));
      if (merged == null || !merged.getType().equals(item.getType())) {
        throw ReelhouseException.damaged(
            "Column '%s' is %s, but one of its chunks holds %s"
                .formatted(
                    field.getName(),
                    Fields.describeType(field),
                    Fields.describeType(cells.field())));
      }
    }
    return cells;
  }
}
