package dev.reelhouse.registry.datasets;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.sql.QueryPlans;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.rrd.schema.MergedColumns;
import java.sql.ResultSet;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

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

  /** A part to be added to a stream. */
  public record NewPart(long streamId, Layer layer) {}

  /**
   * What a segment has been sent.
   *
   * @param parts as they arrived, whether or not they have been replaced since
   * @param version the live version that they reach up to
   */
  public record Arrivals(List<Layer> parts, long version) {}

  private static final String OPEN_LAYERS =
      "registry.live_parts p JOIN registry.layers l ON l.id = p.layer_id WHERE removed IS NULL";

  private final JdbcClient jdbc;
  private final LayerRows layers;
  private final SchemaRows schemas;
  private final Cache<Long, Layer> loaded;

  LiveParts(JdbcClient jdbc, LayerRows layers, SchemaRows schemas, MemoryBudget budget) {
    this.jdbc = jdbc;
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
    return isKept(storageId, liveVersion) ? revision.changed(List.of(), parts) : null;
  }

  /** Ask it after the parts are read, so that none can have gone unnoticed. */
  private boolean isKept(long storageId, long liveVersion) {
    return jdbc.sql("SELECT FROM registry.datasets WHERE id = ? AND oldest_live_version <= ?")
        .params(storageId, liveVersion)
        .query(ResultSet::next);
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

  /** The dataset's newest live version, even if it has no open parts now. */
  private long lastVersion(long storageId) {
    return jdbc.sql("SELECT last_live_version FROM registry.datasets WHERE id = ?")
        .param(storageId)
        .query(Long.class)
        .optional()
        .orElse(0L);
  }

  /** What a segment has been sent after a live version, or null if some of that may be gone. */
  public @Nullable Arrivals arrivedAfter(long storageId, String segmentId, long version) {
    long last = lastVersion(storageId);
    List<Long> ids =
        jdbc.sql(
                """
                SELECT layer_id FROM registry.streams s JOIN registry.live_parts ON stream_id = s.id
                WHERE s.dataset_id = ? AND segment_id = ? AND level = 0 AND added > ? AND added <= ?
                AND (removed IS NULL OR removed > ?)
                """)
            .params(storageId, segmentId, version, last, version)
            .query((row, _) -> row.getLong("layer_id"))
            .list();
    List<Layer> parts = load(ids).values().stream().sorted(Segment.ORDER).toList();
    return isKept(storageId, version) ? new Arrivals(parts, last) : null;
  }

  /** Whether a part has been committed. */
  public boolean exists(Layer part) {
    return jdbc.sql("SELECT FROM registry.live_parts WHERE layer_id = ?")
        .param(part.id())
        .query(ResultSet::next);
  }

  /**
   * Finds the parts with a column that has another type in the dataset, in its open parts or in an
   * earlier one of these. Call it in the commit that adds the others.
   *
   * @param parts the stream's id is 0 if it has none yet
   * @return the cause for each, by its layer's id
   */
  public Map<Long, ReelhouseException> findConflicts(Draft draft, List<NewPart> parts) {
    Map<Long, ReelhouseException> conflicts = new HashMap<>();
    if (allAreLikeOpenParts(parts)) {
      return conflicts;
    }
    Types types = types(draft.snapshot());
    for (NewPart part : parts) {
      try {
        types.check(part.layer);
        types = types.plus(part.layer.schema(), part.layer.properties().schema());
      } catch (ReelhouseException e) {
        conflicts.put(part.layer.id(), e);
      }
    }
    return conflicts;
  }

  /** Adds parts whose columns suit the dataset. Call it in a commit. */
  public void add(Draft draft, List<NewPart> parts, int level) {
    long storageId = draft.base().head().storageId();
    long version = nextVersion();
    layers.insert(Lists.transform(parts, NewPart::layer), draft.base());
    jdbc.sql(
            """
            INSERT INTO registry.live_parts (layer_id, stream_id, dataset_id, level, added)
            SELECT *, ?, ?, ? FROM unnest(?::bigint[], ?::bigint[])
            """)
        .params(storageId, level, version)
        .param(parts.stream().mapToLong(part -> part.layer.id()).toArray())
        .param(parts.stream().mapToLong(NewPart::streamId).toArray())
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
    parts.forEach(part -> loaded.invalidate(part.id()));
    publish(draft.base().head().storageId(), version);
  }

  /**
   * Deletes parts of a dataset, open or not, and gives the managed objects that they used. Reads
   * that began with them fail from then on. Call it in a transaction.
   */
  public Set<Long> delete(long storageId, Collection<Long> layerIds) {
    QueryPlans.preferIndexes(jdbc);
    jdbc.sql("SELECT FROM registry.datasets WHERE id = ? FOR NO KEY UPDATE")
        .param(storageId)
        .query(_ -> {});
    long version = nextVersion();
    AtomicLong oldest = new AtomicLong();
    Set<Long> objectIds = new HashSet<>();
    jdbc.sql(
            """
            DELETE FROM registry.layers l USING registry.live_parts p
            WHERE l.id = p.layer_id AND l.id = ANY (?) RETURNING removed, object_id, pack_id
            """)
        .param(Longs.toArray(layerIds))
        .query(
            (ResultSet row) -> {
              long removed = row.getLong("removed");
              oldest.accumulateAndGet(removed == 0 ? version : removed, Math::max);
              Collections.addAll(objectIds, row.getLong("object_id"), row.getLong("pack_id"));
            });
    jdbc.sql(
            """
            UPDATE registry.datasets SET oldest_live_version = greatest(oldest_live_version, ?)
            WHERE id = ?
            """)
        .params(oldest.get(), storageId)
        .update();
    loaded.invalidateAll(layerIds);
    publish(storageId, version);
    return objectIds;
  }

  /** The columns and properties that new layers must suit. */
  private record Types(MergedColumns columns, MergedColumns properties) {
    Types plus(HashedSchema schema, HashedSchema propertySchema) {
      return new Types(columns.plus(schema, 1), properties.plus(propertySchema, 1));
    }

    void check(Layer layer) {
      refuse(layer, columns.findConflict(layer.schema()));
      refuse(layer, properties.findConflict(layer.properties().schema()));
    }
  }

  /** Those of a snapshot and of its dataset's open parts. */
  private Types types(Snapshot dataset) {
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
    Types types = new Types(dataset.columns(), dataset.properties());
    for (List<ByteString> pair : ids) {
      types =
          types.plus(
              requireNonNull(known.get(pair.getFirst())),
              requireNonNull(known.get(pair.getLast())));
    }
    return types;
  }

  /** Refuses a draft's new layers if a column of theirs has another type in the open parts. */
  void checkAdded(Draft draft) {
    draft.added.values().forEach(types(Snapshot.EMPTY.at(draft.base().head()))::check);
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

  /** The usual case, in which no column is new to its stream. */
  private boolean allAreLikeOpenParts(List<NewPart> parts) {
    return !jdbc.sql(
            """
            SELECT FROM unnest(?::bigint[], ?::bytea[], ?::bytea[]) AS given (stream, columns, properties)
            WHERE NOT EXISTS (
              SELECT FROM %s AND stream_id = given.stream AND schema_id = given.columns
              AND property_schema_id = given.properties OFFSET 0)
            LIMIT 1
            """
                .formatted(OPEN_LAYERS))
        .param(parts.stream().mapToLong(NewPart::streamId).toArray())
        .param(schemaIds(parts, Layer::schema))
        .param(schemaIds(parts, layer -> layer.properties().schema()))
        .query(ResultSet::next);
  }

  private static byte[][] schemaIds(List<NewPart> parts, Function<Layer, HashedSchema> schema) {
    return parts.stream()
        .map(part -> schema.apply(part.layer).id().toByteArray())
        .toArray(byte[][]::new);
  }

  private long nextVersion() {
    return jdbc.sql("SELECT nextval('registry.live_versions')").query(Long.class).single();
  }

  private void publish(long storageId, long version) {
    jdbc.sql(
            """
            UPDATE registry.datasets d SET live_version = CASE WHEN EXISTS (
              SELECT FROM registry.live_parts WHERE dataset_id = d.id AND removed IS NULL)
              THEN ? ELSE 0 END, last_live_version = ?
            WHERE id = ?
            """)
        .params(version, version, storageId)
        .update();
  }
}
