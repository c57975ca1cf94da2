package dev.reelhouse.catalog.tables;

import dev.reelhouse.catalog.tables.worker.LanceCall;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.versions.MaintainRequest;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.UpkeepSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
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

  private final TableStore store;
  private final TableCommits commits;
  private final LanceSessions lance;
  private final TableChecksums checksums;
  private final Storage storage;
  private final TableSettings settings;
  private final UpkeepSettings upkeep;
  private final Clock clock;

  TableMaintenance(
      TableStore store,
      TableCommits commits,
      LanceSessions lance,
      TableChecksums checksums,
      Storage storage,
      TableSettings settings,
      UpkeepSettings upkeep,
      Clock clock) {
    this.store = store;
    this.commits = commits;
    this.lance = lance;
    this.checksums = checksums;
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

  /**
   * Reads every row, and checks every file against its checksum. Throws if the table is damaged.
   */
  void verify(long storageId) {
    lance.open(store.get(storageId)).verify();
  }

  /** Writes the new fragments beside readers and writers, and takes the lock only to commit. */
  private void compact(long storageId, Consumer<String> note) {
    LanceSession session = lance.open(store.get(storageId));
    LanceCall.CompactionPlan plan = session.call(LanceCall.PlanCompaction::new, List.of());
    List<LanceCall.Replacement> replacements = new ArrayList<>();
    try {
      for (List<Integer> group : plan.groups()) {
        Rpcs.checkNotCancelled();
        replacements.add(session.call(at -> new LanceCall.Compact(at, group), List.of()));
      }
    } catch (RuntimeException e) {
      session.deleteWrittenFiles();
      throw e;
    }
    replacements.removeIf(replacement -> replacement.before().isEmpty());
    TableCommits.CallFactory call = (at, _) -> new LanceCall.Replace(at, replacements);
    commits.commit(
        storageId,
        new TableCommits.Change("compact", call, List.of(), session.writtenFiles()),
        () -> {});
    int after =
        lance.open(store.get(storageId)).call(LanceCall.PlanCompaction::new, List.of()).fragments();
    note.accept("compacted %d fragments into %d".formatted(plan.fragments(), after));
  }

  void cleanUp(long storageId, Instant cutoff, Consumer<String> note) {
    store.whileLocked(
        storageId,
        table -> {
          LanceCall.RemovedVersions removed =
              lance.open(table).call(at -> new LanceCall.RemoveVersions(at, cutoff), List.of());
          if (removed.count() > 0) {
            store.forgetVersionsBefore(storageId, removed.oldestKept());
            checksums.forgetRemovedFiles(table);
          }
          note.accept(
              "removed %d old versions and %d bytes".formatted(removed.count(), removed.bytes()));
        });
  }

  /** Forgets the tables that were deleted, or whose creation failed, long enough ago. */
  void removeUnlisted() {
    Instant now = clock.instant();
    for (long storageId : store.unlisted(now, now.minus(settings.keepDeleted()))) {
      try {
        removeIfUnlisted(storageId);
      } catch (ReelhouseException | UncheckedIOException e) {
        LOG.warn("A deleted table's files were not removed this time: {}", e.getMessage());
      }
    }
  }

  void removeIfUnlisted(long storageId) {
    store.whileLocked(
        storageId,
        table -> {
          if (store.removeIfUnlisted(storageId) && table.isManaged()) {
            removeFiles(table.location());
          }
        });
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
