package dev.reelhouse.registry.upkeep;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.tasks.MaintenanceCheckpoint;
import dev.reelhouse.proto.versions.MaintainRequest;
import dev.reelhouse.proto.versions.MaintenanceReport;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.UpkeepSettings;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.time.Clock;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/**
 * Runs a round of maintenance, on one replica at a time. Its payload is the request, and its
 * storage id is the one dataset to work on, or 0 for everything.
 */
@Component
final class MaintenanceTask implements TaskHandler {
  static final String KIND = "maintain";

  private static final Logger LOG = LoggerFactory.getLogger(MaintenanceTask.class);
  static final String MUTEX = "maintenance";
  private static final ConcurrencyClass MAINTENANCE = new ConcurrencyClass(MUTEX, 16 << 20, 1);

  private final List<Upkeep> features;
  private final ObjectCollector collector;
  private final Tasks tasks;
  private final Heads heads;
  private final UpkeepSettings settings;
  private final Clock clock;

  MaintenanceTask(
      List<Upkeep> features,
      ObjectCollector collector,
      Tasks tasks,
      Heads heads,
      UpkeepSettings settings,
      Clock clock) {
    this.features = features;
    this.collector = collector;
    this.tasks = tasks;
    this.heads = heads;
    this.settings = settings;
    this.clock = clock;
    Task routine =
        Task.pending(KIND, "Routine upkeep of datasets", UpkeepSettings.ROUTINE.toByteString());
    tasks.declareRoutine(routine.key("routine").mutex(MUTEX), settings.interval());
  }

  /** Waits for a round on one dataset, or on everything if {@code dataset} is null. */
  MaintenanceReport maintain(@Nullable Long dataset, MaintainRequest request) {
    if (dataset != null) {
      // Fails for a deleted dataset.
      heads.read(dataset);
    }
    Task task = Task.pending(KIND, dataset == null ? "All datasets" : "", request.toByteString());
    return tasks.run(dataset == null ? 0 : dataset, task.mutex(MUTEX), MaintenanceReport.parser());
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return MAINTENANCE;
  }

  @Override
  public void run(Lease lease) {
    List<Consumer<Consumer<String>>> steps = steps(lease);
    MaintenanceCheckpoint.Builder state =
        lease.checkpoint(MaintenanceCheckpoint.parser()).toBuilder();
    for (int step = state.getStepsDone(); step < steps.size(); step++) {
      lease.progress(step, steps.size());
      attempt(steps.get(step), state.getReportBuilder(), lease);
      lease.saveCheckpoint(state.setStepsDone(step + 1).build().toByteString());
    }
    if (lease.isRecurring()) {
      LOG.info("Routine upkeep: {}", state.getReport().getLinesList());
    }
    lease.succeed(state.getReport().toByteString());
  }

  /** Each step takes the consumer of its report's lines. */
  private List<Consumer<Consumer<String>>> steps(Lease lease) {
    MaintainRequest request = lease.payload(MaintainRequest.parser());
    Long dataset = lease.storageId() == 0 ? null : lease.storageId();
    var plan =
        new UpkeepPlan(
            dataset,
            lease.isRecurring(),
            request,
            settings.revisionCutoff(request, clock.instant()));
    List<Consumer<Consumer<String>>> steps = new ArrayList<>();
    features.forEach(feature -> steps.add(report -> feature.run(plan, report)));
    steps.add(
        report -> {
          Instant cutoff = settings.fileCutoff(request, clock.instant());
          if (cutoff != null) {
            collector.collect(dataset, cutoff, report);
          }
        });
    return steps;
  }

  /** A step that fails does not hold up the others. */
  private static void attempt(
      Consumer<Consumer<String>> step, MaintenanceReport.Builder report, Lease lease) {
    try {
      step.accept(report::addLines);
    } catch (RuntimeException e) {
      lease.check();
      LOG.warn("A step of upkeep failed", e);
      report.addFailures(
          e instanceof ReelhouseException known
              ? known.getMessage()
              : "A step failed. The registry's log says why");
    }
  }
}
