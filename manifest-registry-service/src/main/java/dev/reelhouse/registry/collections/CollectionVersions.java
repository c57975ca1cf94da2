package dev.reelhouse.registry.collections;

import com.google.protobuf.ByteString;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.collections.CollectionDetails;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.tasks.Lease;
import java.sql.ResultSet;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** The versions of collections, their files, and forks. */
@Component
public final class CollectionVersions {
  /**
   * One compacted state of a collection.
   *
   * @param files by the name that Lucene knows them by
   * @param contents what an index on a dataset holds; empty for any other collection
   * @param awaitingGraph see {@link dev.reelhouse.collections.Workspace#awaitingGraph}
   */
  public record Version(
      Map<String, ManagedObject> files, int dimension, ByteString contents, long awaitingGraph) {}

  private static final int MAX_ATTEMPTS = 20;

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final CollectionStore collections;

  CollectionVersions(
      JdbcClient jdbc, TransactionTemplate transactions, CollectionStore collections) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.collections = collections;
  }

  /** The failure of work that began from a version which has since been replaced. */
  static ReelhouseException outdated() {
    return new ReelhouseException(ErrorCode.CONFLICT, "The collection got a new version meanwhile");
  }

  /** Runs work, and again from the collection's new row if another has replaced its version. */
  public <T> T retrying(StoredCollection collection, Function<StoredCollection, T> work) {
    StoredCollection current = collection;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      try {
        return work.apply(current);
      } catch (ReelhouseException e) {
        if (e.code() != ErrorCode.CONFLICT) {
          throw e;
        }
        StoredCollection before = current;
        current = collections.get(collection.id());
        if (current.version() == before.version()
            && current.logPosition() == before.logPosition()) {
          throw new ReelhouseException(
              ErrorCode.FAILED_PRECONDITION,
              "The "
                  + collection.label()
                  + " is damaged: a part of it is missing from the database");
        }
      }
    }
    throw overtaken(collection);
  }

  private static ReelhouseException overtaken(StoredCollection collection) {
    return new ReelhouseException(
        ErrorCode.BUSY,
        "The %s got a new version during each of %d attempts. Try again"
            .formatted(collection.label(), MAX_ATTEMPTS));
  }

  public Version current(StoredCollection collection) {
    // Files first: if the version is still there afterwards, none of them was missed.
    Map<String, ManagedObject> files = files(collection.id(), collection.version());
    return jdbc.sql(
            "SELECT dimension, contents FROM registry.collection_versions WHERE collection_id = ? AND version = ?")
        .params(collection.id(), collection.version())
        .query(
            (row, _) ->
                new Version(
                    files,
                    row.getInt("dimension"),
                    ByteString.copyFrom(row.getBytes("contents")),
                    collection.details().getAwaitingGraph()))
        .optional()
        .orElseThrow(CollectionVersions::outdated);
  }

  Map<String, ManagedObject> files(UUID id, long version) {
    Map<String, ManagedObject> files = new TreeMap<>();
    jdbc.sql(
            """
            SELECT name, id, path FROM registry.collection_files JOIN registry.objects ON id = object_id
            WHERE collection_id = ? AND version = ?
            """)
        .params(id, version)
        .query(
            (ResultSet row) -> {
              files.put(
                  row.getString("name"),
                  new ManagedObject(row.getLong("id"), row.getString("path")));
            });
    return files;
  }

  /** Makes {@code next} the version after that of {@code base}, unless another got there first. */
  public StoredCollection commit(StoredCollection base, long logPosition, Version next) {
    long version = base.version() + 1;
    return transactions.execute(
        _ -> {
          advance(base, version, logPosition, next.dimension, next.awaitingGraph);
          jdbc.sql(
                  """
                  INSERT INTO registry.collection_versions (collection_id, version, log_position, dimension, contents)
                  VALUES (?, ?, ?, ?, ?)
                  """)
              .params(base.id(), version, logPosition, next.dimension, next.contents.toByteArray())
              .update();
          jdbc.sql(
                  """
                  INSERT INTO registry.collection_files (collection_id, version, name, object_id)
                  SELECT ?, ?, unnest(?::text[]), unnest(?::bigint[])
                  """)
              .params(base.id(), version)
              .param(next.files.keySet().toArray(String[]::new))
              .param(next.files.values().stream().mapToLong(ManagedObject::id).toArray())
              .update();
          return collections.get(base.id());
        });
  }

  /**
   * Commits what a task has built beside the readers and writers, in place of whichever version is
   * the newest, and ends the task. Fails as {@link #outdated} if that version holds a later
   * position.
   */
  public StoredCollection replace(UUID id, long logPosition, Version next, Lease lease) {
    return transactions.execute(
        _ -> {
          StoredCollection newest = collections.lock(id);
          if (newest.logPosition() > logPosition) {
            throw outdated();
          }
          lease.succeed(ByteString.EMPTY);
          return commit(newest, logPosition, next);
        });
  }

  /** Notes that no vector of this version awaits a graph after all. */
  public void clearAwaitingGraph(StoredCollection base) {
    jdbc.sql("UPDATE registry.collections SET awaiting_graph = 0 WHERE id = ? AND version = ?")
        .params(base.id(), base.version())
        .update();
  }

  /** Notes that the current version is also the right one for a later position. */
  public StoredCollection keep(StoredCollection base, long logPosition) {
    return transactions.execute(
        _ -> {
          advance(base, base.version(), logPosition, 0, base.details().getAwaitingGraph());
          return collections.get(base.id());
        });
  }

  private void advance(
      StoredCollection base, long version, long logPosition, int dimension, long awaitingGraph) {
    StoredCollection locked = collections.lock(base.id());
    if (locked.version() != base.version() || locked.logPosition() != base.logPosition()) {
      throw outdated();
    }
    jdbc.sql(
            """
            UPDATE registry.collections
            SET version = :version, log_position = :position, awaiting_graph = :awaiting,
              dimension = coalesce(nullif(:dimension, 0), dimension),
              tail_weight = (
                SELECT coalesce(sum(weight), 0) FROM registry.collection_log
                WHERE collection_id = id AND last_offset > :position)
            WHERE id = :id
            """)
        .param("version", version)
        .param("position", logPosition)
        .param("awaiting", awaitingGraph)
        .param("dimension", dimension)
        .param("id", base.id())
        .update();
  }

  /**
   * Makes a collection that starts as this one is now. It shares the files, and copies the tail.
   *
   * @param edit sets at least the new id, and a name that is free
   */
  public StoredCollection fork(UUID sourceId, Consumer<CollectionDetails.Builder> edit) {
    return transactions.execute(
        _ -> {
          StoredCollection source = collections.lock(sourceId);
          CollectionDetails.Builder details = source.details().toBuilder();
          edit.accept(details);
          UUID targetId =
              collections
                  .insert(details.build(), source.definition())
                  .orElseThrow(() -> Databases.taken("Collection", details.getName()))
                  .id();
          jdbc.sql(
                  """
                  WITH source AS (
                    SELECT id, family, version, dimension, awaiting_graph, log_end, tail_weight
                    FROM registry.collections WHERE id = :source),
                  head AS (
                    UPDATE registry.collections t SET dimension = s.dimension, family = s.family,
                      awaiting_graph = s.awaiting_graph,
                      log_position = :position, log_end = s.log_end, tail_weight = s.tail_weight
                    FROM source s WHERE t.id = :target),
                  first_version AS (
                    UPDATE registry.collection_versions t
                    SET log_position = :position, dimension = v.dimension, contents = v.contents
                    FROM registry.collection_versions v
                    WHERE t.collection_id = :target AND v.collection_id = :source AND v.version = :version),
                  files AS (
                    INSERT INTO registry.collection_files (collection_id, version, name, object_id)
                    SELECT :target, 0, name, object_id FROM registry.collection_files
                    WHERE collection_id = :source AND version = :version),
                  tail AS (
                    INSERT INTO registry.collection_log (collection_id, first_offset, last_offset, weight, written_at, records)
                    SELECT :target, first_offset, last_offset, weight, written_at, records
                    FROM registry.collection_log WHERE collection_id = :source AND last_offset > :position)
                  INSERT INTO registry.collection_forks (target_id, family, source_id, source_version)
                  SELECT :target, family, id, version FROM source
                  """)
              .param("source", sourceId)
              .param("target", targetId)
              .param("version", source.version())
              .param("position", details.getLogPosition())
              .update();
          return collections.get(targetId);
        });
  }
}
