package dev.reelhouse.registry.upkeep;

import com.google.common.primitives.Longs;
import dev.reelhouse.common.Workers;
import dev.reelhouse.registry.sql.QueryPlans;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.service.UpkeepSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import java.sql.Timestamp;
import java.time.Clock;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Deletes the managed files that nothing has referenced for long enough. It goes by rows, never by
 * a listing, so it cannot delete a file that Reelhouse did not write.
 */
@Component
public final class ObjectCollector {
  private static final int BATCH = 1000;
  private static final int PARALLEL_DELETES = 16;
  private static final String IN_SCOPE = "(:dataset::bigint IS NULL OR released_by = :dataset)";

  private record Condemned(String path, long size) {}

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final ObjectStore store;
  private final Location root;
  private final Clock clock;

  ObjectCollector(
      JdbcClient jdbc,
      TransactionTemplate transactions,
      ObjectStore store,
      StorageSettings settings,
      Clock clock) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.store = store;
    this.root = settings.root();
    this.clock = clock;
  }

  /** Notes that a dataset has let go of objects. Those that others still reference are spared. */
  void release(long storageId, Collection<Long> objectIds) {
    jdbc.sql("UPDATE registry.objects SET unused_since = ?, released_by = ? WHERE id = ANY (?)")
        .params(Timestamp.from(clock.instant()), storageId, Longs.toArray(objectIds))
        .update();
  }

  /** SQL that is true if any foreign key, of any feature, references the object {@code o}. */
  public String isReferenced() {
    return jdbc.sql(
            """
            SELECT string_agg(
              format('EXISTS (SELECT FROM %s r WHERE r.%I = o.id)', conrelid::regclass, attname), ' OR ')
            FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
            WHERE contype = 'f' AND confrelid = 'registry.objects'::regclass
            """)
        .query((row, _) -> "(" + row.getString(1) + ")")
        .single();
  }

  /**
   * Gives up those of these objects that nothing references, with no time of grace. Call it in the
   * transaction that deletes their last references, and {@link #deleteCondemnedFiles} after it.
   */
  public void condemnUnreferenced(Collection<Long> objectIds) {
    var _ = condemn(objectIds, isReferenced());
  }

  /** Deletes the files of the objects that have been given up. */
  public void deleteCondemnedFiles() {
    List<Condemned> batch;
    do {
      batch = deleteCondemned();
    } while (batch.size() == BATCH);
  }

  /** Collects what is unused since {@code cutoff}: all of it, or what one dataset has let go of. */
  void collect(@Nullable Long dataset, Instant cutoff, Consumer<String> report) {
    String referenced = isReferenced();
    jdbc.sql(
            "UPDATE registry.objects o SET unused_since = :now WHERE unused_since IS NULL AND %s AND NOT %s"
                .formatted(IN_SCOPE, referenced))
        .param("now", Timestamp.from(clock.instant()))
        .param("dataset", dataset)
        .update();
    jdbc.sql(
            "UPDATE registry.objects o SET unused_since = NULL, released_by = NULL WHERE unused_since IS NOT NULL AND "
                + referenced)
        .update();
    List<Condemned> deleted = new ArrayList<>();
    int condemned;
    do {
      condemned = transactions.execute(_ -> condemn(dataset, cutoff, referenced));
    } while (condemned == BATCH);
    List<Condemned> batch;
    do {
      batch = deleteCondemned();
      deleted.addAll(batch);
    } while (batch.size() == BATCH);
    long waiting =
        jdbc.sql(
                "SELECT count(*) FROM registry.objects WHERE unused_since IS NOT NULL AND "
                    + IN_SCOPE)
            .param("dataset", dataset)
            .query(Long.class)
            .single();
    report.accept(
        "Deleted %d unused files (%d bytes). %d more have not been unused for long enough"
            .formatted(deleted.size(), deleted.stream().mapToLong(Condemned::size).sum(), waiting));
  }

  /**
   * A commit that references an object locks its row, so either it is seen here, or its foreign key
   * fails. An object that was never released may be waiting for its commit, whatever the cutoff.
   */
  private int condemn(@Nullable Long dataset, Instant cutoff, String referenced) {
    QueryPlans.preferIndexes(jdbc);
    List<Long> locked =
        jdbc.sql(
                """
                SELECT id FROM registry.objects
                WHERE unused_since <= :cutoff AND (released_by IS NOT NULL OR created_at <= :settled) AND %s
                LIMIT %d FOR UPDATE SKIP LOCKED
                """
                    .formatted(IN_SCOPE, BATCH))
            .param("cutoff", Timestamp.from(cutoff))
            .param("settled", Timestamp.from(clock.instant().minus(UpkeepSettings.LONGEST_CALL)))
            .param("dataset", dataset)
            .query((row, _) -> row.getLong(1))
            .list();
    return condemn(locked, referenced);
  }

  private int condemn(Collection<Long> objectIds, String referenced) {
    return jdbc.sql(
            """
            WITH gone AS (DELETE FROM registry.objects o WHERE id = ANY (?) AND NOT %s RETURNING path, size)
            INSERT INTO registry.condemned_objects TABLE gone
            """
                .formatted(referenced))
        .param(Longs.toArray(objectIds))
        .update();
  }

  private List<Condemned> deleteCondemned() {
    List<Condemned> files =
        jdbc.sql("SELECT path, size FROM registry.condemned_objects LIMIT " + BATCH)
            .query((row, _) -> new Condemned(row.getString(1), row.getLong(2)))
            .list();
    Workers.forEach(files, PARALLEL_DELETES, file -> store.delete(root.resolve(file.path())));
    jdbc.sql("DELETE FROM registry.condemned_objects WHERE path = ANY (?)")
        .param(files.stream().map(Condemned::path).toArray(String[]::new))
        .update();
    return files;
  }
}
