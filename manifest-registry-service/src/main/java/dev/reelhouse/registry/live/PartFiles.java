package dev.reelhouse.registry.live;

import com.google.common.collect.Lists;
import com.google.common.primitives.Longs;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LiveParts;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.registry.objects.ObjectCache;
import dev.reelhouse.registry.upkeep.ObjectCollector;
import java.sql.ResultSet;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Deletes parts, and each file as soon as its last part has gone. */
@Component
final class PartFiles {
  private static final int PARTS_PER_TRANSACTION = 5000;

  private static final Duration LONGEST_COMMIT = Duration.ofMinutes(5);

  private static final String PARTS =
      "registry.live_parts p JOIN registry.layers l ON l.id = p.layer_id";

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final LiveParts parts;
  private final ObjectCollector collector;
  private final ObjectCache cache;

  PartFiles(
      JdbcClient jdbc,
      TransactionTemplate transactions,
      LiveParts parts,
      ObjectCollector collector,
      ObjectCache cache) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.parts = parts;
    this.collector = collector;
    this.cache = cache;
  }

  /** Deletes the parts that were replaced this long ago, and those of deleted datasets. */
  void expire(Duration age) {
    delete("removed_at < now() - ? * interval '1 millisecond'", age.toMillis());
    delete(
        """
        dataset_id = ANY (ARRAY (
          SELECT id FROM registry.datasets WHERE dropped_at IS NOT NULL AND live_version <> 0))
        """);
    // Files whose commit failed or was refused. Only a commit that hangs can still want one.
    List<Long> strays =
        jdbc.sql(
                """
                SELECT id FROM registry.objects o WHERE path LIKE 'parts/%'
                AND created_at < now() - ? * interval '1 millisecond'
                AND NOT EXISTS (SELECT FROM registry.layers WHERE object_id = o.id)
                """)
            .param(age.plus(LONGEST_COMMIT).toMillis())
            .query((row, _) -> row.getLong("id"))
            .list();
    deleteUnreferenced(strays);
  }

  /** Deletes the rows of parts that cannot be read. Upkeep gives their files its usual grace. */
  void forget(long storageId, List<Layer> unreadable) {
    var _ =
        transactions.execute(_ -> parts.delete(storageId, Lists.transform(unreadable, Layer::id)));
  }

  /** The files that hold a segment's parts, open or not. */
  List<Long> filesOf(long storageId, String segmentId) {
    return jdbc.sql(
            "SELECT DISTINCT object_id FROM %s WHERE dataset_id = ? AND segment_id = ?"
                .formatted(PARTS))
        .params(storageId, segmentId)
        .query((row, _) -> row.getLong("object_id"))
        .list();
  }

  /** Deletes the parts in these files that have been replaced, or that are a segment's. */
  void deleteIn(Set<Long> objectIds, long storageId, String segmentId) {
    long[] files = Longs.toArray(objectIds);
    delete(
        "object_id = ANY (?) AND removed IS NOT NULL AND (dataset_id, segment_id) <> (?, ?)",
        files,
        storageId,
        segmentId);
    delete(
        "object_id = ANY (?) AND dataset_id IN (SELECT id FROM registry.datasets WHERE dropped_at IS NOT NULL)",
        files);
    // Last, since a repeat finds the files by these parts.
    delete(
        "object_id = ANY (?) AND dataset_id = ? AND segment_id = ?", files, storageId, segmentId);
    deleteUnreferenced(objectIds);
  }

  /** Those of these objects that have not been deleted. */
  Set<Long> stillStored(Set<Long> objectIds) {
    return jdbc.sql("SELECT id FROM registry.objects WHERE id = ANY (?)")
        .param(Longs.toArray(objectIds))
        .query((row, _) -> row.getLong("id"))
        .set();
  }

  /** Deletes those of these objects that no layer uses. */
  void deleteUnreferenced(Collection<Long> objectIds) {
    transactions.executeWithoutResult(_ -> collector.condemnUnreferenced(objectIds));
    collector.deleteCondemnedFiles();
  }

  private void delete(String condition, Object... values) {
    int found;
    do {
      Map<Long, List<Long>> byDataset = new HashMap<>();
      jdbc.sql(
              "SELECT dataset_id, layer_id FROM %s WHERE %s LIMIT %d"
                  .formatted(PARTS, condition, PARTS_PER_TRANSACTION))
          .params(values)
          .query(
              (ResultSet row) -> {
                byDataset
                    .computeIfAbsent(row.getLong("dataset_id"), _ -> new ArrayList<>())
                    .add(row.getLong("layer_id"));
              });
      byDataset.forEach(this::delete);
      found = byDataset.values().stream().mapToInt(List::size).sum();
    } while (found == PARTS_PER_TRANSACTION);
  }

  private void delete(long storageId, List<Long> layerIds) {
    Set<Long> objectIds =
        transactions.execute(
            _ -> {
              Set<Long> used = parts.delete(storageId, layerIds);
              collector.condemnUnreferenced(used);
              return used;
            });
    // The cache knows a copy by its id alone, so this takes those of the packs too.
    objectIds.forEach(id -> cache.evict(ManagedObject.of(id, PartWriter.FOLDER, "rrd")));
  }
}
