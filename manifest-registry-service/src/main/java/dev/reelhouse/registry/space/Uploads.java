package dev.reelhouse.registry.space;

import com.google.common.collect.Lists;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.space.UploadSelection;
import dev.reelhouse.registry.datasets.LayersAdded;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import dev.reelhouse.storage.StoredUrls;
import java.sql.ResultSet;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.springframework.context.event.EventListener;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Lists uploads, and deletes those that nothing uses.
 *
 * <p>An upload has no row that a foreign key could protect. So a removal first notes the paths, and
 * then checks and deletes them under a lock that commits of uploads share. A commit either comes
 * first, and is seen, or finds the note, and fails if the file is gone.
 */
@Component
public final class Uploads {
  record Upload(String key, Location location, long size, Instant uploadedAt) {}

  /** Leaves a client the time to register what it has uploaded. */
  private static final Duration DEFAULT_MIN_AGE = Duration.ofDays(1);

  private static final String LOCK = "hashtext('reelhouse uploads')";
  private static final int FILES_PER_LOCK = 5000;
  private static final int PARALLEL_DELETES = 16;

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final Storage storage;
  private final UploadReferences references;
  private final Clock clock;
  private final Location folder;
  private final StoredUrls urls;

  Uploads(
      JdbcClient jdbc,
      TransactionTemplate transactions,
      Storage storage,
      UploadReferences references,
      StorageSettings settings,
      Clock clock) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.storage = storage;
    this.references = references;
    this.clock = clock;
    folder = settings.root().resolve("uploads");
    urls = new StoredUrls(settings.root());
  }

  /** The finished uploads of the selection's prefix and age, by key. */
  List<Upload> list(UploadSelection selection) {
    Instant now = clock.instant();
    int keyStart = folder.toFolderUrl().length();
    List<Upload> uploads = new ArrayList<>();
    storage.listOwn(
        folder,
        (file, modified) -> {
          Rpcs.checkNotCancelled();
          String key = file.location().toString().substring(keyStart);
          long age = Math.max(0, Duration.between(modified, now).toSeconds());
          if (key.startsWith(selection.getKeyPrefix())
              && Long.compareUnsigned(age, selection.getMinAgeSeconds()) >= 0
              // No key has a name that starts with a dot, but a file that is being stored has.
              && !("/" + key).contains("/.")) {
            uploads.add(new Upload(key, file.location(), file.size(), modified));
          }
        });
    uploads.sort(Comparator.comparing(Upload::key));
    return uploads;
  }

  /** The uploads that no dataset, watch or task uses. */
  public List<Location> listUnused() {
    return unused(list(UploadSelection.getDefaultInstance()), Map.of()).stream()
        .map(Upload::location)
        .toList();
  }

  /** Deletes uploads, whatever else uses them, unless a layer reads one. Says whether it did. */
  public boolean deleteUnlessRead(List<Location> files) {
    String[] paths = files.stream().map(f -> urls.toStored(f.toString())).toArray(String[]::new);
    condemn(paths);
    return transactions.execute(
        _ -> {
          jdbc.sql("SELECT pg_advisory_xact_lock(" + LOCK + ")").query().listOfRows();
          if (jdbc.sql(
                  "SELECT FROM registry.layers WHERE url IN (SELECT unnest(?::text[])) LIMIT 1")
              .param(paths)
              .query(ResultSet::next)) {
            return false;
          }
          Workers.forEach(files, PARALLEL_DELETES, storage::delete);
          return true;
        });
  }

  void removeUnused(
      UploadSelection selection, Map<String, String> tableUrlsByName, Consumer<Upload> removed) {
    jdbc.sql(
            "DELETE FROM registry.condemned_uploads WHERE condemned_at < now() - interval '7 days'")
        .update();
    List<Upload> old =
        list(
            selection.hasMinAgeSeconds()
                ? selection
                : selection.toBuilder().setMinAgeSeconds(DEFAULT_MIN_AGE.toSeconds()).build());
    for (List<Upload> batch : Lists.partition(unused(old, tableUrlsByName), FILES_PER_LOCK)) {
      Rpcs.checkNotCancelled();
      condemn(batch.stream().map(u -> UploadReferences.FOLDER + u.key).toArray(String[]::new));
      transactions.execute(_ -> deleteIfUnused(batch, tableUrlsByName)).forEach(removed);
    }
  }

  private void condemn(String[] paths) {
    jdbc.sql(
            """
              INSERT INTO registry.condemned_uploads (path) SELECT unnest(?::text[])
              ON CONFLICT (path) DO UPDATE SET condemned_at = now()
              """)
        .param(paths)
        .update();
  }

  private List<Upload> deleteIfUnused(List<Upload> batch, Map<String, String> tableUrlsByName) {
    jdbc.sql("SELECT pg_advisory_xact_lock(" + LOCK + ")").query().listOfRows();
    List<Upload> unused = unused(batch, tableUrlsByName);
    Workers.forEach(unused, PARALLEL_DELETES, upload -> storage.delete(upload.location));
    return unused;
  }

  private List<Upload> unused(List<Upload> uploads, Map<String, String> tableUrlsByName) {
    Holders holders = references.find(tableUrlsByName);
    return uploads.stream().filter(upload -> holders.of(upload.location).isEmpty()).toList();
  }

  /** Runs in the commit, and fails it if a file was removed after the registration had read it. */
  @EventListener
  void checkStillThere(LayersAdded event) {
    String[] paths =
        event.layers().stream()
            .map(layer -> urls.toStored(layer.file().url()))
            .filter(path -> path.startsWith(UploadReferences.FOLDER))
            .toArray(String[]::new);
    if (paths.length > 0) {
      jdbc.sql("SELECT pg_advisory_xact_lock_shared(" + LOCK + ")").query().listOfRows();
      List<Location> condemned =
          jdbc.sql("SELECT path FROM registry.condemned_uploads WHERE path = ANY (?)")
              .param(paths)
              .query((row, _) -> Location.parse(urls.toUrl(row.getString("path"))))
              .list();
      Workers.forEach(condemned, PARALLEL_DELETES, storage::stat);
    }
  }
}
