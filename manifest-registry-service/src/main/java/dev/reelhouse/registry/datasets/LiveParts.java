package dev.reelhouse.registry.datasets;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.google.common.collect.Maps;
import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.rrd.schema.MergedColumns;
import java.sql.ResultSet;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * The parts of live streams: layers that no revision holds, and that only a read of the newest
 * state sees. Each change to them makes a live version, under the dataset's row lock. A revision
 * and a live version that were read together hold each row exactly once.
 */
@Component
public final class LiveParts {
  /** The layer name of every part, which is what marks a segment as live. */
  public static final String NAME = "live";

  /**
   * A part that has not been replaced.
   *
   * @param level how many merges its rows have been through
   */
  public record OpenPart(Layer layer, int level) {}

  private static final String OPEN_LAYERS =
      "registry.live_parts p JOIN registry.layers l ON l.id = p.layer_id WHERE removed IS NULL";

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final LayerRows layers;
  private final SchemaRows schemas;
  private final Cache<Long, Layer> loaded;

  LiveParts(
      JdbcClient jdbc,
      TransactionTemplate transactions,
      LayerRows layers,
      SchemaRows schemas,
      MemoryBudget budget) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.layers = layers;
    this.schemas = schemas;
    loaded = budget.cache("live_parts", (_, layer) -> layer.heapBytes());
  }

  /** A revision with the parts of a live version, or null if some of those are gone. */
  @Nullable Snapshot overlay(Snapshot revision, long liveVersion) {
    long storageId = revision.head().storageId();
    List<Long> ids =
        jdbc.sql(
                """
                SELECT layer_id FROM registry.live_parts
                WHERE dataset_id = ? AND added <= ? AND (removed IS NULL OR removed > ?)
                """)
            .params(storageId, liveVersion, liveVersion)
            .query((row, _) -> row.getLong("layer_id"))
            .list();
    List<Layer> parts = List.copyOf(load(ids).values());
    boolean isKept =
        jdbc.sql("SELECT FROM registry.datasets WHERE id = ? AND oldest_live_version <= ?")
            .params(storageId, liveVersion)
            .query(ResultSet::next);
    return isKept ? revision.changed(List.of(), parts) : null;
  }

  private Map<Long, Layer> load(List<Long> ids) {
    return loaded.getAll(
        ids, missing -> Maps.uniqueIndex(layers.withIds(Set.copyOf(missing)), Layer::id));
  }

  /** A stream's open parts, the oldest rows first. */
  public List<OpenPart> open(long streamId) {
    Map<Long, Integer> levels = new HashMap<>();
    jdbc.sql(
            "SELECT layer_id, level FROM registry.live_parts WHERE stream_id = ? AND removed IS NULL")
        .param(streamId)
        .query(
            (ResultSet row) -> {
              levels.put(row.getLong("layer_id"), row.getInt("level"));
            });
    return load(List.copyOf(levels.keySet())).values().stream()
        .sorted(Segment.ORDER)
        .map(layer -> new OpenPart(layer, requireNonNull(levels.get(layer.id()))))
        .toList();
  }

  /** Adds a part, unless a column of it has another type in the dataset. Call it in a commit. */
  public void add(Draft draft, long streamId, Layer part, int level) {
    if (!hasPartLike(streamId, part)) {
      checkTypes(draft.snapshot(), List.of(part));
    }
    long storageId = draft.base().head().storageId();
    long version = nextVersion();
    layers.insert(List.of(part), draft.base());
    jdbc.sql(
            """
            INSERT INTO registry.live_parts (layer_id, dataset_id, stream_id, level, added)
            VALUES (?, ?, ?, ?, ?)
            """)
        .params(part.id(), storageId, streamId, level, version)
        .update();
    publish(storageId, version);
  }

  /** Takes away open parts. Call it in the commit that adds their rows in another form. */
  public void remove(Draft draft, List<Layer> parts) {
    long version = nextVersion();
    int removed =
        jdbc.sql(
                """
                UPDATE registry.live_parts SET removed = ?, removed_at = now()
                WHERE layer_id = ANY (?) AND removed IS NULL
                """)
            .params(version, parts.stream().mapToLong(Layer::id).toArray())
            .update();
    if (removed != parts.size()) {
      throw new ReelhouseException(ErrorCode.CONFLICT, "A live stream's parts changed meanwhile");
    }
    publish(draft.base().head().storageId(), version);
  }

  /** Deletes a stream's parts that were replaced this long ago, and says whether any remain. */
  public boolean expire(long storageId, long streamId, Duration age) {
    String due = "stream_id = ? AND removed_at < now() - ? * interval '1 second'";
    if (exists(due, streamId, age.toSeconds())) {
      delete(storageId, due, streamId, age.toSeconds());
    }
    return exists("stream_id = ?", streamId);
  }

  /** Deletes all the parts of a stream, whose dataset has been deleted. */
  public void discardStream(long storageId, long streamId) {
    delete(storageId, "stream_id = ?", streamId);
  }

  private void delete(long storageId, String condition, Object... values) {
    transactions.executeWithoutResult(
        _ -> {
          jdbc.sql("SELECT FROM registry.datasets WHERE id = ? FOR NO KEY UPDATE")
              .param(storageId)
              .query(_ -> {});
          long version = nextVersion();
          AtomicLong oldest = new AtomicLong();
          jdbc.sql(
                  """
                  DELETE FROM registry.layers l USING registry.live_parts p
                  WHERE l.id = p.layer_id AND %s RETURNING removed
                  """
                      .formatted(condition))
              .params(values)
              .query(
                  (ResultSet row) -> {
                    long removed = row.getLong("removed");
                    oldest.accumulateAndGet(removed == 0 ? version : removed, Math::max);
                  });
          jdbc.sql(
                  """
                  UPDATE registry.datasets SET oldest_live_version = greatest(oldest_live_version, ?)
                  WHERE id = ?
                  """)
              .params(oldest.get(), storageId)
              .update();
          publish(storageId, version);
        });
  }

  /** Refuses layers with a column that has another type in the dataset or in its open parts. */
  void checkTypes(Snapshot dataset, Collection<Layer> added) {
    List<List<ByteString>> ids =
        jdbc.sql(
                "SELECT DISTINCT schema_id, property_schema_id FROM %s AND dataset_id = ?"
                    .formatted(OPEN_LAYERS))
            .param(dataset.head().storageId())
            .query(
                (row, _) ->
                    List.of(
                        ByteString.copyFrom(row.getBytes("schema_id")),
                        ByteString.copyFrom(row.getBytes("property_schema_id"))))
            .list();
    Map<ByteString, HashedSchema> known =
        schemas.load(ids.stream().flatMap(List::stream).collect(Collectors.toSet()));
    MergedColumns columns = dataset.columns();
    MergedColumns properties = dataset.properties();
    for (List<ByteString> pair : ids) {
      columns = columns.plus(requireNonNull(known.get(pair.getFirst())), 1);
      properties = properties.plus(requireNonNull(known.get(pair.getLast())), 1);
    }
    for (Layer layer : added) {
      refuse(layer, columns.findConflict(layer.schema()));
      refuse(layer, properties.findConflict(layer.properties().schema()));
    }
  }

  /** As {@link #checkTypes}, for layers that the draft already has. */
  void checkAdded(Draft draft) {
    checkTypes(Snapshot.EMPTY.at(draft.base().head()), draft.added.values());
  }

  private static void refuse(Layer layer, MergedColumns.@Nullable Conflict conflict) {
    if (conflict != null) {
      throw ReelhouseException.invalid(
          "%s: column '%s' is %s here, but %s in the dataset or a live stream into it"
              .formatted(
                  layer.describe(),
                  conflict.added().getName(),
                  Fields.describeType(conflict.added()),
                  Fields.describeType(conflict.present())));
    }
  }

  private boolean hasPartLike(long streamId, Layer part) {
    return jdbc.sql(
            "SELECT FROM %s AND stream_id = ? AND schema_id = ? AND property_schema_id = ? LIMIT 1"
                .formatted(OPEN_LAYERS))
        .params(
            streamId,
            part.schema().id().toByteArray(),
            part.properties().schema().id().toByteArray())
        .query(ResultSet::next);
  }

  private boolean exists(String condition, Object... values) {
    return jdbc.sql("SELECT FROM registry.live_parts WHERE " + condition + " LIMIT 1")
        .params(values)
        .query(ResultSet::next);
  }

  private long nextVersion() {
    return jdbc.sql("SELECT nextval('registry.live_versions')").query(Long.class).single();
  }

  private void publish(long storageId, long version) {
    jdbc.sql(
            """
            UPDATE registry.datasets d SET live_version = CASE WHEN EXISTS (
              SELECT FROM registry.live_parts WHERE dataset_id = d.id AND removed IS NULL)
              THEN ? ELSE 0 END
            WHERE id = ?
            """)
        .params(version, storageId)
        .update();
  }
}
