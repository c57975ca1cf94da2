package dev.reelhouse.catalog.tables;

import com.google.common.util.concurrent.Striped;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.StoredUrls;
import java.nio.ByteBuffer;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** The rows of {@code lance_tables}, and the lock under which a table changes. */
@Component
final class TableStore {
  private static final String SELECT =
      "SELECT url, version, arrow_schema FROM catalog.lance_tables WHERE storage_id = ?";
  private static final String LISTED =
      "EXISTS (SELECT FROM catalog.entries e WHERE e.storage_id = t.storage_id)";

  private static final Pattern MANAGED_NAME = Pattern.compile("/tables/[0-9a-f]{16}\\.lance$");

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final Location folder;
  private final StoredUrls urls;

  /** Writers queue here first, so that a busy table cannot take the readers' connections. */
  private final Striped<Lock> writers = Striped.lazyWeakLock(1 << 16);

  private final Semaphore connections = new Semaphore(4, true);

  TableStore(JdbcClient jdbc, TransactionTemplate transactions, StorageSettings settings) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.folder = settings.root().resolve("tables");
    this.urls = new StoredUrls(settings.root());
  }

  /** Where the managed tables are. */
  Location folder() {
    return folder;
  }

  Location managedLocation(long storageId) {
    return folder.resolve(RandomIds.toHex(storageId) + ".lance");
  }

  /** Whether a table's folder is named as a managed one's is, wherever it lies. */
  static boolean hasManagedName(Location table) {
    return MANAGED_NAME.matcher(table.toString()).find();
  }

  void addManaged(long storageId, Schema schema) {
    jdbc.sql(
            "INSERT INTO catalog.lance_tables (storage_id, version, arrow_schema) VALUES (?, 1, ?)")
        .params(storageId, Ipc.writeSchema(schema))
        .update();
  }

  void addForeign(long storageId, Location location) {
    jdbc.sql("INSERT INTO catalog.lance_tables (storage_id, url) VALUES (?, ?)")
        .params(storageId, urls.toStored(location.toString()))
        .update();
  }

  /** Fails if the table was given up as unlisted while it was being created. */
  void markListed(long storageId) {
    String sql = "UPDATE catalog.lance_tables SET unlisted_at = NULL WHERE storage_id = ?";
    if (jdbc.sql(sql).param(storageId).update() == 0) {
      throw deleted();
    }
  }

  StoredTable get(long storageId) {
    return read(SELECT, storageId);
  }

  /** Runs {@code work} in a transaction that holds the table's write lock. */
  void whileLocked(long storageId, Consumer<StoredTable> work) {
    Lock writer = writers.get(storageId);
    Rpcs.lock(writer);
    try {
      Rpcs.acquire(connections);
      try {
        transactions.executeWithoutResult(
            _ -> work.accept(read(SELECT + " FOR UPDATE", storageId)));
      } finally {
        connections.release();
      }
    } finally {
      writer.unlock();
    }
  }

  /** Shows readers a new version of a managed table, once the lock's transaction commits. */
  void publish(long storageId, StoredTable.Head head, String change) {
    jdbc.sql(
            """
            WITH logged AS (
              INSERT INTO catalog.table_versions (storage_id, version, change)
              VALUES (:id, :version, :change)
              ON CONFLICT (storage_id, version) DO UPDATE SET change = excluded.change)
            UPDATE catalog.lance_tables SET version = :version, arrow_schema = :schema
            WHERE storage_id = :id
            """)
        .param("id", storageId)
        .param("version", head.version())
        .param("change", change)
        .param("schema", Ipc.writeSchema(head.schema()))
        .update();
  }

  /** What made each published version. Those of Reelhouse 0.1.0 and of other programs lack it. */
  Map<Long, String> changes(long storageId, long firstVersion, long lastVersion) {
    Map<Long, String> changes = new HashMap<>();
    jdbc.sql(
            """
            SELECT version, change FROM catalog.table_versions
            WHERE storage_id = ? AND version BETWEEN ? AND ?
            """)
        .params(storageId, firstVersion, lastVersion)
        .query(
            row -> {
              changes.put(row.getLong("version"), row.getString("change"));
            });
    return changes;
  }

  void forgetVersionsBefore(long storageId, long version) {
    jdbc.sql("DELETE FROM catalog.table_versions WHERE storage_id = ? AND version < ?")
        .params(storageId, version)
        .update();
  }

  /** Notes the tables that have no entry, and returns those that had none before {@code since}. */
  List<Long> unlisted(Instant now, Instant since) {
    jdbc.sql(
            "UPDATE catalog.lance_tables t SET unlisted_at = ? WHERE unlisted_at IS NULL AND NOT "
                + LISTED)
        .param(Nanos.of(now))
        .update();
    return jdbc.sql("SELECT storage_id FROM catalog.lance_tables WHERE unlisted_at < ?")
        .param(Nanos.of(since))
        .query((row, _) -> row.getLong("storage_id"))
        .list();
  }

  /** Removes the row of a table that has no entry, and says whether it did. */
  boolean removeIfUnlisted(long storageId) {
    String sql = "DELETE FROM catalog.lance_tables t WHERE storage_id = ? AND NOT " + LISTED;
    return jdbc.sql(sql).param(storageId).update() == 1;
  }

  private StoredTable read(String sql, long storageId) {
    return jdbc.sql(sql)
        .param(storageId)
        .query((row, _) -> table(storageId, row))
        .optional()
        .orElseThrow(TableStore::deleted);
  }

  private StoredTable table(long storageId, ResultSet row) throws SQLException {
    String url = row.getString("url");
    if (url != null) {
      return new StoredTable(storageId, Location.parse(urls.toUrl(url)), null);
    }
    Schema schema = Ipc.readSchema(ByteBuffer.wrap(row.getBytes("arrow_schema")));
    var head = new StoredTable.Head(row.getLong("version"), schema);
    return new StoredTable(storageId, managedLocation(storageId), head);
  }

  private static ReelhouseException deleted() {
    return ReelhouseException.notFound("The table has been deleted");
  }
}
