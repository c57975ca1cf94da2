package dev.reelhouse.catalog.tables;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.tables.layout.Schemas;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/**
 * Keeps the {@link LabelOrder} of each categorical column, since Lance stores only its values. The
 * SDK drops a dictionary's "ordered" flag, so every column's order is kept.
 */
@Component
final class LabelOrders {
  private final JdbcClient jdbc;

  LabelOrders(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  /** Adds the orders of a batch that has passed the checks of {@link IncomingRows}. */
  static void collect(Batch batch, Schema table, Map<String, LabelOrder> orders) {
    for (Field field : categoricalColumns(table)) {
      if (batch.find(field.getName()) instanceof Column column
          && column.dictionary() instanceof Column labels
          && Schemas.family(column.field().getType()).equals(Schemas.family(field.getType()))) {
        LabelOrder known = orders.getOrDefault(field.getName(), LabelOrder.empty(field));
        LabelOrder order = Ipc.checked(() -> known.with(labels));
        IncomingRows.check(order.labels(), field.getName(), true);
        orders.put(field.getName(), order);
      }
    }
  }

  /** Runs under the table's lock. An overwrite's order takes precedence over the stored one. */
  void save(long storageId, Schema table, Map<String, LabelOrder> written, boolean overwrites) {
    Map<String, LabelOrder> stored = written.isEmpty() ? Map.of() : load(storageId, table);
    written.forEach(
        (name, order) -> {
          LabelOrder before = stored.get(name);
          LabelOrder after = before == null || overwrites ? order : before.with(order.labels());
          if (!after.equals(before)) {
            Column labels = after.labels();
            jdbc.sql(
                    """
                    INSERT INTO catalog.table_label_orders (storage_id, column_name, labels)
                    VALUES (?, ?, ?)
                    ON CONFLICT (storage_id, column_name) DO UPDATE SET labels = excluded.labels
                    """)
                .params(storageId, name, Ipc.write(Batch.of(labels.length(), List.of(labels))))
                .update();
          }
        });
  }

  /** Runs under the table's lock. */
  void forget(long storageId) {
    jdbc.sql("DELETE FROM catalog.table_label_orders WHERE storage_id = ?")
        .param(storageId)
        .update();
  }

  /** Wraps the sink of a scan, so that it gets each dictionary in its order. */
  Consumer<byte[]> applying(long storageId, Schema table, Consumer<byte[]> sink) {
    Map<String, LabelOrder> orders = load(storageId, table);
    if (orders.isEmpty()) {
      return sink;
    }
    return stream -> {
      Batch batch = Ipc.read(ByteBuffer.wrap(stream));
      List<Column> columns = new ArrayList<>(batch.columns());
      columns.replaceAll(
          column ->
              orders.get(column.field().getName()) instanceof LabelOrder order
                  ? order.applyTo(column, orders.size())
                  : column);
      sink.accept(Ipc.write(new Batch(batch.schema(), batch.rows(), columns)));
    };
  }

  private Map<String, LabelOrder> load(long storageId, Schema table) {
    Map<String, ArrowType> types = new HashMap<>();
    categoricalColumns(table).forEach(field -> types.put(field.getName(), field.getType()));
    Map<String, LabelOrder> orders = new HashMap<>();
    if (!types.isEmpty()) {
      jdbc.sql("SELECT column_name, labels FROM catalog.table_label_orders WHERE storage_id = ?")
          .param(storageId)
          .query(
              row -> {
                String name = row.getString("column_name");
                Column labels =
                    Ipc.read(ByteBuffer.wrap(row.getBytes("labels"))).columns().getFirst();
                // An overwrite may have given the name to a column of another type.
                if (labels.field().getType().equals(types.get(name))) {
                  orders.put(name, new LabelOrder(labels));
                }
              });
    }
    return orders;
  }

  private static List<Field> categoricalColumns(Schema table) {
    return table.getFields().stream().filter(field -> field.getDictionary() != null).toList();
  }
}
