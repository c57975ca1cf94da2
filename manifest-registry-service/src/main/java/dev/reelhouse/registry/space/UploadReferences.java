package dev.reelhouse.registry.space;

import com.google.common.collect.HashMultimap;
import com.google.common.collect.SetMultimap;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.registry.LayerLocation;
import dev.reelhouse.registry.sources.UploadManifests;
import dev.reelhouse.registry.sources.UploadedPath;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.StoredUrls;
import java.sql.ResultSet;
import java.util.List;
import java.util.Map;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Finds everything that needs an upload. */
@Component
final class UploadReferences {
  static final String FOLDER = "uploads/";

  private static final int ROWS_PER_FETCH = 10_000;

  /**
   * One statement, so that a task that commits meanwhile is seen either as a task or as its layers.
   * The subject of a task that reads a source is that source's URL.
   */
  private static final String REFERENCES =
      """
      SELECT dataset_id, url, copy_of FROM (
        SELECT dataset_id, url, copy_of FROM registry.layers l JOIN registry.members ON layer_id = l.id
        WHERE starts_with(url, 'uploads/') OR position('uploads'::bytea IN copy_of) > 0
        UNION ALL SELECT dataset_id, prefix, '' FROM registry.watches
        UNION ALL SELECT dataset_id, subject, '' FROM registry.tasks
        WHERE status = 'pending' AND subject ~ '^(file://|s3://|uploads/)') named
      WHERE NOT EXISTS (SELECT FROM registry.datasets WHERE id = dataset_id AND dropped_at IS NOT NULL)
      """;

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final UploadManifests manifests;
  private final StoredUrls urls;

  UploadReferences(
      JdbcClient jdbc,
      TransactionTemplate transactions,
      UploadManifests manifests,
      StorageSettings settings) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.manifests = manifests;
    urls = new StoredUrls(settings.root());
  }

  /**
   * The tables, and the datasets whose kept revisions, watches or pending tasks name an upload. A
   * converted or rewritten layer holds the upload that it was made from.
   */
  Holders find(Map<String, String> tableUrlsByName) {
    Holders holders = new Holders();
    tableUrlsByName.forEach((name, url) -> holders.add(Location.parse(url), Holder.table(name)));
    storedUrls()
        .asMap()
        .forEach(
            (stored, datasets) -> {
              for (Location held : resolve(stored)) {
                datasets.forEach(dataset -> holders.add(held, Holder.dataset(dataset)));
              }
            });
    return holders;
  }

  private SetMultimap<String, Long> storedUrls() {
    SetMultimap<String, Long> datasetsByUrl = HashMultimap.create();
    // A cursor needs a transaction.
    transactions.executeWithoutResult(
        _ ->
            jdbc.sql(REFERENCES)
                .withFetchSize(ROWS_PER_FETCH)
                .query(
                    (ResultSet row) -> {
                      long dataset = row.getLong("dataset_id");
                      byte[] original = row.getBytes("copy_of");
                      datasetsByUrl.put(
                          original.length == 0
                              ? row.getString("url")
                              : Protos.parseStored(LayerLocation.parser(), original).getUrl(),
                          dataset);
                      if (row.getString("url").startsWith(FOLDER)) {
                        datasetsByUrl.put(row.getString("url"), dataset);
                      }
                    }));
    return datasetsByUrl;
  }

  /** The files and folders that a stored URL stands for. */
  private List<Location> resolve(String stored) {
    Location location = Location.parse(urls.toUrl(stored));
    if (!(UploadedPath.of(location) instanceof UploadedPath path)) {
      return List.of(location);
    }
    try {
      return manifests.uploadsBehind(path);
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.NOT_FOUND) {
        throw e;
      }
      return List.of();
    }
  }
}
