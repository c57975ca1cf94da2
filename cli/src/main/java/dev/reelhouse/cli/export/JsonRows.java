package dev.reelhouse.cli.export;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** Makes a table of JSON objects that have the same keys and types, and no empty list. */
final class JsonRows {
  private JsonRows() {}

  static Batch toBatch(List<ObjectNode> rows, Map<String, String> metadata) {
    List<Field> fields =
        rows.getFirst().propertyStream().map(e -> field(e.getKey(), e.getValue())).toList();
    BatchBuilder batch = new BatchBuilder(new Schema(fields, metadata));
    for (ObjectNode row : rows) {
      for (int i = 0; i < fields.size(); i++) {
        add(row.path(fields.get(i).getName()), batch.column(i));
      }
    }
    return batch.build();
  }

  private static Field field(String name, JsonNode value) {
    if (value.isArray()) {
      return Fields.list(name, field("element", value.path(0)));
    }
    return Fields.optional(
        name,
        value.isString()
            ? Fields.UTF8
            : value.isIntegralNumber() ? Fields.INT64 : TabularFeature.FLOAT64);
  }

  private static void add(JsonNode value, ColumnBuilder column) {
    if (value.isArray()) {
      value.forEach(item -> add(item, column.items()));
      column.endList();
    } else if (value.isString()) {
      column.addString(value.asString());
    } else if (value.isIntegralNumber()) {
      column.addLong(value.asLong());
    } else {
      column.addDouble(value.asDouble());
    }
  }
}
