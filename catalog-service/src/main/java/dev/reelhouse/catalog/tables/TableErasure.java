package dev.reelhouse.catalog.tables;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.catalog.tables.worker.LanceCall;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.storage.Storage;
import java.nio.ByteBuffer;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.stereotype.Component;

/** Finds and removes the rows of segments in tables that have a column of segment ids. */
@Component
public final class TableErasure {
  /** A table with more versions is rewritten without a look at each. */
  private static final int VERSIONS_WORTH_A_LOOK = 20;

  private final TableStore store;
  private final LanceSessions lance;
  private final TableWrites writes;
  private final LabelOrders labelOrders;
  private final TableMaintenance maintenance;
  private final Storage storage;
  private final Clock clock;

  TableErasure(
      TableStore store,
      LanceSessions lance,
      TableWrites writes,
      LabelOrders labelOrders,
      TableMaintenance maintenance,
      Storage storage,
      Clock clock) {
    this.store = store;
    this.lance = lance;
    this.writes = writes;
    this.labelOrders = labelOrders;
    this.maintenance = maintenance;
    this.storage = storage;
    this.clock = clock;
  }

  public boolean isManaged(Entry table) {
    return store.get(table.storageId()).isManaged();
  }

  /** The rows that these segments have in the newest version. */
  public long countRows(Entry table, Set<String> segmentIds) {
    return countRows(lance.open(store.get(table.storageId())), segmentIds);
  }

  /** Whether {@link #erase} would change this managed table. */
  public boolean mayHold(Entry table, Set<String> segmentIds) {
    return mayHold(store.get(table.storageId()), segmentIds);
  }

  /** Writes the other rows into new files, and drops all earlier versions. It may be frozen. */
  public void erase(Entry entry, Set<String> segmentIds) {
    if (!mayHold(entry, segmentIds)) {
      return;
    }
    // The lock keeps a write from landing between the reading and the replacing of the rows.
    store.whileLocked(
        entry.storageId(),
        table -> {
          LanceSession session = lance.open(table);
          if (KeptLabelRows.segmentColumn(session.schema()).isPresent()) {
            try (KeptLabelRows rows = KeptLabelRows.read(session, id -> !segmentIds.contains(id))) {
              labelOrders.forget(entry.storageId());
              writes.replace(entry, rows.schema(), rows.batches());
            }
          }
        });
    // Lance has a clock of its own, and the newest version stays whatever the cutoff.
    maintenance.cleanUp(entry.storageId(), clock.instant().plus(Duration.ofDays(1)), _ -> {});
  }

  /** Deleted tables keep their files for a while. These lose them now if they name the segments. */
  public void eraseDeleted(Set<String> segmentIds) {
    Instant now = clock.instant();
    for (long storageId : store.unlisted(now, now.plusSeconds(1))) {
      try {
        StoredTable table = store.get(storageId);
        if (table.isManaged() && mayHold(table, segmentIds)) {
          maintenance.removeIfUnlisted(storageId);
        }
      } catch (ReelhouseException e) {
        // Upkeep has just removed it, or its creation has not finished, or it cannot be read.
        if (e.code() == ErrorCode.STORAGE_FAILURE || e.code() == ErrorCode.BUSY) {
          throw e;
        }
      }
    }
  }

  /** On a versioned bucket. Returns false if the server may not list versions. */
  public boolean purgeDeletedFiles() {
    return storage.purgeDeleted(store.folder(), _ -> Set.of());
  }

  private boolean mayHold(StoredTable table, Set<String> segmentIds) {
    LanceSession newest = lance.open(table);
    if (KeptLabelRows.segmentColumn(newest.schema()).isEmpty()) {
      return false;
    }
    List<LanceCall.KeptVersion> versions = newest.call(LanceCall.ListVersions::new, List.of());
    return versions.size() > VERSIONS_WORTH_A_LOOK
        || versions.reversed().stream()
            .filter(kept -> kept.rows() > 0)
            .anyMatch(kept -> countRows(lance.open(table, kept.version()), segmentIds) > 0);
  }

  private static long countRows(LanceSession table, Set<String> segmentIds) {
    AtomicLong count = new AtomicLong();
    KeptLabelRows.segmentColumn(table.schema())
        .ifPresent(
            column ->
                table.scan(
                    scanned -> {
                      Column ids = requireNonNull(Ipc.read(ByteBuffer.wrap(scanned)).find(column));
                      for (int row = 0; row < ids.length(); row++) {
                        if (ids.value(row) instanceof String id && segmentIds.contains(id)) {
                          count.incrementAndGet();
                        }
                      }
                    }));
    return count.get();
  }
}
