package dev.reelhouse.registry.datasets;

import com.google.common.primitives.Longs;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.sql.QueryPlans;
import dev.reelhouse.service.Caller;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.Clock;
import java.time.Instant;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Makes forks, and knows where each came from. One fork's writes belong in one transaction. */
@Component
public final class ForkRows {
  /**
   * What a fork took of its parent.
   *
   * @param parentName what the parent was called at the time
   * @param listedSegments how many segments were named, or 0 if none was
   */
  public record Origin(
      long parentId, String parentName, long parentRevision, String filter, int listedSegments) {}

  public record Fork(
      long storageId, Origin origin, boolean isParentDeleted, Instant createdAt, String author) {}

  private static final String COLUMNS =
      "dataset_id, parent_id, parent_name, parent_revision, filter, listed_segments, created_at, author";

  private final JdbcClient jdbc;
  private final Heads heads;
  private final RevisionRows revisions;
  private final ErasedSegments erased;
  private final Clock clock;

  ForkRows(
      JdbcClient jdbc, Heads heads, RevisionRows revisions, ErasedSegments erased, Clock clock) {
    this.erased = erased;
    this.jdbc = jdbc;
    this.heads = heads;
    this.revisions = revisions;
    this.clock = clock;
  }

  /** Keeps upkeep, but no commit, from a fork's source until the transaction ends. */
  public Head lockSource(long storageId) {
    QueryPlans.preferIndexes(jdbc);
    jdbc.sql("SELECT id FROM registry.datasets WHERE id = ? FOR KEY SHARE")
        .param(storageId)
        .query()
        .listOfRows();
    return heads.read(storageId);
  }

  /**
   * Creates a dataset whose revision 1 refers to layers of a locked source, and counts them. Fails
   * if the catalog has given up on the fork, and its tombstone is there.
   *
   * @param source the head of the source, as of the revision to take
   * @param segments of that revision, or null for all of them
   */
  public int create(
      long target, boolean frozen, long sourceId, Head source, @Nullable List<Segment> segments) {
    int created =
        jdbc.sql(
                """
                INSERT INTO registry.datasets (id, revision, updated_at_nanos, required_protocol_level, frozen)
                VALUES (?, 1, ?, ?, ?) ON CONFLICT DO NOTHING
                """)
            .params(target, Nanos.of(clock.instant()), source.requiredProtocolLevel(), frozen)
            .update();
    if (created == 0) {
      throw new ReelhouseException(ErrorCode.CANCELLED, "The fork was given up");
    }
    int layers =
        segments == null ? addAll(sourceId, source.revision(), target) : add(segments, target);
    erased.copy(sourceId, target);
    revisions.insert(target, 1, clock.instant(), "fork", layers, 0);
    return layers;
  }

  /** The segments that a fork was made with. */
  public Set<String> segmentIds(long forkId) {
    return new HashSet<>(
        jdbc.sql("SELECT segment_id FROM " + LayerRows.OF_DATASET + " added = 1")
            .param(forkId)
            .query((row, _) -> row.getString("segment_id"))
            .list());
  }

  public void recordOrigin(long target, Origin origin) {
    jdbc.sql("INSERT INTO registry.forks (%s) VALUES (?, ?, ?, ?, ?, ?, ?, ?)".formatted(COLUMNS))
        .params(
            target,
            origin.parentId,
            origin.parentName,
            origin.parentRevision,
            origin.filter,
            origin.listedSegments,
            Timestamp.from(clock.instant()),
            Caller.current().user())
        .update();
  }

  /** The dataset if it is a fork, then its parent if that is one, and so on. */
  public List<Fork> lineage(long storageId) {
    return jdbc.sql(
            """
            WITH RECURSIVE line AS (
              SELECT dataset_id AS id, parent_id AS next, 1 AS depth FROM registry.forks WHERE dataset_id = ?
              UNION ALL
              SELECT dataset_id, parent_id, depth + 1 FROM line JOIN registry.forks ON dataset_id = next)
            SELECT %s, dropped_at IS NOT NULL AS parent_deleted
            FROM line JOIN registry.forks ON dataset_id = line.id
              LEFT JOIN registry.datasets parent ON parent.id = parent_id
            ORDER BY depth
            """
                .formatted(COLUMNS))
        .param(storageId)
        .query((row, _) -> toFork(row))
        .list();
  }

  /** The newest thousand forks of a dataset that have not been deleted. */
  public List<Fork> forksOf(long storageId) {
    return jdbc.sql(
            """
            SELECT %s, false AS parent_deleted
            FROM registry.forks JOIN registry.datasets d ON d.id = dataset_id
            WHERE parent_id = ? AND dropped_at IS NULL ORDER BY created_at DESC LIMIT 1000
            """
                .formatted(COLUMNS))
        .param(storageId)
        .query((row, _) -> toFork(row))
        .list();
  }

  /**
   * These datasets and all that forks connect them with, in either direction, even deleted ones.
   */
  public Set<Long> family(Set<Long> storageIds) {
    return jdbc.sql(
            """
            WITH RECURSIVE family (id) AS (
              SELECT unnest(?::bigint[])
              UNION
              SELECT CASE id WHEN dataset_id THEN parent_id ELSE dataset_id END
              FROM family JOIN registry.forks ON id IN (dataset_id, parent_id))
            TABLE family
            """)
        .param(Longs.toArray(storageIds))
        .query((row, _) -> row.getLong("id"))
        .set();
  }

  /** The dataset's parent, then its forks, then its parent's other forks. */
  List<Long> relatives(long storageId) {
    return jdbc.sql(
            """
            SELECT parent_id AS id, 1 AS distance FROM registry.forks WHERE dataset_id = :id
            UNION ALL SELECT dataset_id, 2 FROM registry.forks WHERE parent_id = :id
            UNION ALL SELECT sibling.dataset_id, 3
              FROM registry.forks own JOIN registry.forks sibling USING (parent_id)
              WHERE own.dataset_id = :id
            ORDER BY distance LIMIT 1000
            """)
        .param("id", storageId)
        .query((row, _) -> row.getLong("id"))
        .list();
  }

  private int addAll(long source, long revision, long target) {
    return jdbc.sql(
            """
            INSERT INTO registry.members (layer_id, dataset_id, added)
            SELECT layer_id, ?, 1 FROM registry.members WHERE dataset_id = ? AND %s ORDER BY layer_id
            """
                .formatted(LayerRows.HELD))
        .params(target, source, revision, revision)
        .update();
  }

  private int add(List<Segment> segments, long target) {
    return jdbc.sql(
            """
            INSERT INTO registry.members (layer_id, dataset_id, added)
            SELECT id, ?, 1 FROM unnest(?::bigint[]) AS id
            """)
        .params(
            target, Snapshot.layersOf(segments).stream().mapToLong(Layer::id).sorted().toArray())
        .update();
  }

  private static Fork toFork(ResultSet row) throws SQLException {
    return new Fork(
        row.getLong("dataset_id"),
        new Origin(
            row.getLong("parent_id"),
            row.getString("parent_name"),
            row.getLong("parent_revision"),
            row.getString("filter"),
            row.getInt("listed_segments")),
        row.getBoolean("parent_deleted"),
        row.getTimestamp("created_at").toInstant(),
        row.getString("author"));
  }
}
