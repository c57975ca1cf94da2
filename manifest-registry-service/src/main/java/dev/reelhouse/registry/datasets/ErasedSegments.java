package dev.reelhouse.registry.datasets;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.HashCode;
import com.google.common.hash.Hashing;
import com.google.common.primitives.Longs;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.sql.ResultSet;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** The tombstones of erased segments, which keep them from coming back. They hold only a hash. */
@Component
public final class ErasedSegments {
  private final JdbcClient jdbc;

  ErasedSegments(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  /** Tests whether an id is one that the dataset has erased so far. */
  public Predicate<String> of(long storageId) {
    Set<HashCode> hashes =
        jdbc.sql("SELECT id_hash FROM registry.erased_segments WHERE dataset_id = ?")
            .param(storageId)
            .query((row, _) -> HashCode.fromBytes(row.getBytes("id_hash")))
            .set();
    return id -> !hashes.isEmpty() && hashes.contains(hash(id));
  }

  /** Refuses an erased segment. */
  public void check(long storageId, String segmentId) {
    check(storageId, List.of(segmentId));
  }

  void check(long storageId, Collection<String> segmentIds) {
    // Nearly every dataset has no tombstone, and then a large commit need not hash its ids.
    boolean worthHashing =
        segmentIds.size() == 1
            || jdbc.sql("SELECT FROM registry.erased_segments WHERE dataset_id = ? LIMIT 1")
                .param(storageId)
                .query(ResultSet::next);
    if (worthHashing && !holders(Set.of(storageId), segmentIds).isEmpty()) {
      throw refusal();
    }
  }

  /** No retry can succeed, which the code tells a relay. A task may store it, so it names no id. */
  public static ReelhouseException refusal() {
    return new ReelhouseException(
        ErrorCode.INVALID_ARGUMENT,
        "The segment was erased from this dataset, and its id cannot be used again");
  }

  /** Those of the datasets that have erased any of these segments. */
  public Set<Long> holders(Set<Long> storageIds, Collection<String> segmentIds) {
    return jdbc.sql(
            """
            SELECT DISTINCT dataset_id FROM registry.erased_segments
            WHERE dataset_id = ANY (?) AND id_hash = ANY (?)
            """)
        .params(Longs.toArray(storageIds), hashes(segmentIds))
        .query((row, _) -> row.getLong("dataset_id"))
        .set();
  }

  void add(Set<Long> storageIds, Collection<String> segmentIds) {
    jdbc.sql(
            """
            INSERT INTO registry.erased_segments (dataset_id, id_hash)
            SELECT id, id_hash FROM registry.datasets, unnest(?::bytea[]) AS id_hash WHERE id = ANY (?)
            ON CONFLICT DO NOTHING
            """)
        .params(hashes(segmentIds), Longs.toArray(storageIds))
        .update();
  }

  /** A fork takes no segment that its source would not. */
  void copy(long source, long target) {
    jdbc.sql(
            """
            INSERT INTO registry.erased_segments (dataset_id, id_hash)
            SELECT ?, id_hash FROM registry.erased_segments WHERE dataset_id = ?
            """)
        .params(target, source)
        .update();
  }

  private static byte[][] hashes(Collection<String> segmentIds) {
    return segmentIds.stream().map(id -> hash(id).asBytes()).toArray(byte[][]::new);
  }

  private static HashCode hash(String segmentId) {
    return Hashing.sha256().hashString(segmentId, UTF_8);
  }
}
