package dev.reelhouse.registry.upkeep;

import com.google.common.primitives.Longs;
import dev.reelhouse.registry.packs.PackSpan;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.ToLongFunction;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Points layers at new copies of their indexes. It makes no revision, as no answer changes. */
@Component
final class SpanMoves {
  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final ObjectCollector collector;

  SpanMoves(JdbcClient jdbc, TransactionTemplate transactions, ObjectCollector collector) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.collector = collector;
  }

  /** Moves the layers, and releases the packs that they leave on behalf of a dataset. */
  void commit(long storageId, List<Long> oldPackIds, Map<Long, PackSpan> spansByLayerId) {
    transactions.executeWithoutResult(
        _ -> {
          repoint(spansByLayerId);
          collector.release(storageId, oldPackIds);
        });
  }

  private void repoint(Map<Long, PackSpan> moved) {
    long[] layerIds = Longs.toArray(moved.keySet());
    jdbc.sql(
            """
            UPDATE registry.layers l SET pack_id = moved.pack_id, pack_offset = moved.pack_offset,
              index_bytes = moved.index_bytes, packed_property_bytes = moved.property_bytes
            FROM unnest(?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[])
              AS moved (id, pack_id, pack_offset, index_bytes, property_bytes)
            WHERE l.id = moved.id
            """)
        .param(layerIds)
        .param(column(moved, PackSpan::packId))
        .param(column(moved, PackSpan::offset))
        .param(column(moved, PackSpan::indexBytes))
        .param(column(moved, PackSpan::propertyBytes))
        .update();
    // Locking a dataset waits for the forks that are being made of it, which the next pass finds.
    Set<Long> holders = new HashSet<>();
    boolean more = true;
    while (more) {
      more =
          holders.addAll(
              jdbc.sql(
                      """
                      SELECT id FROM registry.datasets WHERE id IN (
                        SELECT dataset_id FROM registry.members WHERE layer_id = ANY (?)) FOR UPDATE
                      """)
                  .param(layerIds)
                  .query((row, _) -> row.getLong(1))
                  .list());
    }
    jdbc.sql("UPDATE registry.datasets SET epoch = epoch + 1 WHERE id = ANY (?)")
        .param(Longs.toArray(holders))
        .update();
  }

  private static long[] column(Map<Long, PackSpan> moved, ToLongFunction<PackSpan> value) {
    return moved.values().stream().mapToLong(value).toArray();
  }
}
