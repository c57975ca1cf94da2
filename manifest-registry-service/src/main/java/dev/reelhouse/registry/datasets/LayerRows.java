package dev.reelhouse.registry.datasets;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Lists;
import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.proto.registry.LayerLocation;
import dev.reelhouse.registry.packs.PackSpan;
import dev.reelhouse.registry.sql.QueryPlans;
import dev.reelhouse.registry.sql.SqlColumns;
import dev.reelhouse.rrd.PropertyRow;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.rrd.RegisteredFileProtos;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.StoredUrls;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.RowCallbackHandler;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Layers in the database, and which revisions of which datasets hold them. */
@Component
public final class LayerRows {
  private static final int ROWS_PER_STATEMENT = 2000;
  private static final String FILE_COLUMNS =
      "l.id, url, size, etag, version_id, indexed_bytes, fingerprint, unfinished, shared_as";

  /** The layers of a dataset, whose id it takes. A condition on its members follows. */
  static final String OF_DATASET =
      "registry.members m JOIN registry.layers l ON l.id = m.layer_id WHERE dataset_id = ? AND";

  /** Picks the members of a revision, which it takes twice. */
  static final String HELD = "added <= ? AND (removed IS NULL OR removed > ?)";

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final SchemaRows schemas;
  private final ErasedSegments erased;
  private final StoredUrls urls;

  LayerRows(
      JdbcClient jdbc,
      TransactionTemplate transactions,
      SchemaRows schemas,
      ErasedSegments erased,
      StorageSettings storage) {
    this.erased = erased;
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.schemas = schemas;
    urls = new StoredUrls(storage.root());
  }

  /** The layers that revision {@code to} has and revision {@code from} has not. */
  public List<Layer> added(long storageId, long from, long to) {
    return select("added > ? AND " + HELD, storageId, from, to, to);
  }

  /** The layers that revision {@code from} has and a later one, up to {@code to}, took away. */
  public List<Layer> lost(long storageId, long from, long to) {
    return select("added <= ? AND removed > ? AND removed <= ?", storageId, from, from, to);
  }

  /** The layers that a revision has in some segments. */
  List<Layer> inSegments(long storageId, long revision, Collection<String> segmentIds) {
    // PostgreSQL refuses a NUL, which no segment's id has.
    String[] ids =
        segmentIds.stream().distinct().filter(id -> id.indexOf(0) < 0).toArray(String[]::new);
    // From segment to layer to member. With stale statistics, a join would walk the whole dataset.
    String from =
        """
        unnest(?::text[]) AS named (wanted),
          LATERAL (SELECT * FROM registry.layers WHERE segment_id = wanted OFFSET 0) l,
          LATERAL (SELECT dataset_id, added, removed FROM registry.members WHERE layer_id = l.id OFFSET 0) m
        WHERE dataset_id = ? AND %s
        """
            .formatted(HELD);
    return ids.length == 0 ? List.of() : readByIndex(from, ids, storageId, revision, revision);
  }

  /** All the layers of a revision. {@code progress} hears how much heap they take so far. */
  List<Layer> held(long storageId, long revision, LongConsumer progress) {
    return read(OF_DATASET + " " + HELD, progress, storageId, revision, revision);
  }

  /** Those of these layers that still exist, in any dataset. */
  public List<Layer> withIds(Set<Long> ids) {
    return withIds(ids, _ -> {});
  }

  List<Layer> withIds(Set<Long> ids, LongConsumer progress) {
    return ids.isEmpty()
        ? List.of()
        : read("registry.layers l WHERE l.id = ANY (?)", progress, Longs.toArray(ids));
  }

  private List<Layer> select(String condition, Object... storageIdAndValues) {
    return readByIndex(OF_DATASET + " " + condition, storageIdAndValues);
  }

  /** For a small part of a dataset, whose statistics may be from before it grew. */
  private List<Layer> readByIndex(String from, Object... values) {
    return transactions.execute(
        _ -> {
          QueryPlans.preferIndexes(jdbc);
          return read(from, _ -> {}, values);
        });
  }

  private List<Layer> read(String from, LongConsumer progress, Object... values) {
    LayerMapper mapper = new LayerMapper(progress);
    // A cursor needs a transaction. Without one, the driver would hold every row a second time.
    transactions.executeWithoutResult(
        _ ->
            jdbc.sql(
                    """
                    SELECT %s, %s, segment_id, name, registered_at_nanos, object_id, protocol_level,
                      schema_id, property_schema_id, properties, ranges, chunks, chunk_bytes, copy_of, checksummed
                    FROM %s
                    """
                        .formatted(FILE_COLUMNS, LayerSpans.COLUMNS, from))
                .params(values)
                .withFetchSize(ROWS_PER_STATEMENT)
                .query(mapper));
    return mapper.layers();
  }

  /**
   * A layer name in a segment that two revisions fill differently.
   *
   * @param fromUrl null if only the second revision has the layer
   * @param toUrl null if only the first has it
   */
  public record Difference(
      String segmentId,
      String name,
      @Nullable String fromUrl,
      @Nullable String toUrl,
      boolean sameContent) {}

  /** Compares two revisions, of one dataset or of two, by segment and name. */
  public List<Difference> compare(long from, long fromRevision, long to, long toRevision) {
    // Within one dataset, only the rows that came or went between the revisions can differ.
    String between = "AND (added > :low AND added <= :high OR removed > :low AND removed <= :high)";
    return jdbc.sql(
            """
            WITH a AS (
              SELECT layer_id AS id FROM registry.members WHERE dataset_id = :from AND added <= :fromRevision
                AND (removed IS NULL OR removed > :fromRevision) %1$s),
            b AS (
              SELECT layer_id AS id FROM registry.members WHERE dataset_id = :to AND added <= :toRevision
                AND (removed IS NULL OR removed > :toRevision) %1$s),
            gone AS (SELECT %2$s FROM registry.layers WHERE id = ANY (ARRAY (TABLE a EXCEPT TABLE b))),
            came AS (SELECT %2$s FROM registry.layers WHERE id = ANY (ARRAY (TABLE b EXCEPT TABLE a)))
            SELECT segment_id, name, gone.url AS from_url, came.url AS to_url,
              (gone.fingerprint, gone.indexed_bytes, gone.shared_as)
                IS NOT DISTINCT FROM (came.fingerprint, came.indexed_bytes, came.shared_as) AS same_content
            FROM gone FULL JOIN came USING (segment_id, name)
            ORDER BY segment_id COLLATE "C", name COLLATE "C"
            """
                .formatted(
                    from == to ? between : "",
                    "segment_id, name, url, fingerprint, indexed_bytes, shared_as"))
        .params(
            Map.of("from", from, "to", to, "fromRevision", fromRevision, "toRevision", toRevision))
        .param("low", Math.min(fromRevision, toRevision))
        .param("high", Math.max(fromRevision, toRevision))
        .query(
            (row, _) ->
                new Difference(
                    row.getString("segment_id"),
                    row.getString("name"),
                    toUrlOrNull(row.getString("from_url")),
                    toUrlOrNull(row.getString("to_url")),
                    row.getBoolean("same_content")))
        .list();
  }

  private @Nullable String toUrlOrNull(@Nullable String stored) {
    return stored == null ? null : toUrl(stored);
  }

  /** How many layers a revision has. */
  int count(long storageId, long revision) {
    return jdbc.sql("SELECT count(*) FROM registry.members WHERE dataset_id = ? AND " + HELD)
        .params(storageId, revision, revision)
        .query(Integer.class)
        .single();
  }

  /** When the last of the layers was registered that left a place after a revision, or 0. */
  public long lastRegisteredOfRemoved(
      long storageId, long revision, String segmentId, String name) {
    return jdbc.sql(
            """
            SELECT coalesce(max(registered_at_nanos), 0)
            FROM registry.members JOIN registry.layers l ON l.id = layer_id
            WHERE dataset_id = ? AND removed > ? AND segment_id = ? AND name = ?
            """)
        .params(storageId, revision, segmentId, name)
        .query(Long.class)
        .single();
  }

  /** The files of those layers that any kept revision or live version of the dataset holds. */
  List<RegisteredFile> locate(long storageId, List<Long> layerIds) {
    return jdbc.sql(
            """
            SELECT %s, checksummed FROM registry.layers l WHERE l.id = ANY (?) AND (EXISTS (
              SELECT FROM registry.members WHERE layer_id = l.id AND dataset_id = ? OFFSET 0)
            OR EXISTS (
              SELECT FROM registry.live_parts WHERE layer_id = l.id AND dataset_id = ? OFFSET 0))
            """
                .formatted(FILE_COLUMNS))
        .params(Longs.toArray(layerIds), storageId, storageId)
        .query((row, _) -> toFile(row))
        .list();
  }

  void insert(List<Layer> layers, Snapshot base) {
    if (!layers.isEmpty()) {
      erased.check(base.head().storageId(), Lists.transform(layers, Layer::segmentId));
    }
    Set<HashedSchema> unseen = new HashSet<>();
    layers.forEach(
        layer -> Collections.addAll(unseen, layer.schema(), layer.properties().schema()));
    unseen.removeIf(
        schema ->
            base.columns().schemas().contains(schema)
                || base.properties().schemas().contains(schema));
    schemas.insert(unseen);
    for (List<Layer> part : Lists.partition(layers, ROWS_PER_STATEMENT)) {
      var columns = new SqlColumns<>(part);
      columns.longs("id", Layer::id);
      columns.texts("segment_id", Layer::segmentId);
      columns.texts("name", Layer::name);
      columns.longs("registered_at_nanos", Layer::registeredAtNanos);
      columns.texts("url", layer -> urls.toStored(layer.file().url()));
      columns.longs("size", layer -> layer.file().size());
      columns.texts("etag", layer -> layer.file().etag());
      columns.texts("version_id", l -> l.file().versionId());
      columns.longs("indexed_bytes", layer -> layer.file().indexedBytes());
      columns.longs("fingerprint", layer -> layer.file().fingerprint());
      columns.booleans("unfinished", layer -> layer.file().unfinished());
      columns.booleans("checksummed", layer -> layer.file().checksummed());
      columns.texts("shared_as", l -> l.file().sharedAs());
      columns.references("object_id", Layer::objectId);
      columns.longs("protocol_level", Layer::protocolLevel);
      columns.bytes("schema_id", layer -> layer.schema().id().toByteArray());
      columns.bytes("property_schema_id", layer -> layer.properties().schema().id().toByteArray());
      columns.bytes("properties", layer -> layer.properties().messages());
      columns.bytes("ranges", layer -> toBytes(layer.ranges()));
      columns.longs("chunks", Layer::chunks);
      columns.longs("chunk_bytes", Layer::chunkBytes);
      columns.longs("pack_id", layer -> layer.span().packId());
      columns.longs("pack_offset", layer -> layer.span().offset());
      columns.longs("index_bytes", layer -> layer.span().indexBytes());
      columns.longs("packed_property_bytes", layer -> layer.span().propertyBytes());
      columns.bytes("copy_of", layer -> encodeOriginal(layer.copyOf()));
      columns.insertInto(jdbc, "registry.layers");
    }
  }

  /** Notes another file as the one that a copy was made from. */
  public void setOriginal(long layerId, RegisteredFile original) {
    jdbc.sql("UPDATE registry.layers SET copy_of = ? WHERE id = ?")
        .params(encodeOriginal(original), layerId)
        .update();
  }

  void updateMembers(long storageId, long revision, Set<Long> added, Set<Long> removed) {
    if (!removed.isEmpty()) {
      // Row by row through the key: statistics lag behind a dataset that is growing quickly.
      jdbc.sql(
              """
              UPDATE registry.members SET removed = ? WHERE ctid = ANY (ARRAY (
                SELECT m.ctid FROM unnest(?::bigint[]) AS gone (id), LATERAL (
                  SELECT ctid, dataset_id, removed FROM registry.members
                  WHERE layer_id = gone.id OFFSET 0) m
                WHERE m.dataset_id = ? AND m.removed IS NULL))
              """)
          .params(revision, Longs.toArray(removed), storageId)
          .update();
    }
    jdbc.sql(
            """
            INSERT INTO registry.members (layer_id, dataset_id, added)
            SELECT id, ?, ? FROM unnest(?::bigint[]) AS id
            """)
        .params(storageId, revision, Longs.toArray(added))
        .update();
  }

  /** The URL that the column {@code layers.url} stands for. */
  public String toUrl(String stored) {
    return urls.toUrl(stored);
  }

  private byte[] encodeOriginal(@Nullable RegisteredFile file) {
    return file == null
        ? new byte[0]
        : RegisteredFileProtos.encode(file.withUrl(urls.toStored(file.url()))).toByteArray();
  }

  private @Nullable RegisteredFile decodeOriginal(byte[] stored) {
    if (stored.length == 0) {
      return null;
    }
    var file = RegisteredFileProtos.decode(Protos.parseStored(LayerLocation.parser(), stored));
    return file.withUrl(urls.toUrl(file.url()));
  }

  private RegisteredFile toFile(ResultSet row) throws SQLException {
    String url = row.getString("url");
    boolean managed = StoredUrls.isManaged(url);
    // Nothing in managed storage is ever replaced, and a restored copy of it has new tags.
    return new RegisteredFile(
        row.getLong("id"),
        toUrl(url),
        row.getLong("size"),
        managed ? "" : row.getString("etag"),
        managed ? null : row.getString("version_id"),
        row.getLong("indexed_bytes"),
        row.getLong("fingerprint"),
        row.getBoolean("unfinished"),
        row.getString("shared_as"),
        row.getBoolean("checksummed"),
        null);
  }

  /** Turns rows into layers. It reads the schemas that they name together, at the end. */
  private final class LayerMapper implements RowCallbackHandler {
    private final LongConsumer progress;
    private final List<Function<Map<ByteString, HashedSchema>, Layer>> rows = new ArrayList<>();
    private final Map<ByteString, ByteString> schemaIds = new HashMap<>();
    private final Map<String, String> names = new HashMap<>();
    private long heapBytes;

    LayerMapper(LongConsumer progress) {
      this.progress = progress;
    }

    @Override
    public void processRow(ResultSet row) throws SQLException {
      RegisteredFile file = toFile(row);
      String segmentId = row.getString("segment_id");
      String name = names.computeIfAbsent(row.getString("name"), text -> text);
      long registeredAt = row.getLong("registered_at_nanos");
      long objectId = row.getLong("object_id");
      int level = row.getInt("protocol_level");
      ByteString schemaId = schemaId(row.getBytes("schema_id"));
      ByteString propertySchemaId = schemaId(row.getBytes("property_schema_id"));
      byte[] properties = row.getBytes("properties");
      LongBuffer stored = ByteBuffer.wrap(row.getBytes("ranges")).asLongBuffer();
      long[] ranges = new long[stored.remaining()];
      stored.get(ranges);
      int chunks = row.getInt("chunks");
      long chunkBytes = row.getLong("chunk_bytes");
      PackSpan span = LayerSpans.toSpan(row);
      RegisteredFile original = decodeOriginal(row.getBytes("copy_of"));
      rows.add(
          known ->
              new Layer(
                  segmentId,
                  name,
                  registeredAt,
                  file,
                  objectId,
                  level,
                  requireNonNull(known.get(schemaId)),
                  new PropertyRow(requireNonNull(known.get(propertySchemaId)), properties),
                  ranges,
                  chunks,
                  chunkBytes,
                  span,
                  original));
      heapBytes += Math.max(Layer.TYPICAL_HEAP_BYTES, properties.length);
      if (rows.size() % ROWS_PER_STATEMENT == 0) {
        progress.accept(heapBytes);
      }
    }

    List<Layer> layers() {
      Map<ByteString, HashedSchema> known = schemas.load(schemaIds.keySet());
      return rows.stream().map(row -> row.apply(known)).toList();
    }

    private ByteString schemaId(byte[] bytes) {
      return schemaIds.computeIfAbsent(UnsafeByteOperations.unsafeWrap(bytes), id -> id);
    }
  }

  private static byte[] toBytes(long[] values) {
    ByteBuffer bytes = ByteBuffer.allocate(8 * values.length);
    bytes.asLongBuffer().put(values);
    return bytes.array();
  }
}
