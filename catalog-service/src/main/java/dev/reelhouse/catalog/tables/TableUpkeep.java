package dev.reelhouse.catalog.tables;

import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.versions.MaintainRequest;
import dev.reelhouse.proto.versions.MaintenanceReport;
import dev.reelhouse.proto.versions.VerificationReport;
import dev.reelhouse.service.Rpcs;
import java.util.List;
import org.springframework.stereotype.Component;

/** Maintains and verifies tables. {@link TableUpkeepTasks} says when. */
@Component
final class TableUpkeep {
  private final TableMaintenance maintenance;

  TableUpkeep(TableMaintenance maintenance) {
    this.maintenance = maintenance;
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
        maintenance.verify(table.storageId());
      } catch (ReelhouseException e) {
        report.addProblems(about(table, e.getMessage()));
      }
    }
    return report.setProblemCount(report.getProblemsCount()).build();
  }

  private static String about(Entry table, String line) {
    return "Table '" + table.name() + "': " + line;
  }
}
