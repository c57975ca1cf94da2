package dev.reelhouse.registry.datasets;

import com.google.common.primitives.Longs;
import dev.reelhouse.registry.packs.PackSpan;
import dev.reelhouse.registry.sql.QueryPlans;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.ToLongFunction;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Where each layer's index is. It is the only thing about a layer that can change. */
@Component
public final class LayerSpans {
  /** A pack, and how much of it the layers of all datasets use. */
  public record PackUse(long packId, long size, long usedBytes) {}

  static final String COLUMNS = "pack_id, pack_offset, index_bytes, packed_property_bytes";

  private static final int ROWS_PER_FETCH = 10_000;

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;

  LayerSpans(JdbcClient jdbc, TransactionTemplate transactions) {
    this.jdbc = jdbc;
    this.transactions = transactions;
  }

  /** The packs that the dataset's kept revisions use. */
  public List<PackUse> packsOf(long storageId) {
    return jdbc.sql(
            """
            SELECT id, size, (
              SELECT sum(index_bytes + packed_property_bytes + 16) FROM registry.layers WHERE pack_id = o.id) AS used
            FROM registry.objects o WHERE id IN (
              SELECT pack_id FROM registry.members JOIN registry.layers l ON l.id = layer_id WHERE dataset_id = ?)
            """)
        .param(storageId)
        .query((row, _) -> new PackUse(row.getLong("id"), row.getLong("size"), row.getLong("used")))
        .list();
  }

  /** Any dataset that uses the pack and has not been deleted. */
  public Optional<Long> userOf(long packId) {
    return jdbc.sql(
            """
            SELECT dataset_id FROM registry.layers l JOIN registry.members ON layer_id = l.id
              JOIN registry.datasets d ON d.id = dataset_id
            WHERE pack_id = ? AND dropped_at IS NULL LIMIT 1
            """)
        .param(packId)
        .query(Long.class)
        .optional();
  }

  /** The spans in some packs, by their layers' ids, in the order of their segments. */
  public Map<Long, PackSpan> inPacks(List<Long> packIds) {
    Map<Long, PackSpan> spans = new LinkedHashMap<>();
    collect(
        jdbc.sql(
                """
                SELECT id, %s FROM registry.layers WHERE pack_id = ANY (?) ORDER BY segment_id COLLATE "C"
                """
                    .formatted(COLUMNS))
            .param(Longs.toArray(packIds)),
        spans);
    return spans;
  }

  /** The spans of a revision, by their layers' ids. */
  Map<Long, PackSpan> ofRevision(long storageId, long revision) {
    Map<Long, PackSpan> spans = new HashMap<>();
    collect(
        jdbc.sql(
                "SELECT l.id, %s FROM %s %s"
                    .formatted(COLUMNS, LayerRows.OF_DATASET, LayerRows.HELD))
            .params(storageId, revision, revision),
        spans);
    return spans;
  }

  /**
   * Points layers at new copies of their indexes, and raises the epoch of each dataset that holds
   * one. It makes no revision, as no answer changes. Call it in a transaction.
   */
  public void move(Map<Long, PackSpan> spansByLayerId) {
    long[] layerIds = Longs.toArray(spansByLayerId.keySet());
    QueryPlans.preferIndexes(jdbc);
    jdbc.sql(
            """
            UPDATE registry.layers l SET pack_id = moved.pack_id, pack_offset = moved.pack_offset,
              index_bytes = moved.index_bytes, packed_property_bytes = moved.property_bytes
            FROM unnest(?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[])
              AS moved (id, pack_id, pack_offset, index_bytes, property_bytes)
            WHERE l.id = moved.id
            """)
        .param(layerIds)
        .param(column(spansByLayerId, PackSpan::packId))
        .param(column(spansByLayerId, PackSpan::offset))
        .param(column(spansByLayerId, PackSpan::indexBytes))
        .param(column(spansByLayerId, PackSpan::propertyBytes))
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
                        SELECT dataset_id FROM registry.members WHERE layer_id = ANY (?))
                      ORDER BY id FOR UPDATE
                      """)
                  .param(layerIds)
                  .query((row, _) -> row.getLong("id"))
                  .list());
    }
    jdbc.sql("UPDATE registry.datasets SET epoch = epoch + 1 WHERE id = ANY (?)")
        .param(Longs.toArray(holders))
        .update();
  }

  static PackSpan toSpan(ResultSet row) throws SQLException {
    return new PackSpan(
        row.getLong("pack_id"),
        row.getLong("pack_offset"),
        row.getInt("index_bytes"),
        row.getInt("packed_property_bytes"));
  }

  /** Reads through a cursor, which needs a transaction. */
  private void collect(JdbcClient.StatementSpec query, Map<Long, PackSpan> spans) {
    transactions.executeWithoutResult(
        _ ->
            query
                .withFetchSize(ROWS_PER_FETCH)
                .query(
                    (ResultSet row) -> {
                      spans.put(row.getLong("id"), toSpan(row));
                    }));
  }

  private static long[] column(Map<Long, PackSpan> spans, ToLongFunction<PackSpan> value) {
    return spans.values().stream().mapToLong(value).toArray();
  }
}
