package dev.reelhouse.registry.watches;

import com.google.common.collect.Lists;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.WatchToken;
import dev.reelhouse.proto.registry.WatchTokens;
import dev.reelhouse.proto.versions.FileProblem;
import dev.reelhouse.proto.versions.TopicPatterns;
import dev.reelhouse.proto.versions.WatchList;
import dev.reelhouse.proto.versions.WatchStatus;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.sql.SqlColumns;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Scope;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.StoredUrls;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.Clock;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Watches, and the files that they have seen, in the database. */
@Component
final class WatchRows {
  private static final int MAX_PROBLEMS = 1000;

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final Heads heads;
  private final StoredUrls urls;
  private final Clock clock;

  WatchRows(
      JdbcClient jdbc,
      TransactionTemplate transactions,
      Heads heads,
      StorageSettings settings,
      Clock clock) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.heads = heads;
    this.urls = new StoredUrls(settings.root());
    this.clock = clock;
  }

  /**
   * Adds a watch, or hands the one on the same prefix to a new token. Its bad files get a new try,
   * and with another layer all of them do.
   *
   * @param then gets the id of the stored watch, in the same transaction
   */
  void put(
      Watch watch, @Nullable Instant expires, String keyId, String tokenId, LongConsumer then) {
    long storageId = watch.dataset().storageId();
    String prefix = urls.toStored(watch.prefix());
    transactions.executeWithoutResult(
        _ -> {
          heads.lockForWrite(storageId);
          jdbc.sql(
                  "DELETE FROM registry.watches WHERE dataset_id = ? AND prefix = ? AND layer <> ?")
              .params(storageId, prefix, watch.layer())
              .update();
          long id =
              jdbc.sql(
                      """
                  INSERT INTO registry.watches (id, dataset_id, prefix, layer, prune, handle, author,
                    scope, expires_at, key_id, token_id, topics)
                  VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
                  ON CONFLICT (dataset_id, prefix) DO UPDATE SET prune = excluded.prune,
                    author = excluded.author, scope = excluded.scope, expires_at = excluded.expires_at,
                    key_id = excluded.key_id, token_id = excluded.token_id, topics = excluded.topics,
                    refusal = '', error = NULL
                  RETURNING id
                  """)
                  .params(watch.id(), storageId, prefix, watch.layer(), watch.prune())
                  .params(
                      watch.dataset().handle().toByteArray(),
                      watch.caller().user(),
                      watch.caller().scope().encode())
                  .param(expires == null ? null : Timestamp.from(expires))
                  .params(keyId, tokenId, watch.topics().toByteArray())
                  .query(Long.class)
                  .single();
          jdbc.sql(
                  """
                  DELETE FROM registry.watched_files
                  WHERE watch_id = ? AND (state = 'FAILED' OR retry_at_millis <> 0)
                  """)
              .param(id)
              .update();
          then.accept(id);
        });
  }

  WatchTokens tokens() {
    return WatchTokens.newBuilder()
        .addAllTokens(
            jdbc.sql(
                    """
                SELECT id, dataset_id, scope, key_id, token_id, author, refusal,
                  extract(epoch FROM expires_at)::bigint AS expires_at_seconds
                FROM registry.watches
                """)
                .query(
                    (row, _) ->
                        WatchToken.newBuilder()
                            .setWatchId(row.getLong("id"))
                            .setStorageId(row.getLong("dataset_id"))
                            .setScope(row.getString("scope"))
                            .setKeyId(row.getString("key_id"))
                            .setTokenId(row.getString("token_id"))
                            .setUser(row.getString("author"))
                            .setExpiresAtSeconds(row.getLong("expires_at_seconds"))
                            .setRefusal(row.getString("refusal"))
                            .build())
                .list())
        .build();
  }

  /** Does nothing if the watch has gone to another token meanwhile. */
  void setRefusal(WatchToken token) {
    jdbc.sql(
            "UPDATE registry.watches SET refusal = ? WHERE id = ? AND scope = ? AND key_id = ? AND token_id = ? AND author = ?")
        .params(
            token.getRefusal(),
            token.getWatchId(),
            token.getScope(),
            token.getKeyId(),
            token.getTokenId(),
            token.getUser())
        .update();
  }

  boolean remove(long storageId, String prefix) {
    return jdbc.sql("DELETE FROM registry.watches WHERE dataset_id = ? AND prefix = ?")
            .params(storageId, urls.toStored(prefix))
            .update()
        > 0;
  }

  /** Lets the next poll prune the held files. Returns the watch's id, or empty if there is none. */
  Optional<Long> confirmPrune(long storageId, String prefix) {
    return jdbc.sql(
            """
            WITH watch AS (SELECT id FROM registry.watches WHERE dataset_id = ? AND prefix = ?),
              confirmed AS (
                UPDATE registry.watched_files SET state = 'CONFIRMED'
                FROM watch WHERE watch_id = watch.id AND state = 'HELD')
            SELECT id FROM watch
            """)
        .params(storageId, urls.toStored(prefix))
        .query(Long.class)
        .optional();
  }

  /** False if the watch was removed. If its dataset was deleted, this removes it. */
  boolean isStillWanted(long id) {
    jdbc.sql(
            """
            DELETE FROM registry.watches w USING registry.datasets d
            WHERE w.id = ? AND d.id = w.dataset_id AND d.dropped_at IS NOT NULL
            """)
        .param(id)
        .update();
    return jdbc.sql("SELECT EXISTS (SELECT FROM registry.watches WHERE id = ?)")
        .param(id)
        .query(Boolean.class)
        .single();
  }

  long countFiles(long id) {
    return jdbc.sql("SELECT count(*) FROM registry.watched_files WHERE watch_id = ?")
        .param(id)
        .query(Long.class)
        .single();
  }

  Optional<Watch> findUnpaused(long id, Instant now) {
    return jdbc.sql(
            """
            SELECT handle, prefix, layer, prune, topics, author, scope FROM registry.watches
            WHERE id = :id AND refusal = '' AND (expires_at IS NULL OR expires_at > :now)
            """)
        .param("id", id)
        .param("now", Timestamp.from(now))
        .query(
            (row, _) ->
                new Watch(
                    id,
                    DatasetRef.of(
                        Protos.parseStored(DatasetHandle.parser(), row.getBytes("handle"))),
                    urls.toUrl(row.getString("prefix")),
                    row.getString("layer"),
                    row.getBoolean("prune"),
                    Protos.parseStored(TopicPatterns.parser(), row.getBytes("topics")),
                    new Caller(
                        row.getString("author"),
                        Caller.of("").traceId(),
                        Scope.decode(row.getString("scope")))))
        .optional();
  }

  void checked(Watch watch, Instant now, @Nullable String error) {
    jdbc.sql("UPDATE registry.watches SET checked_at = ?, error = ? WHERE id = ?")
        .param(Timestamp.from(now))
        .param(Tasks.storable(error))
        .param(watch.id())
        .update();
  }

  Map<String, WatchedFile> files(Watch watch) {
    return jdbc
        .sql("SELECT * FROM registry.watched_files WHERE watch_id = ?")
        .param(watch.id())
        .query(
            (row, _) ->
                new WatchedFile(
                    urls.toUrl(row.getString("url")),
                    row.getLong("size"),
                    row.getString("etag"),
                    row.getLong("seen_at_millis"),
                    WatchedFile.State.valueOf(row.getString("state")),
                    row.getString("message"),
                    row.getString("task_id"),
                    row.getLong("retry_at_millis")))
        .list()
        .stream()
        .collect(Collectors.toMap(WatchedFile::url, file -> file));
  }

  /** Stores how {@code after} differs from {@code before}, unless the watch has been removed. */
  void save(
      Watch watch,
      Map<String, WatchedFile> before,
      Map<String, WatchedFile> after,
      Runnable fence) {
    String[] stale =
        before.values().stream()
            .filter(file -> !file.equals(after.get(file.url())))
            .map(file -> urls.toStored(file.url()))
            .toArray(String[]::new);
    List<WatchedFile> fresh =
        after.values().stream().filter(file -> !file.equals(before.get(file.url()))).toList();
    if (stale.length == 0 && fresh.isEmpty()) {
      return;
    }
    transactions.executeWithoutResult(
        _ -> {
          if (jdbc.sql("SELECT id FROM registry.watches WHERE id = ? FOR KEY SHARE")
              .param(watch.id())
              .query()
              .listOfRows()
              .isEmpty()) {
            return;
          }
          jdbc.sql(
                  "DELETE FROM registry.watched_files WHERE watch_id = ? AND md5(url) = ANY (ARRAY (SELECT md5(unnest(?::text[]))))")
              .params(watch.id(), stale)
              .update();
          for (List<WatchedFile> part : Lists.partition(fresh, 2000)) {
            var columns = new SqlColumns<>(part);
            columns.longs("watch_id", _ -> watch.id());
            columns.texts("url", file -> urls.toStored(file.url()));
            columns.longs("size", WatchedFile::size);
            columns.texts("etag", WatchedFile::etag);
            columns.longs("seen_at_millis", WatchedFile::seenAtMillis);
            columns.texts("state", file -> file.state().name());
            columns.texts("message", file -> Tasks.storable(file.message()));
            columns.texts("task_id", WatchedFile::taskId);
            columns.longs("retry_at_millis", WatchedFile::retryAtMillis);
            columns.insertInto(jdbc, "registry.watched_files");
          }
          fence.run();
        });
  }

  WatchList list(long storageId) {
    // Fails for a deleted dataset.
    heads.read(storageId);
    WatchList.Builder list = WatchList.newBuilder();
    jdbc.sql(
            """
            SELECT w.*, count(*) FILTER (WHERE state = 'REGISTERED') AS registered,
              count(*) FILTER (WHERE state IN ('WAITING', 'INDEXING')) AS waiting,
              count(*) FILTER (WHERE state = 'FAILED') AS failed,
              count(*) FILTER (WHERE state IN ('MISSING', 'HELD', 'CONFIRMED')) AS missing,
              count(*) FILTER (WHERE state = 'HELD') AS held
            FROM registry.watches w LEFT JOIN registry.watched_files ON watch_id = id
            WHERE dataset_id = ? GROUP BY id ORDER BY prefix
            """)
        .param(storageId)
        .query((row, _) -> Map.entry(row.getLong("id"), toStatus(row)))
        .list()
        .forEach(
            watch -> list.addWatches(watch.getValue().addAllProblems(problems(watch.getKey()))));
    return list.build();
  }

  private List<FileProblem> problems(long watchId) {
    return jdbc.sql(
            "SELECT url, message FROM registry.watched_files WHERE watch_id = ? AND message IS NOT NULL ORDER BY url LIMIT ?")
        .params(watchId, MAX_PROBLEMS)
        .query(
            (row, _) ->
                FileProblem.newBuilder()
                    .setUrl(urls.toUrl(row.getString("url")))
                    .setCause(row.getString("message"))
                    .build())
        .list();
  }

  private WatchStatus.Builder toStatus(ResultSet row) throws SQLException {
    WatchStatus.Builder status =
        WatchStatus.newBuilder()
            .setPrefix(urls.toUrl(row.getString("prefix")))
            .setLayer(row.getString("layer"))
            .setPrune(row.getBoolean("prune"))
            .setError(Objects.toString(row.getString("error"), ""))
            .setRegistered(row.getInt("registered"))
            .setWaiting(row.getInt("waiting"))
            .setFailed(row.getInt("failed"))
            .setMissing(row.getInt("missing"))
            .setHeld(row.getInt("held"));
    if (row.getTimestamp("checked_at") instanceof Timestamp checked) {
      status.setCheckedAt(Protos.timestamp(Nanos.of(checked.toInstant())));
    }
    String refusal = row.getString("refusal");
    if (row.getTimestamp("expires_at") instanceof Timestamp expires) {
      status.getExpiresAtBuilder().setSeconds(expires.toInstant().getEpochSecond());
      if (!clock.instant().isBefore(expires.toInstant())) {
        refusal = "expired at " + expires.toInstant();
      }
    }
    if (!refusal.isEmpty()) {
      status.setError(
          "Paused: the token that added it " + refusal + ". Add the watch again to go on");
    }
    return status;
  }
}
