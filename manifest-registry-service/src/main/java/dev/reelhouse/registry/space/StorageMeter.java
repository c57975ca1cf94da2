package dev.reelhouse.registry.space;

import dev.reelhouse.proto.space.StorageUsage;
import dev.reelhouse.proto.space.StoredUsage;
import dev.reelhouse.proto.space.UploadSelection;
import dev.reelhouse.proto.space.UsageRow;
import dev.reelhouse.registry.upkeep.ObjectCollector;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.service.UpkeepSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.sql.ResultSet;
import java.sql.Timestamp;
import java.time.Clock;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Adds up managed storage: the registry's files by their rows, uploads and tables by listings. */
@Component
final class StorageMeter {
  /**
   * The registry's files, grouped by their folder and the datasets that hold them, where 0 stands
   * for collections. It takes the test for a reference by any feature.
   */
  private static final String OBJECTS =
      """
      WITH uses AS (
        SELECT dataset_id, unnest(ARRAY[pack_id, object_id]) AS object_id, removed IS NULL AS is_current
        FROM registry.members JOIN registry.layers l ON l.id = layer_id
        UNION SELECT dataset_id, object_id, removed IS NULL
        FROM registry.members JOIN registry.derived_data USING (layer_id)
        UNION SELECT coalesce(dataset_id, 0), object_id, f.version = c.version
        FROM registry.collection_files f JOIN registry.collections c ON c.id = collection_id),
      held AS (
        SELECT object_id,
          array_agg(DISTINCT dataset_id) FILTER (WHERE dropped_at IS NULL) AS datasets,
          bool_or(is_current) FILTER (WHERE dropped_at IS NULL) AS is_current
        FROM uses LEFT JOIN registry.datasets d ON d.id = dataset_id GROUP BY object_id)
      SELECT split_part(path, '/', 1) AS folder, coalesce(datasets, '{}') AS datasets,
        CASE WHEN is_current THEN 'current' WHEN NOT is_current THEN 'history'
          WHEN held.object_id IS NOT NULL THEN 'unused' WHEN %s THEN 'current'
          WHEN unused_since <= ? THEN 'due' ELSE 'unused' END AS state,
        count(*) AS files, sum(size) AS bytes
      FROM registry.objects o LEFT JOIN held ON held.object_id = o.id GROUP BY 1, 2, 3
      UNION ALL SELECT '', '{}', 'due', count(*), sum(size) FROM registry.condemned_objects HAVING count(*) > 0
      """;

  private final JdbcClient jdbc;
  private final Storage storage;
  private final Uploads uploads;
  private final UploadReferences references;
  private final ObjectCollector collector;
  private final UpkeepSettings upkeep;
  private final Location root;
  private final Clock clock;

  StorageMeter(
      JdbcClient jdbc,
      Storage storage,
      Uploads uploads,
      UploadReferences references,
      ObjectCollector collector,
      UpkeepSettings upkeep,
      StorageSettings settings,
      Clock clock) {
    this.jdbc = jdbc;
    this.storage = storage;
    this.uploads = uploads;
    this.references = references;
    this.collector = collector;
    this.upkeep = upkeep;
    this.root = settings.root();
    this.clock = clock;
  }

  StoredUsage measure(Map<String, String> tableUrlsByName) {
    Tally tally = new Tally();
    addObjects(tally);
    Holders holders = references.find(tableUrlsByName);
    for (Uploads.Upload upload : uploads.list(UploadSelection.getDefaultInstance())) {
      Set<Holder> users = holders.of(upload.location());
      tally.add(users, users.isEmpty() ? "unused uploads" : "uploads", 1, upload.size());
      if (users.isEmpty()) {
        tally.totals.setUnusedUploadBytes(tally.totals.getUnusedUploadBytes() + upload.size());
      }
    }
    for (String folder : Set.of("tables", "upload-parts")) {
      storage.listOwn(
          root.resolve(folder),
          (file, _) -> tally.add(holders.of(file.location()), folder, 1, file.size()));
    }
    return tally.build();
  }

  private void addObjects(Tally tally) {
    StorageUsage.Builder totals = tally.totals;
    jdbc.sql(OBJECTS.formatted(collector.isReferenced()))
        .param(Timestamp.from(clock.instant().minus(upkeep.keepUnused())))
        .query(
            (ResultSet row) -> {
              Set<Holder> holders =
                  Arrays.stream((Long[]) row.getArray("datasets").getArray())
                      .map(Holder::dataset)
                      .collect(Collectors.toSet());
              String kind = holders.contains(Holder.NONE) ? "collections" : row.getString("folder");
              String state = row.getString("state");
              long bytes = row.getLong("bytes");
              if (state.equals("history")) {
                totals.setHistoryBytes(totals.getHistoryBytes() + bytes);
              } else if (!state.equals("current")) {
                kind = "unused";
                totals.setUnusedBytes(totals.getUnusedBytes() + bytes);
                totals.setDueBytes(totals.getDueBytes() + (state.equals("due") ? bytes : 0));
              }
              tally.add(holders, kind, row.getLong("files"), bytes);
            });
  }

  private static final class Tally {
    private record Key(Holder holder, String kind) {}

    final StorageUsage.Builder totals = StorageUsage.newBuilder();
    private final Map<Key, UsageRow.Builder> rows = new HashMap<>();

    void add(Set<Holder> holders, String kind, long files, long bytes) {
      totals.setTotalBytes(totals.getTotalBytes() + bytes);
      for (Holder holder : holders.isEmpty() ? Set.of(Holder.NONE) : holders) {
        UsageRow.Builder row =
            rows.computeIfAbsent(
                new Key(holder, kind),
                _ -> UsageRow.newBuilder().setEntry(holder.table()).setKind(kind));
        row.setFiles(row.getFiles() + files)
            .setBytes(row.getBytes() + bytes)
            .setSharedBytes(row.getSharedBytes() + (holders.size() > 1 ? bytes : 0));
      }
    }

    StoredUsage build() {
      StoredUsage.Builder usage = StoredUsage.newBuilder().setTotals(totals);
      rows.forEach(
          (key, row) -> usage.addRowsBuilder().setRow(row).setStorageId(key.holder().storageId()));
      return usage.build();
    }
  }
}
