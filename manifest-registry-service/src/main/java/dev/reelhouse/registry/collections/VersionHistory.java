package dev.reelhouse.registry.collections;

import dev.reelhouse.proto.chroma.CollectionInfoMutable;
import dev.reelhouse.proto.chroma.CollectionLineageFile;
import dev.reelhouse.proto.chroma.CollectionVersionDependency;
import dev.reelhouse.proto.chroma.CollectionVersionInfo;
import dev.reelhouse.proto.chroma.FilePaths;
import dev.reelhouse.proto.chroma.FlushSegmentCompactionInfo;
import dev.reelhouse.proto.chroma.ListCollectionVersionsRequest;
import dev.reelhouse.proto.chroma.ListCollectionVersionsResponse;
import dev.reelhouse.proto.chroma.VersionListForCollection;
import java.sql.Timestamp;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Lists the versions that are kept, and lets go of old ones. */
@Component
final class VersionHistory {
  private final JdbcClient jdbc;
  private final CollectionStore collections;
  private final CollectionVersions versions;

  VersionHistory(JdbcClient jdbc, CollectionStore collections, CollectionVersions versions) {
    this.jdbc = jdbc;
    this.collections = collections;
    this.versions = versions;
  }

  ListCollectionVersionsResponse list(ListCollectionVersionsRequest request) {
    UUID id = collections.get(request.getCollectionId(), request.getTenantId(), "").id();
    ListCollectionVersionsResponse.Builder reply = ListCollectionVersionsResponse.newBuilder();
    for (CollectionVersionInfo.Builder version : all(id)) {
      long created = version.getCreatedAtSecs();
      if ((version.getMarkedForDeletion() && !request.getIncludeMarkedForDeletion())
          || (request.hasVersionsBefore() && created >= request.getVersionsBefore())
          || created < request.getVersionsAtOrAfter()) {
        continue;
      }
      if (request.hasMaxCount() && reply.getVersionsCount() >= request.getMaxCount()) {
        reply.setListIsTruncated(true);
        break;
      }
      FlushSegmentCompactionInfo.Builder segment =
          version
              .getSegmentInfoBuilder()
              .addSegmentCompactionInfoBuilder()
              .setSegmentId(id.toString());
      versions
          .files(id, version.getVersion())
          .forEach(
              (name, file) ->
                  segment.putFilePaths(name, FilePaths.newBuilder().addPaths(file.path()).build()));
      reply.addVersions(version);
    }
    return reply
        .setLineage(CollectionLineageFile.newBuilder().addAllDependencies(lineage(id)))
        .build();
  }

  private List<CollectionVersionInfo.Builder> all(UUID id) {
    return jdbc.sql(
            """
            SELECT version, log_position, dimension, created_at, marked_for_deletion
            FROM registry.collection_versions WHERE collection_id = ? ORDER BY version
            """)
        .param(id)
        .query(
            (row, _) -> {
              long created = row.getTimestamp("created_at").toInstant().getEpochSecond();
              return CollectionVersionInfo.newBuilder()
                  .setVersion(row.getLong("version"))
                  .setCreatedAtSecs(created)
                  .setMarkedForDeletion(row.getBoolean("marked_for_deletion"))
                  .setCollectionInfoMutable(
                      CollectionInfoMutable.newBuilder()
                          .setCurrentCollectionVersion(row.getLong("version"))
                          .setCurrentLogPosition(row.getLong("log_position"))
                          .setDimension(row.getInt("dimension"))
                          .setUpdatedAtSecs(created)
                          .setLastCompactionTimeSecs(created));
            })
        .list();
  }

  private List<CollectionVersionDependency> lineage(UUID id) {
    return jdbc.sql(
            """
            SELECT source_id, source_version, target_id
            FROM registry.collection_forks f JOIN registry.collections c USING (family)
            WHERE c.id = ? ORDER BY f.created_at
            """)
        .param(id)
        .query(
            (row, _) ->
                CollectionVersionDependency.newBuilder()
                    .setSourceCollectionId(row.getString("source_id"))
                    .setSourceCollectionVersion(row.getLong("source_version"))
                    .setTargetCollectionId(row.getString("target_id"))
                    .build())
        .list();
  }

  boolean mark(VersionListForCollection list) {
    return changeOld(list, "UPDATE registry.collection_versions SET marked_for_deletion = true");
  }

  boolean delete(VersionListForCollection list) {
    boolean deleted = changeOld(list, "DELETE FROM registry.collection_versions");
    trimLogs();
    return deleted;
  }

  /** Does nothing, and returns false, unless every version is before the current one. */
  private boolean changeOld(VersionListForCollection list, String statement) {
    UUID id = CollectionStore.parseId(list.getCollectionId());
    long[] numbers = list.getVersionsList().stream().mapToLong(Long::longValue).toArray();
    Optional<StoredCollection> collection = collections.find(id);
    if (collection.isEmpty()
        || Arrays.stream(numbers).anyMatch(n -> n >= collection.get().version())) {
      return false;
    }
    jdbc.sql(statement + " WHERE collection_id = ? AND version = ANY (?)")
        .params(id, numbers)
        .update();
    return true;
  }

  /**
   * Keeps each collection's two newest versions, and those of the last ten minutes. A task that
   * rewrites a collection needs the files of the version that it starts from, and the log from
   * there on, so those that were still current when it was submitted are kept too, with all later
   * ones.
   */
  void expire() {
    deleteUnlessRewritten(
            """
            v.marked_for_deletion
            OR (v.version < c.version - 1 AND v.created_at < now() - interval '10 minutes')
            """)
        .update();
    jdbc.sql(
            """
            DELETE FROM registry.collection_forks f
            WHERE NOT EXISTS (SELECT FROM registry.collections c WHERE c.family = f.family)
            """)
        .update();
    trimLogs();
  }

  /**
   * Drops the versions that were replaced before the cutoff, of one dataset's indexes or of all.
   */
  int expireIndexVersions(@Nullable Long storageId, Instant cutoff) {
    return deleteUnlessRewritten(
            """
            c.dataset_id = coalesce(:dataset::bigint, c.dataset_id) AND v.version < c.version AND EXISTS (
              SELECT FROM registry.collection_versions later
              WHERE later.collection_id = c.id AND later.version > v.version AND later.created_at <= :cutoff)
            """)
        .param("dataset", storageId)
        .param("cutoff", Timestamp.from(cutoff))
        .update();
  }

  /** The condition is on the version {@code v} of the collection {@code c}. */
  private JdbcClient.StatementSpec deleteUnlessRewritten(String condition) {
    return jdbc.sql(
            """
            DELETE FROM registry.collection_versions v USING registry.collections c
            WHERE c.id = v.collection_id AND (%s)
              AND NOT EXISTS (
                SELECT FROM registry.tasks t WHERE t.status = 'pending' AND t.mutex = :mutex || c.id
                  AND NOT EXISTS (
                    SELECT FROM registry.collection_versions later
                    WHERE later.collection_id = c.id AND later.version > v.version
                      AND later.created_at < t.created_at - interval '1 minute'))
            """
                .formatted(condition))
        .param("mutex", CollectionTasks.REWRITE_MUTEX);
  }

  private void trimLogs() {
    jdbc.sql(
            """
            DELETE FROM registry.collection_log l USING (
              SELECT collection_id, min(log_position) AS oldest
              FROM registry.collection_versions GROUP BY collection_id) kept
            WHERE l.collection_id = kept.collection_id AND l.last_offset <= kept.oldest
            """)
        .update();
  }
}
