package dev.reelhouse.catalog.erase;

import com.google.protobuf.ByteString;
import com.google.protobuf.Empty;
import dev.reelhouse.catalog.entries.DatasetReach;
import dev.reelhouse.catalog.tables.TableErasure;
import dev.reelhouse.catalog.tasks.CatalogTasks;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.erase.CatalogEraseServiceGrpc;
import dev.reelhouse.proto.erase.ErasureJob;
import dev.reelhouse.proto.erase.ErasureOutcome;
import dev.reelhouse.proto.erase.ErasureReport;
import dev.reelhouse.proto.erase.RegistryEraseServiceGrpc;
import dev.reelhouse.service.GrpcErrors;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.database.DatabaseScrubber;
import dev.reelhouse.service.database.OwnDatabase;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import io.grpc.BindableService;
import io.grpc.Status;
import java.time.Duration;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import javax.sql.DataSource;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Runs an erasure as two tasks. The first removes the segments, and its row names them. The second
 * rewrites the database's files, that row among them. Both may be repeated, and neither can be
 * cancelled.
 */
@Configuration(proxyBeanMethods = false)
class EraseTasks {
  private static final Logger LOG = LoggerFactory.getLogger(EraseTasks.class);
  private static final String ERASE = "erase";
  private static final String SCRUB = "scrub-database";
  private static final ConcurrencyClass ERASURES = new ConcurrencyClass("erasure", 0, 1);
  private static final Duration RETRY_PAUSE = Duration.ofSeconds(5);

  /** It may be large, and nothing is ever deleted from it. */
  private static final Set<String> UNRELATED_TABLES = Set.of("audit_lines");

  private final CatalogTasks tasks;
  private final RegistryEraseServiceGrpc.RegistryEraseServiceBlockingStub registry;

  EraseTasks(CatalogTasks tasks, InternalChannels channels) {
    this.tasks = tasks;
    registry = RegistryEraseServiceGrpc.newBlockingStub(channels.registry());
  }

  @Bean
  BindableService catalogEraseService(ErasurePreview previews) {
    return () ->
        new Rpcs(CatalogEraseServiceGrpc.getServiceDescriptor())
            .unary(CatalogEraseServiceGrpc.getPreviewMethod(), call -> previews.of(call).report())
            .unary(CatalogEraseServiceGrpc.getEraseMethod(), call -> erase(previews.of(call)))
            .build();
  }

  private ErasureReport erase(ErasurePreview.Preview preview) {
    Task task = Task.pending(ERASE, "", preview.job().toByteString()).mutex(ERASE).system();
    String taskId = tasks.submit(0, task);
    try {
      var outcome = Protos.parseStored(ErasureOutcome.parser(), tasks.await(taskId).toByteArray());
      tasks.await(outcome.getScrubTaskId());
      return preview.report().toBuilder().addAllRemaining(outcome.getRemainingList()).build();
    } catch (ReelhouseException e) {
      // A filter would no longer find the segments.
      throw new ReelhouseException(
          e.code(),
          "The erasure is not complete: %s. To finish it, erase these segments again: %s"
              .formatted(e.getMessage(), String.join(" ", preview.report().getSegmentIdsList())),
          e);
    }
  }

  @Bean
  TaskHandler segmentErasing(
      DatasetReach reach, TableErasure tables, TransactionTemplate transactions) {
    return untilDone(
        ERASE,
        lease -> {
          ErasureJob job = lease.payload(ErasureJob.parser());
          ErasureOutcome.Builder outcome = registry.erase(job).toBuilder();
          for (int i = 0; i < job.getFamiliesCount(); i++) {
            Set<String> ids = Set.copyOf(job.getFamilies(i).getSegmentIdsList());
            outcome.getFamilies(i).getStorageIdsList().stream()
                .flatMap(storageId -> reach.findInAnyScope(storageId).stream())
                .flatMap(dataset -> reach.labelTablesOf(dataset).stream())
                .filter(tables::isManaged)
                .forEach(table -> tables.erase(table, ids));
            tables.eraseDeleted(ids);
          }
          if (!tables.purgeDeletedFiles()) {
            outcome.addRemaining(
                ErasurePreview.item(
                    "versions", "", "old versions of tables' files: the server may not list them"));
          }
          transactions.executeWithoutResult(
              _ -> {
                Task scrub = Task.pending(SCRUB, "", ByteString.EMPTY).key(SCRUB).system();
                lease.succeed(
                    outcome.setScrubTaskId(tasks.submit(0, scrub)).build().toByteString());
              });
        });
  }

  @Bean
  TaskHandler databaseScrubbing(DataSource connections, Optional<OwnDatabase> ownDatabase) {
    DatabaseScrubber database = new DatabaseScrubber(connections);
    return untilDone(
        SCRUB,
        _ -> {
          var _ = registry.scrubDatabase(Empty.getDefaultInstance());
          database.rewriteTables("catalog", UNRELATED_TABLES);
          if (ownDatabase.isPresent()) {
            database.rewriteSharedFiles();
            ownDatabase.get().clearLog();
          }
        });
  }

  /** Nobody may be waiting any more, so an outage of any length must not end the job. */
  private static TaskHandler untilDone(String kind, Consumer<Lease> work) {
    return TaskHandler.of(
        kind,
        ERASURES,
        lease -> {
          try {
            work.accept(lease);
          } catch (RuntimeException e) {
            Status status = GrpcErrors.toStatus(e).getStatus();
            if (status.getCode() != Status.Code.UNAVAILABLE
                && status.getCode() != Status.Code.RESOURCE_EXHAUSTED
                && status.getCode() != Status.Code.CANCELLED) {
              throw e;
            }
            lease.postpone(RETRY_PAUSE);
            LOG.warn("An erasure will be tried again: {}", status.getDescription());
          }
        });
  }
}
