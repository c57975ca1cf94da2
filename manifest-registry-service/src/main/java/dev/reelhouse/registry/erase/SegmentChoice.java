package dev.reelhouse.registry.erase;

import com.google.common.collect.Sets;
import com.google.common.primitives.Longs;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.proto.erase.EraseRequest;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.ErasedSegments;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.scans.LayerTables;
import dev.reelhouse.service.Rpcs;
import java.sql.ResultSet;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Finds the segments that a request to erase means. */
@Component
final class SegmentChoice {
  private static final int MAX_SEGMENTS = 10_000;

  private final Snapshots snapshots;
  private final LayerTables tables;
  private final ErasedSegments tombstones;
  private final JdbcClient jdbc;

  SegmentChoice(
      Snapshots snapshots, LayerTables tables, ErasedSegments tombstones, JdbcClient jdbc) {
    this.snapshots = snapshots;
    this.tables = tables;
    this.tombstones = tombstones;
    this.jdbc = jdbc;
  }

  SortedSet<String> choose(long storageId, Set<Long> family, EraseRequest request) {
    SortedSet<String> ids = new TreeSet<>();
    request.getSegmentIdsList().forEach(id -> ids.add(Names.check("segment id", id)));
    if (ids.isEmpty() && request.getWhere().isBlank()) {
      throw ReelhouseException.invalid("Say what to erase: segments, a filter or both");
    }
    if (!request.getAllowUnknown()) {
      checkKnown(storageId, family, ids);
    }
    if (!request.getWhere().isBlank()) {
      Set<String> passing = passing(storageId, Filter.parse(request.getWhere()));
      if (ids.isEmpty()) {
        ids.addAll(passing);
      }
      ids.retainAll(passing);
    }
    if (ids.isEmpty()) {
      throw ReelhouseException.notFound("No segment passes the filter");
    }
    if (ids.size() > MAX_SEGMENTS) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "One erasure takes at most %d segments, not %d".formatted(MAX_SEGMENTS, ids.size()));
    }
    return ids;
  }

  /** One that was erased before is known, so that a job which failed can be run again. */
  private void checkKnown(long storageId, Set<Long> family, Set<String> ids) {
    List<String> unknown =
        jdbc
            .sql(
                """
                SELECT wanted FROM unnest(:ids::text[]) AS wanted WHERE NOT EXISTS (
                  SELECT FROM registry.layers l JOIN registry.members ON layer_id = l.id
                  WHERE segment_id = wanted AND dataset_id = ANY (:family))
                EXCEPT SELECT segment_id FROM registry.removed_sources WHERE dataset_id = ANY (:family)
                EXCEPT SELECT segment_id FROM registry.segment_properties WHERE dataset_id = ANY (:family)
                EXCEPT SELECT segment_id FROM registry.streams WHERE dataset_id = ANY (:family)
                ORDER BY 1
                """)
            .param("ids", ids.toArray(String[]::new))
            .param("family", Longs.toArray(family))
            .query((row, _) -> row.getString(1))
            .list()
            .stream()
            .filter(tombstones.of(storageId).negate())
            .toList();
    if (!unknown.isEmpty()) {
      throw ReelhouseException.notFound(
          ("Neither the dataset nor its relatives have a record of the segment '%s'%s. If it was"
                  + " there once, add --allow-unknown")
              .formatted(
                  unknown.getFirst(),
                  unknown.size() > 1 ? ", or of " + (unknown.size() - 1) + " more" : ""));
    }
  }

  /** A segment that only old revisions have is judged as it was in the last of them. */
  private Set<String> passing(long storageId, Filter filter) {
    DatasetRef dataset = DatasetRef.withoutEntry(storageId);
    Snapshot newest = snapshots.newest(dataset);
    Map<Long, Set<String>> lastSeen = new TreeMap<>();
    jdbc.sql(
            """
            SELECT segment_id, max(removed) - 1 AS revision
            FROM registry.members JOIN registry.layers l ON l.id = layer_id
            WHERE dataset_id = ? AND removed IS NOT NULL GROUP BY segment_id
            """)
        .param(storageId)
        .query(
            (ResultSet row) -> {
              String id = row.getString("segment_id");
              if (!newest.segments().containsKey(id)) {
                lastSeen.computeIfAbsent(row.getLong("revision"), _ -> new HashSet<>()).add(id);
              }
            });
    Set<String> passing = new HashSet<>();
    List<ReelhouseException> misfits = new ArrayList<>();
    passing.addAll(select(newest, filter, misfits));
    lastSeen.forEach(
        (revision, ids) -> {
          Rpcs.checkNotCancelled();
          passing.addAll(
              Sets.intersection(ids, select(snapshots.at(dataset, revision), filter, misfits)));
        });
    if (misfits.size() > lastSeen.size()) {
      throw misfits.getFirst();
    }
    return passing;
  }

  /** A revision may lack a column that the filter names. */
  private Set<String> select(Snapshot snapshot, Filter filter, List<ReelhouseException> misfits) {
    try {
      return tables.select(snapshot, filter).stream().map(Segment::id).collect(Collectors.toSet());
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.INVALID_ARGUMENT && e.code() != ErrorCode.NOT_FOUND) {
        throw e;
      }
      misfits.add(e);
      return Set.of();
    }
  }
}
