package dev.reelhouse.registry.erase;

import com.google.common.primitives.Longs;
import dev.reelhouse.proto.registry.LayerLocation;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.sources.UploadedPath;
import dev.reelhouse.registry.sql.SqlColumns;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.StoredUrls;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Finds the sources of segments, and keeps the list of those that an erasure has yet to clean. */
@Component
final class SourceRows {
  private static final int ROWS_PER_FETCH = 10_000;

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final StoredUrls urls;

  /** A layer, and the URL of the file or folder that was registered. */
  record Use(long layerId, String url) {}

  SourceRows(JdbcClient jdbc, TransactionTemplate transactions, StorageSettings settings) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    urls = new StoredUrls(settings.root());
  }

  boolean isUpload(String url) {
    return toStored(url).startsWith("uploads/");
  }

  String toStored(String url) {
    return urls.toStored(url);
  }

  String toUrl(String stored) {
    return urls.toUrl(stored);
  }

  /** Where the segments came from, by their layers and by what the datasets remember of others. */
  Set<ErasedSource> of(Set<Long> storageIds, Collection<String> segmentIds, List<Layer> layers) {
    Set<ErasedSource> sources = new LinkedHashSet<>();
    layers.stream()
        .filter(layer -> layer.objectId() == 0 || layer.copyOf() != null)
        .forEach(layer -> sources.add(ErasedSource.of(layer.source())));
    // Only a conversion has no indexed bytes.
    sources.addAll(
        jdbc.sql(
                """
                SELECT url, CASE WHEN shared THEN segment_id ELSE '' END, indexed_bytes = 0
                FROM registry.removed_sources WHERE dataset_id = ANY (?) AND segment_id = ANY (?)
                """)
            .params(Longs.toArray(storageIds), segmentIds.toArray(String[]::new))
            .query((row, _) -> toSource(row))
            .list());
    // A folder that was uploaded again, with more episodes, has the earlier ones again too.
    Set<String> origins =
        sources.stream()
            .filter(source -> source.converted() && isUpload(source.url()))
            .map(source -> UploadedPath.originOf(source.url()))
            .collect(Collectors.toSet());
    if (!origins.isEmpty()) {
      forEachUse(
          storageIds,
          use -> {
            if (origins.contains(UploadedPath.originOf(use.url))) {
              sources.add(new ErasedSource(use.url, ErasedSource.ONLY_STORE, true));
            }
          });
    }
    return sources;
  }

  /** Those of the datasets that remember where a removed layer of the segments came from. */
  Set<Long> rememberedBy(Set<Long> storageIds, Collection<String> segmentIds) {
    return jdbc.sql(
            """
            SELECT DISTINCT dataset_id FROM registry.removed_sources
            WHERE dataset_id = ANY (?) AND segment_id = ANY (?)
            """)
        .params(Longs.toArray(storageIds), segmentIds.toArray(String[]::new))
        .query((row, _) -> row.getLong("dataset_id"))
        .set();
  }

  /**
   * Visits the layers that read an upload or are copies: of these datasets, or with null of all.
   */
  void forEachUse(@Nullable Set<Long> storageIds, Consumer<Use> visitor) {
    // A cursor needs a transaction.
    transactions.executeWithoutResult(
        _ ->
            jdbc.sql(
                    """
                    SELECT id, url, copy_of FROM registry.layers l
                    WHERE (starts_with(url, 'uploads/') OR copy_of <> '') AND (? OR EXISTS (
                      SELECT FROM registry.members WHERE layer_id = l.id AND dataset_id = ANY (?)))
                    """)
                .params(
                    storageIds == null, Longs.toArray(storageIds == null ? Set.of() : storageIds))
                .withFetchSize(ROWS_PER_FETCH)
                .query(
                    (ResultSet row) -> {
                      byte[] original = row.getBytes("copy_of");
                      String stored =
                          original.length == 0
                              ? row.getString("url")
                              : Protos.parseStored(LayerLocation.parser(), original).getUrl();
                      visitor.accept(new Use(row.getLong("id"), toUrl(stored)));
                    }));
  }

  /** Call it in the transaction that deletes the layers, which are the only other record. */
  void addPending(Collection<ErasedSource> sources) {
    if (!sources.isEmpty()) {
      var columns = new SqlColumns<>(List.copyOf(sources));
      columns.texts("url", source -> toStored(source.url()));
      columns.texts("recording_id", ErasedSource::recordingId);
      columns.booleans("converted", ErasedSource::converted);
      columns.insertInto(jdbc, "registry.erased_sources");
    }
  }

  Set<ErasedSource> pending() {
    return jdbc.sql("SELECT url, recording_id, converted FROM registry.erased_sources")
        .query((row, _) -> toSource(row))
        .set();
  }

  void clearPending() {
    jdbc.sql("DELETE FROM registry.erased_sources").update();
  }

  /** Those of some files in managed storage that the database still names. */
  Set<Location> named(List<Location> files) {
    return jdbc.sql(
            """
            SELECT path FROM registry.objects WHERE path IN (SELECT unnest(:paths::text[]))
            UNION SELECT url FROM registry.layers WHERE url IN (SELECT unnest(:paths::text[]))
            """)
        .param("paths", files.stream().map(f -> toStored(f.toString())).toArray(String[]::new))
        .query((row, _) -> Location.parse(toUrl(row.getString(1))))
        .set();
  }

  private ErasedSource toSource(ResultSet row) throws SQLException {
    return new ErasedSource(toUrl(row.getString(1)), row.getString(2), row.getBoolean(3));
  }
}
