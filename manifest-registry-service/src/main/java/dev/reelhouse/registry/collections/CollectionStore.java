package dev.reelhouse.registry.collections;

import com.google.protobuf.ByteString;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.collections.CollectionDetails;
import dev.reelhouse.proto.collections.CollectionOptions;
import dev.reelhouse.proto.collections.CollectionRef;
import dev.reelhouse.proto.collections.DatabaseName;
import dev.reelhouse.service.Protos;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Consumer;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** The rows of collections, and of indexes on datasets. */
@Component
public final class CollectionStore {
  private static final String SELECT =
      """
      SELECT c.id, d.tenant, d.name AS database, c.name, options, dimension, version, log_position, log_end,
        tail_weight, dataset_id, definition, awaiting_graph, written_at, clock_timestamp() AS read_at
      FROM registry.collections c JOIN registry.databases d ON d.id = c.database_id WHERE
      """;

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final Databases databases;

  CollectionStore(JdbcClient jdbc, TransactionTemplate transactions, Databases databases) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.databases = databases;
  }

  static UUID parseId(String id) {
    try {
      return UUID.fromString(id);
    } catch (IllegalArgumentException _) {
      throw ReelhouseException.invalid("A collection's id must be a UUID. Got: " + id);
    }
  }

  public StoredCollection get(UUID id) {
    return find(id).orElseThrow(() -> Databases.missing("Collection", id));
  }

  public Optional<StoredCollection> find(UUID id) {
    return select("c.id = ?", id).stream().findFirst();
  }

  /** The collection with this id, which must be in the tenant and database that are not empty. */
  StoredCollection get(String id, String tenant, String database) {
    StoredCollection found = get(parseId(id));
    DatabaseName actual = found.details().getDatabase();
    if ((!tenant.isEmpty() && !tenant.equals(actual.getTenant()))
        || (!database.isEmpty() && !database.equals(actual.getDatabase()))) {
      throw Databases.missing("Collection", id);
    }
    return found;
  }

  StoredCollection get(CollectionRef ref) {
    DatabaseName database = ref.getDatabase();
    if (ref.hasId()) {
      return get(ref.getId(), database.getTenant(), database.getDatabase());
    }
    return select(
            "d.id = ? AND c.name = ? AND dataset_id IS NULL",
            databases.id(database),
            Databases.forLookup(ref.getName()))
        .stream()
        .findFirst()
        .orElseThrow(() -> Databases.missing("Collection", ref.getName()));
  }

  List<StoredCollection> list(DatabaseName database) {
    return select("d.id = ? ORDER BY created_at", databases.id(database));
  }

  public List<StoredCollection> indexesOf(long storageId) {
    return select("dataset_id = ? ORDER BY c.name", storageId);
  }

  /** Those with a tail to compact or vectors that await a graph. */
  List<StoredCollection> unfinished() {
    return select("(dataset_id IS NULL AND log_end > log_position) OR awaiting_graph > 0");
  }

  /** The indexes whose dataset has a later revision, or is deleted. */
  public List<StoredCollection> indexesBehind() {
    return select(
        """
        EXISTS (SELECT FROM registry.datasets dataset
          WHERE dataset.id = c.dataset_id AND (dataset.revision > c.log_position OR dataset.dropped_at IS NOT NULL))
        """);
  }

  /** The indexes of all the datasets that are not deleted. */
  public List<StoredCollection> allIndexes() {
    return select(
        "EXISTS (SELECT FROM registry.datasets dataset WHERE dataset.id = c.dataset_id AND dataset.dropped_at IS NULL)");
  }

  public boolean hasIndexes() {
    return !select("dataset_id IS NOT NULL LIMIT 1").isEmpty();
  }

  /** Takes the row's lock until the transaction ends. */
  StoredCollection lock(UUID id) {
    return select("c.id = ? FOR NO KEY UPDATE OF c", id).stream()
        .findFirst()
        .orElseThrow(() -> Databases.missing("Collection", id));
  }

  /** Adds an empty collection at version 0, or nothing if its name or id is taken. */
  public Optional<StoredCollection> insert(CollectionDetails details, ByteString definition) {
    return insert(details, definition, "DO NOTHING");
  }

  /** The collection that has this one's name, or else this one. No deletion can come in between. */
  StoredCollection getOrInsert(CollectionDetails details) {
    // Changing nothing still locks the row that is there, and returns it.
    String lockExisting =
        "(database_id, name) WHERE dataset_id IS NULL DO UPDATE SET name = excluded.name";
    return insert(details, ByteString.EMPTY, lockExisting).orElseThrow();
  }

  private Optional<StoredCollection> insert(
      CollectionDetails details, ByteString definition, String onConflict) {
    UUID id = parseId(details.getId());
    JdbcClient.StatementSpec insert =
        jdbc.sql(
                """
                WITH stored AS (
                  INSERT INTO registry.collections (id, family, database_id, name, options, dataset_id, definition)
                  VALUES (:id, :id, :database, :name, :options, :dataset, :definition) ON CONFLICT %s RETURNING id),
                first_version AS (
                  INSERT INTO registry.collection_versions (collection_id, version, log_position, dimension)
                  SELECT id, 0, 0, 0 FROM stored WHERE id = :id)
                SELECT id FROM stored
                """
                    .formatted(onConflict))
            .param("id", id)
            .param("database", databases.id(details.getDatabase()))
            .param("name", details.getName())
            .param("options", details.getOptions().toByteArray())
            .param("dataset", details.hasDatasetStorageId() ? details.getDatasetStorageId() : null)
            .param("definition", definition.toByteArray());
    try {
      return transactions.execute(_ -> insert.query(UUID.class).optional().map(this::get));
    } catch (DataIntegrityViolationException _) {
      throw details.hasDatasetStorageId()
          ? ReelhouseException.notFound("The dataset has been deleted")
          : Databases.missing("Database", details.getDatabase().getDatabase());
    }
  }

  /** Changes the name and the options under the row's lock. */
  void update(UUID id, Consumer<CollectionDetails.Builder> edit) {
    transactions.executeWithoutResult(
        _ -> {
          CollectionDetails.Builder details = lock(id).details().toBuilder();
          edit.accept(details);
          try {
            jdbc.sql("UPDATE registry.collections SET name = ?, options = ? WHERE id = ?")
                .params(details.getName(), details.getOptions().toByteArray(), id)
                .update();
          } catch (DuplicateKeyException _) {
            throw Databases.taken("Collection", details.getName());
          }
        });
  }

  /** Its files are left to the collector. */
  public void delete(UUID id) {
    jdbc.sql("DELETE FROM registry.collections WHERE id = ?").param(id).update();
  }

  private List<StoredCollection> select(String condition, Object... parameters) {
    return jdbc.sql(SELECT + condition)
        .params(parameters)
        .query(CollectionStore::toCollection)
        .list();
  }

  private static StoredCollection toCollection(ResultSet row, int number) throws SQLException {
    UUID id = row.getObject("id", UUID.class);
    CollectionDetails.Builder details =
        CollectionDetails.newBuilder()
            .setId(id.toString())
            .setDatabase(
                DatabaseName.newBuilder()
                    .setTenant(row.getString("tenant"))
                    .setDatabase(row.getString("database")))
            .setName(row.getString("name"))
            .setOptions(Protos.parseStored(CollectionOptions.parser(), row.getBytes("options")))
            .setDimension(row.getInt("dimension"))
            .setVersion(row.getLong("version"))
            .setLogPosition(row.getLong("log_position"))
            .setAwaitingGraph(row.getLong("awaiting_graph"));
    Long storageId = row.getObject("dataset_id", Long.class);
    if (storageId == null) {
      details.setLogEnd(row.getLong("log_end"));
    } else {
      details.setDatasetStorageId(storageId).setLogEnd(details.getLogPosition());
    }
    return new StoredCollection(
        id,
        details.build(),
        row.getLong("tail_weight"),
        Duration.between(
            row.getTimestamp("written_at").toInstant(), row.getTimestamp("read_at").toInstant()),
        ByteString.copyFrom(row.getBytes("definition")));
  }
}
