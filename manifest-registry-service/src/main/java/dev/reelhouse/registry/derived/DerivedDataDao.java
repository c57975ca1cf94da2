package dev.reelhouse.registry.derived;

import com.google.common.collect.Lists;
import com.google.common.primitives.Longs;
import java.sql.ResultSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** The tables {@code derived_data} and {@code derived_kinds}. */
@Component
final class DerivedDataDao {
  private static final int IDS_PER_STATEMENT = 10_000;

  private final JdbcClient jdbc;

  DerivedDataDao(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  /** The spans that these layers have, by layer. */
  Map<Long, DerivedSpan> find(Derivation kind, List<Long> layerIds) {
    Map<Long, DerivedSpan> spans = new HashMap<>();
    for (List<Long> part : Lists.partition(layerIds, IDS_PER_STATEMENT)) {
      jdbc.sql(
              """
              SELECT layer_id, object_id, span_offset, span_bytes, checksum FROM registry.derived_data
              WHERE layer_id = ANY (?) AND kind = ? AND version = ?
              """)
          .params(Longs.toArray(part), kind.kind(), kind.version())
          .query(
              (ResultSet row) -> {
                long layerId = row.getLong("layer_id");
                spans.put(
                    layerId,
                    new DerivedSpan(
                        layerId,
                        row.getLong("object_id"),
                        row.getLong("span_offset"),
                        row.getInt("span_bytes"),
                        row.getLong("checksum")));
              });
    }
    return spans;
  }

  /** Skips the layers that are gone or have a span already, and drops their older versions. */
  void insert(Derivation kind, List<DerivedSpan> spans) {
    long[] layerIds = column(spans, DerivedSpan::layerId);
    jdbc.sql(
            """
            INSERT INTO registry.derived_data (layer_id, kind, version, object_id, span_offset, span_bytes, checksum)
            SELECT l.id, ?, ?, made.object_id, span_offset, span_bytes, checksum
            FROM unnest(?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[])
              AS made (layer_id, object_id, span_offset, span_bytes, checksum)
            JOIN registry.layers l ON l.id = made.layer_id
            ORDER BY l.id FOR KEY SHARE OF l
            ON CONFLICT DO NOTHING
            """)
        .params(
            kind.kind(),
            kind.version(),
            layerIds,
            column(spans, DerivedSpan::objectId),
            column(spans, DerivedSpan::offset),
            column(spans, DerivedSpan::bytes),
            column(spans, DerivedSpan::checksum))
        .update();
    jdbc.sql(
            "DELETE FROM registry.derived_data WHERE layer_id = ANY (?) AND kind = ? AND version < ?")
        .params(layerIds, kind.kind(), kind.version())
        .update();
  }

  /** Gives new rows of layers the spans of their old ones, whose ids are the map's values. */
  void carryOver(Derivation kind, Map<Long, Long> oldIds) {
    jdbc.sql(
            """
            INSERT INTO registry.derived_data (layer_id, kind, version, object_id, span_offset, span_bytes, checksum)
            SELECT new_id, kind, version, object_id, span_offset, span_bytes, checksum
            FROM unnest(?::bigint[], ?::bigint[]) AS moved (new_id, old_id)
            JOIN registry.derived_data ON layer_id = old_id WHERE kind = ?
            """)
        .params(Longs.toArray(oldIds.keySet()), Longs.toArray(oldIds.values()), kind.kind())
        .update();
  }

  /** Forgets every span of an object, so that each is made again when it is next wanted. */
  void forgetObject(long objectId) {
    jdbc.sql("DELETE FROM registry.derived_data WHERE object_id = ?").param(objectId).update();
  }

  void subscribe(long storageId, Derivation kind) {
    jdbc.sql(
            """
            INSERT INTO registry.derived_kinds (dataset_id, kind)
            SELECT id, ? FROM registry.datasets WHERE id = ? ON CONFLICT DO NOTHING
            """)
        .params(kind.kind(), storageId)
        .update();
  }

  List<String> subscriptions(long storageId) {
    return jdbc.sql("SELECT kind FROM registry.derived_kinds WHERE dataset_id = ?")
        .param(storageId)
        .query((row, _) -> row.getString("kind"))
        .list();
  }

  private static long[] column(List<DerivedSpan> spans, ToLongFunction<DerivedSpan> value) {
    return spans.stream().mapToLong(value).toArray();
  }
}
