package dev.reelhouse.registry.upkeep;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.common.primitives.Longs;
import dev.reelhouse.service.Rpcs;
import java.sql.Timestamp;
import java.time.Instant;
import java.util.List;
import java.util.Set;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Upkeep at once and in full, for an erasure: afterwards no managed object has unused bytes. */
@Component
public final class ObjectPurge {
  /** Of a task that calls this, so that no round of maintenance works on the same objects. */
  public static final String MUTEX = MaintenanceTask.MUTEX;

  private static final int PACKS_AT_A_TIME = 16;
  private static final int OBJECTS_AT_A_TIME = 1000;

  private final JdbcClient jdbc;
  private final PackMerger merger;
  private final ObjectCollector collector;

  ObjectPurge(JdbcClient jdbc, PackMerger merger, ObjectCollector collector) {
    this.jdbc = jdbc;
    this.merger = merger;
    this.collector = collector;
  }

  /** Rewrites the packs of these datasets that hold the index of any layer which is gone. */
  public void rewritePacks(Set<Long> storageIds) {
    // A pack is eight bytes and then its spans, each padded to eight bytes.
    List<Long> packs =
        jdbc.sql(
                """
                SELECT id FROM registry.objects o
                WHERE id IN (
                  SELECT pack_id FROM registry.layers WHERE id IN (
                    SELECT layer_id FROM registry.members WHERE dataset_id = ANY (:datasets)
                    UNION SELECT layer_id FROM registry.live_parts WHERE dataset_id = ANY (:datasets)))
                  AND size > 8 + (
                    SELECT sum((bytes + 7) / 8 * 8) FROM (
                      SELECT DISTINCT pack_offset, index_bytes + packed_property_bytes AS bytes
                      FROM registry.layers WHERE pack_id = o.id) spans)
                """)
            .param("datasets", Longs.toArray(storageIds))
            .query((row, _) -> row.getLong("id"))
            .list();
    for (List<Long> some : Lists.partition(packs, PACKS_AT_A_TIME)) {
      Rpcs.checkNotCancelled();
      merger.merge(storageIds.iterator().next(), some);
    }
  }

  /**
   * The objects from before a time that nothing references, unless they are known to have been a
   * collection's, or those of an existing dataset other than these.
   */
  public Set<Long> findUnused(Set<Long> storageIds, Instant before) {
    return jdbc.sql(
            """
            SELECT id FROM registry.objects o
            WHERE created_at <= ? AND released_by IS DISTINCT FROM 0 AND NOT %s AND NOT EXISTS (
              SELECT FROM registry.datasets d
              WHERE d.id = released_by AND dropped_at IS NULL AND d.id <> ALL (?))
            """
                .formatted(collector.isReferenced()))
        .params(Timestamp.from(before), Longs.toArray(storageIds))
        .query((row, _) -> row.getLong("id"))
        .set();
  }

  /** Deletes those of the objects that nothing references, and their files. */
  public void delete(Set<Long> objectIds) {
    for (List<Long> ids : Iterables.partition(objectIds, OBJECTS_AT_A_TIME)) {
      collector.condemnUnreferenced(ids);
    }
    collector.deleteCondemnedFiles();
  }
}
