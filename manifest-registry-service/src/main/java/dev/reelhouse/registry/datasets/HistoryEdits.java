package dev.reelhouse.registry.datasets;

import com.google.common.collect.Sets;
import com.google.common.primitives.Longs;
import dev.reelhouse.common.Nanos;
import java.sql.ResultSet;
import java.time.Clock;
import java.time.Instant;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/**
 * The two changes that reach into past revisions, both for erasure: layers leave them, and layers
 * move to a file that was rewritten. Each raises the epoch of the datasets that it touches. Call
 * the methods that write in a transaction.
 */
@Component
public final class HistoryEdits {
  private final JdbcClient jdbc;
  private final ForkRows forks;
  private final LayerRows layers;
  private final RevisionRows revisions;
  private final ErasedSegments tombstones;
  private final Clock clock;

  HistoryEdits(
      JdbcClient jdbc,
      ForkRows forks,
      LayerRows layers,
      RevisionRows revisions,
      ErasedSegments tombstones,
      Clock clock) {
    this.jdbc = jdbc;
    this.forks = forks;
    this.layers = layers;
    this.revisions = revisions;
    this.tombstones = tombstones;
    this.clock = clock;
  }

  /** The layers and live parts that these segments have in any revision of these datasets. */
  public List<Layer> layersOf(Set<Long> storageIds, Collection<String> segmentIds) {
    return layers.withIds(
        jdbc.sql(
                """
                SELECT id FROM registry.layers l WHERE segment_id = ANY (:segments) AND (
                  EXISTS (SELECT FROM registry.members WHERE layer_id = l.id AND dataset_id = ANY (:datasets))
                  OR EXISTS (SELECT FROM registry.live_parts WHERE layer_id = l.id AND dataset_id = ANY (:datasets)))
                """)
            .param("segments", segmentIds.toArray(String[]::new))
            .param("datasets", Longs.toArray(storageIds))
            .query((row, _) -> row.getLong("id"))
            .set());
  }

  /** Changes what a fork's log shows of the filter that made it. */
  public void replaceForkFilter(long storageId, String filter) {
    jdbc.sql("UPDATE registry.forks SET filter = ? WHERE dataset_id = ?")
        .params(filter, storageId)
        .update();
  }

  /** How many of the layers each dataset holds, in any revision or as live parts. */
  public Map<Long, Integer> holders(Collection<Layer> held) {
    Map<Long, Integer> counts = new HashMap<>();
    jdbc.sql(
            """
            SELECT dataset_id, count(*) AS layers FROM (
              SELECT dataset_id, layer_id FROM registry.members WHERE layer_id = ANY (:layers)
              UNION SELECT dataset_id, layer_id FROM registry.live_parts WHERE layer_id = ANY (:layers)) held
            GROUP BY dataset_id
            """)
        .param("layers", ids(held))
        .query(
            (ResultSet row) -> {
              counts.put(row.getLong("dataset_id"), row.getInt("layers"));
            });
    return counts;
  }

  /**
   * Closes these datasets, and their relatives that hold the segments, to any new layer of them.
   *
   * @return the whole family, which stays locked
   */
  public Set<Long> close(Set<Long> storageIds, Collection<String> segmentIds) {
    jdbc.sql("INSERT INTO registry.datasets (id) SELECT unnest(?::bigint[]) ON CONFLICT DO NOTHING")
        .param(Longs.toArray(storageIds))
        .update();
    Set<Long> family = lockAll(() -> forks.family(storageIds));
    tombstones.add(
        Sets.union(storageIds, holders(layersOf(family, segmentIds)).keySet()), segmentIds);
    return family;
  }

  /**
   * Deletes layers from every revision. A dataset that had one gets a revision which says so. No
   * live part may be among them.
   */
  public void erase(List<Layer> erased) {
    long[] layerIds = ids(erased);
    Set<Long> holders = lockAll(() -> holders(erased).keySet());
    keepEventIds(layerIds);
    holders.forEach(storageId -> logErasure(storageId, layerIds));
    jdbc.sql("DELETE FROM registry.members WHERE layer_id = ANY (?)").param(layerIds).update();
    delete(layerIds, holders);
  }

  /** Deletes what these datasets note about the segments beside their layers. */
  public void forget(Set<Long> storageIds, Collection<String> segmentIds) {
    for (String table : List.of("segment_properties", "removed_sources")) {
      jdbc.sql(
              "DELETE FROM registry.%s WHERE dataset_id = ANY (?) AND segment_id = ANY (?)"
                  .formatted(table))
          .params(Longs.toArray(storageIds), segmentIds.toArray(String[]::new))
          .update();
    }
  }

  /**
   * Puts new layers in the places of old ones, in every revision. They have new ids, since what is
   * cached under an id never changes.
   *
   * @param carryOver runs while both the old and the new rows exist
   * @return the datasets that hold them
   */
  public Set<Long> replace(List<Layer> old, List<Layer> replacements, Runnable carryOver) {
    Set<Long> holders = lockAll(() -> holders(old).keySet());
    layers.insert(replacements, Snapshot.EMPTY);
    jdbc.sql(
            """
            UPDATE registry.members SET layer_id = new_id
            FROM unnest(?::bigint[], ?::bigint[]) AS moved (old_id, new_id) WHERE layer_id = old_id
            """)
        .params(ids(old), ids(replacements))
        .update();
    carryOver.run();
    delete(ids(old), holders);
    return holders;
  }

  private void delete(long[] layerIds, Set<Long> holders) {
    jdbc.sql("DELETE FROM registry.layers WHERE id = ANY (?)").param(layerIds).update();
    jdbc.sql("UPDATE registry.datasets SET epoch = epoch + 1 WHERE id = ANY (?)")
        .param(Longs.toArray(holders))
        .update();
  }

  /** Each event's place is first counted among all of its revision, and then among those kept. */
  private void keepEventIds(long[] layerIds) {
    jdbc.sql(
            """
            UPDATE registry.revisions r SET erased_events = ARRAY (
              SELECT place + 1 - row_number() OVER (ORDER BY place) FROM (
                SELECT later + width_bucket(later::integer, r.erased_events) AS place
                FROM (%s) kept WHERE layer_id = ANY (:layers)
                UNION ALL
                SELECT later + number - 1
                FROM unnest(r.erased_events) WITH ORDINALITY AS erased (later, number)) places
              ORDER BY place)
            WHERE (dataset_id, revision) IN (
              SELECT dataset_id, unnest(ARRAY[added, removed]) FROM registry.members
              WHERE layer_id = ANY (:layers))
            """
                .formatted(RevisionRows.EVENTS))
        .param("layers", layerIds)
        .update();
  }

  private void logErasure(long storageId, long[] layerIds) {
    record Loss(int segments, int currentLayers) {}
    Loss loss =
        jdbc.sql(
                "SELECT count(DISTINCT segment_id), count(*) FILTER (WHERE removed IS NULL) FROM %s l.id = ANY (?)"
                    .formatted(LayerRows.OF_DATASET))
            .params(storageId, layerIds)
            .query((row, _) -> new Loss(row.getInt(1), row.getInt(2)))
            .single();
    Instant now = clock.instant();
    Optional<Long> revision =
        jdbc.sql(
                """
                UPDATE registry.datasets
                SET revision = revision + 1, updated_at_nanos = greatest(updated_at_nanos + 1000, ?)
                WHERE id = ? AND dropped_at IS NULL RETURNING revision
                """)
            .params(Nanos.of(now), storageId)
            .query(Long.class)
            .optional();
    if (revision.isPresent()) {
      String change = "erase " + loss.segments + (loss.segments == 1 ? " segment" : " segments");
      revisions.insert(storageId, revision.get(), now, change, 0, loss.currentLayers);
      jdbc.sql(
              """
              UPDATE registry.revisions SET erased_events = array_fill(0, ARRAY[layers_removed])
              WHERE dataset_id = ? AND revision = ?
              """)
          .params(storageId, revision.get())
          .update();
    }
  }

  /** Locking a dataset waits for the forks that are being made of it, which the next pass finds. */
  private Set<Long> lockAll(Supplier<Set<Long>> datasets) {
    Set<Long> locked = new HashSet<>();
    while (locked.addAll(datasets.get())) {
      jdbc.sql("SELECT FROM registry.datasets WHERE id = ANY (?) ORDER BY id FOR UPDATE")
          .param(Longs.toArray(locked))
          .query(_ -> {});
    }
    return locked;
  }

  private static long[] ids(Collection<Layer> layers) {
    return layers.stream().mapToLong(Layer::id).toArray();
  }
}
