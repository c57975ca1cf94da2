package dev.reelhouse.catalog.tables.worker;

import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import org.lance.cleanup.CleanupPolicy;
import org.lance.cleanup.RemovalStats;

/** Lists, restores and removes a table's versions. */
final class KeptVersions {
  private KeptVersions() {}

  /** Oldest first, up to the one that is open. */
  static List<LanceCall.KeptVersion> list(OpenTable table) {
    return table.dataset().listVersions().stream()
        .filter(version -> version.getId() <= table.version())
        .map(
            version ->
                new LanceCall.KeptVersion(
                    version.getId(),
                    version.getDataTime().toInstant(),
                    version.getManifestSummary().getTotalRows()))
        .sorted(Comparator.comparingLong(LanceCall.KeptVersion::version))
        .toList();
  }

  static long restore(OpenTable table, LanceCall.RestoreVersion call) throws Exception {
    try (OpenTable source = table.at(call.version())) {
      table.announceCommit(source.givenSchema());
      table.restore(source, call.commitId());
    }
    return table.version();
  }

  static LanceCall.RemovedVersions remove(OpenTable table, Instant cutoff) {
    long published = Objects.requireNonNull(table.ref().head()).version();
    long oldestKept =
        list(table).stream()
            .filter(version -> version.time().isBefore(cutoff) && version.version() <= published)
            .mapToLong(LanceCall.KeptVersion::version)
            .max()
            .orElse(1);
    RemovalStats removed =
        table
            .dataset()
            .cleanupWithPolicy(
                CleanupPolicy.builder()
                    .withBeforeVersion(oldestKept)
                    .withErrorIfTaggedOldVersions(false)
                    .build());
    return new LanceCall.RemovedVersions(
        removed.getOldVersions(), removed.getBytesRemoved(), oldestKept);
  }
}
