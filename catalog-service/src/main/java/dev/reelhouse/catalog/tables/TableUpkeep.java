package dev.reelhouse.catalog.tables;

import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.versions.MaintainRequest;
import dev.reelhouse.proto.versions.MaintenanceReport;
import dev.reelhouse.proto.versions.VerificationReport;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.Storage;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import org.lance.Dataset;
import org.springframework.stereotype.Component;

/** Maintains and verifies tables. {@link TableUpkeepTasks} says when. */
@Component
final class TableUpkeep {
  private final TableMaintenance maintenance;
  private final TableStore store;
  private final Lance lance;
  private final Storage storage;

  TableUpkeep(TableMaintenance maintenance, TableStore store, Lance lance, Storage storage) {
    this.maintenance = maintenance;
    this.store = store;
    this.lance = lance;
    this.storage = storage;
  }

  MaintenanceReport maintain(List<Entry> tables, MaintainRequest request) {
    MaintenanceReport.Builder report = MaintenanceReport.newBuilder();
    for (Entry table : tables) {
      Rpcs.checkNotCancelled();
      try {
        maintenance.maintain(
            table.storageId(), request, line -> report.addLines(about(table, line)));
      } catch (ReelhouseException e) {
        report.addFailures(about(table, e.getMessage()));
      }
    }
    return report.build();
  }

  VerificationReport verify(List<Entry> tables) {
    VerificationReport.Builder report = VerificationReport.newBuilder().setTables(tables.size());
    for (Entry table : tables) {
      Rpcs.checkNotCancelled();
      try {
        StoredTable stored = store.get(table.storageId());
        for (String file : lance.call(stored.location(), () -> files(stored))) {
          storage.stat(stored.location().resolve(file));
        }
      } catch (ReelhouseException e) {
        report.addProblems(about(table, e.getMessage()));
      }
    }
    return report.setProblemCount(report.getProblemsCount()).build();
  }

  private Set<String> files(StoredTable table) throws IOException {
    try (Dataset dataset = lance.open(table)) {
      return TableFiles.of(Lance.fragments(dataset));
    }
  }

  private static String about(Entry table, String line) {
    return "Table '" + table.name() + "': " + line;
  }
}
