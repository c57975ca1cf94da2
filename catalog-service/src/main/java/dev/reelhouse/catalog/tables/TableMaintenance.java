package dev.reelhouse.catalog.tables;

import dev.reelhouse.catalog.tables.Commits.Committed;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.versions.MaintainRequest;
import dev.reelhouse.service.UpkeepSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.util.function.Consumer;
import org.lance.Dataset;
import org.lance.Version;
import org.lance.cleanup.CleanupPolicy;
import org.lance.cleanup.RemovalStats;
import org.lance.compaction.CompactionOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.stereotype.Component;
import org.springframework.util.FileSystemUtils;

/** Reclaims the storage of managed tables. It never touches a foreign table's files. */
@Component
@EnableConfigurationProperties(TableSettings.class)
final class TableMaintenance {
  private static final Logger LOG = LoggerFactory.getLogger(TableMaintenance.class);

  private static final long MAX_FRAGMENT_BYTES = 256 << 20;

  private final TableStore store;
  private final Commits commits;
  private final Lance lance;
  private final Storage storage;
  private final TableSettings settings;
  private final UpkeepSettings upkeep;
  private final Clock clock;

  TableMaintenance(
      TableStore store,
      Commits commits,
      Lance lance,
      Storage storage,
      TableSettings settings,
      UpkeepSettings upkeep,
      Clock clock) {
    this.store = store;
    this.commits = commits;
    this.lance = lance;
    this.storage = storage;
    this.settings = settings;
    this.upkeep = upkeep;
    this.clock = clock;
  }

  /** Maintains a table if it is a managed one, and notes what was done. */
  void maintain(long storageId, MaintainRequest request, Consumer<String> note) {
    if (!store.get(storageId).isManaged()) {
      return;
    }
    if (request.getCompact()) {
      compact(storageId, note);
    }
    if (upkeep.revisionCutoff(request, clock.instant()) instanceof Instant cutoff) {
      cleanUp(storageId, cutoff, note);
    }
  }

  private void compact(long storageId, Consumer<String> note) {
    commits.commit(
        storageId,
        (_, dataset) -> {
          var before = Lance.fragments(dataset);
          dataset.compact(
              CompactionOptions.builder().withMaxBytesPerFile(MAX_FRAGMENT_BYTES).build());
          var after = Lance.fragments(dataset);
          note.accept("compacted %d fragments into %d".formatted(before.size(), after.size()));
          return Committed.of(dataset.version(), after, TableFiles.of(before));
        },
        () -> {});
  }

  private void cleanUp(long storageId, Instant cutoff, Consumer<String> note) {
    store.whileLocked(
        storageId,
        table -> {
          RemovalStats removed = lance.call(table.location(), () -> removeVersions(table, cutoff));
          note.accept(
              "removed %d old versions and %d bytes"
                  .formatted(removed.getOldVersions(), removed.getBytesRemoved()));
        });
  }

  /** Keeps the version that readers saw at the cutoff, and all later ones. */
  private RemovalStats removeVersions(StoredTable table, Instant cutoff) throws IOException {
    try (Dataset dataset = lance.open(table)) {
      long oldestKept =
          dataset.listVersions().stream()
              .filter(version -> version.getDataTime().toInstant().isBefore(cutoff))
              .mapToLong(Version::getId)
              .max()
              .orElse(1);
      return dataset.cleanupWithPolicy(
          CleanupPolicy.builder()
              .withBeforeVersion(Math.min(oldestKept, dataset.version()))
              .withErrorIfTaggedOldVersions(false)
              .build());
    }
  }

  /** Forgets the tables that were deleted, or whose creation failed, long enough ago. */
  void removeUnlisted() {
    Instant now = clock.instant();
    for (long storageId : store.unlisted(now, now.minus(settings.keepDeleted()))) {
      try {
        store.whileLocked(
            storageId,
            table -> {
              if (store.removeIfUnlisted(storageId) && table.isManaged()) {
                removeFiles(table.location());
              }
            });
      } catch (ReelhouseException | UncheckedIOException e) {
        LOG.warn("A deleted table's files were not removed this time: {}", e.getMessage());
      }
    }
  }

  private void removeFiles(Location table) {
    if (table instanceof Location.File(Path folder)) {
      try {
        FileSystemUtils.deleteRecursively(folder);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    } else {
      storage.list(table.resolve(""), object -> storage.delete(object.location()));
    }
  }
}
