package dev.reelhouse.registry.datasets;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.rrd.schema.MergedColumns;
import java.nio.ByteBuffer;
import java.sql.ResultSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** The schemas that layers share, stored once each. */
@Component
final class SchemaRows {
  private final JdbcClient jdbc;
  private final Cache<ByteString, HashedSchema> loaded = Caffeine.newBuilder().weakValues().build();

  SchemaRows(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  void insert(Set<HashedSchema> schemas) {
    if (schemas.isEmpty()) {
      return;
    }
    // In one order, so that two commits cannot deadlock over them.
    jdbc.sql(
            """
            INSERT INTO registry.schemas (id, message)
            SELECT id, message FROM unnest(?::bytea[], ?::bytea[]) AS given (id, message) ORDER BY id
            ON CONFLICT DO NOTHING
            """)
        .param(schemas.stream().map(schema -> schema.id().toByteArray()).toArray(byte[][]::new))
        .param(schemas.stream().map(schema -> Ipc.header(schema.schema())).toArray(byte[][]::new))
        .update();
    schemas.forEach(schema -> loaded.put(schema.id(), schema));
  }

  Map<ByteString, HashedSchema> load(Set<ByteString> ids) {
    return loaded.getAll(ids, this::select);
  }

  /** Counts a revision's layers by schema, without reading them. */
  Snapshot.Summary summary(long storageId, long revision) {
    Map<ByteString, Integer> uses = new HashMap<>();
    jdbc.sql(
            """
            SELECT schema_id, count(*) AS layers
            FROM registry.members m JOIN registry.layers l ON l.id = m.layer_id
            WHERE dataset_id = ? AND %s GROUP BY schema_id
            """
                .formatted(LayerRows.HELD))
        .params(storageId, revision, revision)
        .query(
            (ResultSet row) -> {
              uses.put(ByteString.copyFrom(row.getBytes("schema_id")), row.getInt("layers"));
            });
    MergedColumns columns = MergedColumns.EMPTY;
    for (HashedSchema schema : load(uses.keySet()).values()) {
      columns = columns.plus(schema, requireNonNull(uses.get(schema.id())));
    }
    return new Snapshot.Summary(columns, uses.values().stream().mapToInt(n -> n).sum());
  }

  private Map<ByteString, HashedSchema> select(Set<? extends ByteString> ids) {
    Map<ByteString, HashedSchema> schemas = new HashMap<>();
    jdbc.sql("SELECT id, message FROM registry.schemas WHERE id = ANY (?)")
        .param(ids.stream().map(ByteString::toByteArray).toArray(byte[][]::new))
        .query(
            (ResultSet row) -> {
              Schema schema = Ipc.readSchema(ByteBuffer.wrap(row.getBytes("message")));
              schemas.put(
                  ByteString.copyFrom(row.getBytes("id")), HashedSchema.of(schema.getFields()));
            });
    return schemas;
  }
}
