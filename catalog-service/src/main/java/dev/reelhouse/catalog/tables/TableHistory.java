package dev.reelhouse.catalog.tables;

import dev.reelhouse.catalog.entries.Catalog;
import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.catalog.tables.worker.LanceCall;
import dev.reelhouse.common.ReelhouseException;
import java.util.List;
import java.util.Map;
import org.springframework.stereotype.Component;

/** Lists a table's kept versions, and takes it back to one. */
@Component
final class TableHistory {
  private static final int DEFAULT_LIMIT = 100;
  private static final int MAX_LIMIT = 10_000;

  /** Some versions, newest first, with what made them where that is known. */
  record Page(
      long head, long oldest, List<LanceCall.KeptVersion> versions, Map<Long, String> changes) {}

  record Restored(long version, long rows) {}

  private final TableStore store;
  private final LanceSessions lance;
  private final LanceSupervisor supervisor;
  private final TableCommits commits;
  private final Catalog catalog;

  TableHistory(
      TableStore store,
      LanceSessions lance,
      LanceSupervisor supervisor,
      TableCommits commits,
      Catalog catalog) {
    this.store = store;
    this.lance = lance;
    this.supervisor = supervisor;
    this.commits = commits;
    this.catalog = catalog;
  }

  Page list(long storageId, long before, int limit) {
    if (limit < 0 || limit > MAX_LIMIT) {
      throw ReelhouseException.invalid("limit may be " + MAX_LIMIT + " at most");
    }
    List<LanceCall.KeptVersion> kept = kept(store.get(storageId));
    List<LanceCall.KeptVersion> page =
        kept.reversed().stream()
            .filter(version -> version.version() < before)
            .limit(limit == 0 ? DEFAULT_LIMIT : limit)
            .toList();
    return new Page(
        kept.getLast().version(),
        kept.getFirst().version(),
        page,
        page.isEmpty()
            ? Map.of()
            : store.changes(storageId, page.getLast().version(), page.getFirst().version()));
  }

  /** It reads all of the old version first, and none of the current one, which may be damaged. */
  Restored restore(Entry entry, long version) {
    StoredTable table = store.get(entry.storageId());
    List<LanceCall.KeptVersion> kept = kept(table);
    LanceCall.KeptVersion chosen =
        kept.stream()
            .filter(each -> each.version() == version)
            .findFirst()
            .orElseThrow(
                () ->
                    ReelhouseException.notFound(
                        "Version %d is not kept; the oldest is %d and the newest %d"
                            .formatted(
                                version, kept.getFirst().version(), kept.getLast().version())));
    try {
      lance.open(table, version).verify();
    } catch (ReelhouseException e) {
      throw new ReelhouseException(
          e.code(), "Version %d cannot be read: %s".formatted(version, e.getMessage()), e);
    }
    supervisor.readmit(table.location());
    TableCommits.CallFactory call = (at, id) -> new LanceCall.RestoreVersion(at, id, version);
    long made =
        commits.commit(
            table.storageId(),
            new TableCommits.Change("restore " + version, call, List.of(), Map.of()),
            () -> catalog.touchTable(entry));
    return new Restored(made, chosen.rows());
  }

  private List<LanceCall.KeptVersion> kept(StoredTable table) {
    return lance.open(table).call(LanceCall.ListVersions::new, List.of());
  }
}
