package dev.reelhouse.catalog.tables;

import com.google.protobuf.ByteString;
import com.google.protobuf.Parser;
import dev.reelhouse.catalog.CatalogEndpoints;
import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.catalog.entries.EntryFinder;
import dev.reelhouse.catalog.entries.Kind;
import dev.reelhouse.catalog.tasks.CatalogTasks;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.TableMaintenanceReport;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.versions.MaintainRequest;
import dev.reelhouse.proto.versions.MaintenanceReport;
import dev.reelhouse.proto.versions.VerificationReport;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.UpkeepSettings;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.time.Clock;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/**
 * Runs the maintenance and verification of tables as tasks, when asked and as a routine. A task's
 * storage id is the one table to work on, or 0 for all.
 */
@Configuration(proxyBeanMethods = false)
class TableUpkeepTasks implements CatalogEndpoints {
  private static final Logger LOG = LoggerFactory.getLogger(TableUpkeepTasks.class);
  private static final String MAINTAIN = "maintain-tables";
  private static final String VERIFY = "verify-tables";
  private static final String REMOVE_FILES = "remove-table-files";
  private static final Duration REMOVAL_INTERVAL = Duration.ofMinutes(10);

  /** The work on a table reserves its own memory. */
  private static final ConcurrencyClass TABLES = new ConcurrencyClass("table", 0, 2);

  private final EntryFinder entries;
  private final TableUpkeep upkeep;
  private final CatalogTasks tasks;

  TableUpkeepTasks(
      EntryFinder entries, TableUpkeep upkeep, CatalogTasks tasks, UpkeepSettings settings) {
    this.entries = entries;
    this.upkeep = upkeep;
    this.tasks = tasks;
    Task routine =
        Task.pending(MAINTAIN, "Routine upkeep of tables", UpkeepSettings.ROUTINE.toByteString());
    tasks.declareRoutine(routine.key("routine"), settings.interval());
    Task removal = Task.pending(REMOVE_FILES, "Deleted tables", ByteString.EMPTY);
    tasks.declareRoutine(removal.key("routine"), REMOVAL_INTERVAL);
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(
            CatalogServiceGrpc.getMaintainTablesMethod(),
            call ->
                TableMaintenanceReport.newBuilder()
                    .setReport(
                        run(
                            MAINTAIN,
                            call.getTableId(),
                            call.getRequest().toByteString(),
                            MaintenanceReport.parser()))
                    .build())
        .unary(
            CatalogServiceGrpc.getVerifyTablesMethod(),
            call -> run(VERIFY, call.getTableId(), ByteString.EMPTY, VerificationReport.parser()));
  }

  private <M> M run(String kind, EntryId id, ByteString payload, Parser<M> report) {
    if (!id.hasId()) {
      return tasks.run(0, Task.pending(kind, "All tables", payload), report);
    }
    Entry table = entries.table(EntryFinder.id(id));
    return table.kind() == Kind.TABLE
        ? tasks.run(table.storageId(), Task.pending(kind, "", payload), report)
        : Protos.parseStored(report, new byte[0]);
  }

  @Bean
  TaskHandler maintainTables(UpkeepSettings settings, Clock clock) {
    return TaskHandler.of(
        MAINTAIN,
        TABLES,
        lease -> {
          MaintainRequest request = lease.payload(MaintainRequest.parser());
          MaintenanceReport.Builder report = MaintenanceReport.newBuilder();
          forEachTable(lease, table -> report.mergeFrom(upkeep.maintain(List.of(table), request)));
          if (lease.isRecurring()) {
            report.getFailuresList().forEach(failure -> LOG.warn("Routine upkeep: {}", failure));
            var _ = tasks.purge(clock.instant().minus(settings.keepRevisions()));
          }
          lease.succeed(report.build().toByteString());
        });
  }

  @Bean
  TaskHandler verifyTables() {
    return TaskHandler.of(
        VERIFY,
        TABLES,
        lease -> {
          VerificationReport.Builder report = VerificationReport.newBuilder();
          forEachTable(
              lease,
              table -> {
                VerificationReport one = upkeep.verify(List.of(table));
                report
                    .setTables(report.getTables() + 1)
                    .addAllProblems(one.getProblemsList())
                    .addAllNotes(one.getNotesList());
              });
          lease.succeed(report.setProblemCount(report.getProblemsCount()).build().toByteString());
        });
  }

  @Bean
  TaskHandler removeTableFiles(TableMaintenance maintenance) {
    return TaskHandler.of(REMOVE_FILES, TABLES, _ -> maintenance.removeUnlisted());
  }

  private void forEachTable(Lease lease, Consumer<Entry> work) {
    List<Entry> tables =
        entries.all(Set.of(Kind.TABLE)).stream()
            .filter(table -> lease.storageId() == 0 || lease.storageId() == table.storageId())
            .toList();
    for (int done = 0; done < tables.size(); done++) {
      lease.progress(done, tables.size());
      work.accept(tables.get(done));
    }
  }
}
