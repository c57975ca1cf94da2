package dev.reelhouse.registry.checksums;

import com.google.common.collect.Lists;
import com.google.common.hash.HashCode;
import com.google.common.primitives.Longs;
import java.sql.ResultSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** The table {@code layer_digests}, whose rows never change. */
@Component
final class LayerDigestDao {
  private static final int IDS_PER_STATEMENT = 10_000;

  private final JdbcClient jdbc;

  LayerDigestDao(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  Map<Long, HashCode> find(List<Long> layerIds) {
    Map<Long, HashCode> digests = new HashMap<>();
    for (List<Long> part : Lists.partition(layerIds, IDS_PER_STATEMENT)) {
      jdbc.sql("SELECT layer_id, digest FROM registry.layer_digests WHERE layer_id = ANY (?)")
          .param(Longs.toArray(part))
          .query(
              (ResultSet row) -> {
                digests.put(row.getLong("layer_id"), HashCode.fromBytes(row.getBytes("digest")));
              });
    }
    return digests;
  }

  /** Does nothing if the layer has a digest, or is gone. */
  void insertIfAbsent(long layerId, HashCode digest) {
    jdbc.sql(
            """
            INSERT INTO registry.layer_digests (layer_id, digest)
            SELECT id, ? FROM registry.layers WHERE id = ? FOR KEY SHARE ON CONFLICT DO NOTHING
            """)
        .params(digest.asBytes(), layerId)
        .update();
  }

  /** Gives new rows of layers the digests of their old ones, whose ids are the map's values. */
  void carryOver(Map<Long, Long> oldIds) {
    jdbc.sql(
            """
            INSERT INTO registry.layer_digests (layer_id, digest)
            SELECT new_id, digest FROM unnest(?::bigint[], ?::bigint[]) AS moved (new_id, old_id)
            JOIN registry.layer_digests ON layer_id = old_id
            """)
        .params(Longs.toArray(oldIds.keySet()), Longs.toArray(oldIds.values()))
        .update();
  }

  /** The frozen forks with a layer that has no digest: this one if it is such, or with null all. */
  List<Long> unfinishedForks(@Nullable Long storageId) {
    return jdbc.sql(
            """
            SELECT id FROM registry.datasets d
            WHERE id = coalesce(?, id) AND frozen AND dropped_at IS NULL AND EXISTS (
              SELECT FROM registry.members m WHERE dataset_id = d.id AND removed IS NULL
                AND NOT EXISTS (SELECT FROM registry.layer_digests WHERE layer_id = m.layer_id))
            """)
        .param(storageId)
        .query((row, _) -> row.getLong("id"))
        .list();
  }
}
