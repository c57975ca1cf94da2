package dev.reelhouse.registry.rows;

import com.google.protobuf.ByteString;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.rows.CollectRowsCall;
import dev.reelhouse.proto.rows.OptimizeCall;
import dev.reelhouse.proto.rows.RewriteReport;
import dev.reelhouse.proto.tasks.RewriteJob;
import dev.reelhouse.proto.tasks.RewritePart;
import dev.reelhouse.proto.tasks.RewritePart.PinnedSegment;
import dev.reelhouse.proto.tasks.RewritePlan;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import dev.reelhouse.tasks.TaskState;
import java.util.List;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/**
 * Runs {@code optimize} and {@code gc} as jobs.
 *
 * <p>The parent task pins the chosen segments' layers and cuts them into parts, which any replica
 * rewrites and commits. A {@code gc} of several parts first has each one surveyed, to find the one
 * cutoff that meets its target.
 */
@Configuration(proxyBeanMethods = false)
@EnableConfigurationProperties(RewriteSettings.class)
class RewriteTasks {
  private static final String OPTIMIZE = "optimize";
  private static final String GC = "gc";
  private static final String SURVEY = "gc-survey";
  private static final String PART = "rewrite-part";
  private static final int MAX_PARTS = 256;

  /** What it costs to open, store and commit a layer, as if it were this many bytes more. */
  private static final long COST_PER_LAYER = 256 << 10;

  private final RowPlans plans;
  private final Snapshots snapshots;
  private final SegmentRewriter rewriter;
  private final Tasks tasks;
  private final RewriteSettings settings;

  RewriteTasks(
      RowPlans plans,
      Snapshots snapshots,
      SegmentRewriter rewriter,
      Tasks tasks,
      RewriteSettings settings) {
    this.plans = plans;
    this.snapshots = snapshots;
    this.rewriter = rewriter;
    this.tasks = tasks;
    this.settings = settings;
  }

  RewriteReport optimize(OptimizeCall call) {
    return run(
        OPTIMIZE, call.getSegments().getWhere(), RewriteJob.newBuilder().setOptimize(call).build());
  }

  RewriteReport collect(CollectRowsCall call) {
    if (call.getTargetCase() == CollectRowsCall.TargetCase.TARGET_NOT_SET) {
      throw ReelhouseException.invalid("Give one of 'max_bytes', 'fraction' and 'before'");
    }
    String subject = call.getDryRun() ? "A dry run" : call.getSegments().getWhere();
    return run(GC, subject, RewriteJob.newBuilder().setGc(call).build());
  }

  /** Two jobs on one dataset would find each other's segments changed, so they take turns. */
  private RewriteReport run(String kind, String subject, RewriteJob job) {
    long storageId = SegmentRewriter.dataset(job).storageId();
    Task task = Task.pending(kind, subject, job.toByteString()).mutex("rewrite:" + storageId);
    return tasks.run(storageId, task, RewriteReport.parser());
  }

  @Bean
  TaskHandler optimizeJob() {
    return new Parent(OPTIMIZE);
  }

  @Bean
  TaskHandler gcJob() {
    return new Parent(GC);
  }

  @Bean
  TaskHandler gcSurvey() {
    return TaskHandler.of(SURVEY, ConcurrencyClass.HEAVY, rewriter::survey);
  }

  @Bean
  TaskHandler rewritePart() {
    return TaskHandler.of(PART, ConcurrencyClass.HEAVY, rewriter::rewrite);
  }

  private final class Parent implements TaskHandler {
    private final String kind;

    Parent(String kind) {
      this.kind = kind;
    }

    @Override
    public String kind() {
      return kind;
    }

    @Override
    public ConcurrencyClass concurrency() {
      return ConcurrencyClass.LIGHT;
    }

    @Override
    public void run(Lease lease) {
      RewriteJob job = lease.payload(RewriteJob.parser());
      Snapshot base = snapshots.current(SegmentRewriter.dataset(job));
      if (!job.getGc().getDryRun()) {
        Heads.checkWritable(base.head());
      }
      var choice = job.hasGc() ? job.getGc().getSegments() : job.getOptimize().getSegments();
      List<PinnedSegment> pinned =
          plans.choose(base, choice).stream().map(RewriteTasks::pin).toList();
      List<RewritePart> parts = cut(job, pinned);
      RewritePlan.Builder plan = RewritePlan.newBuilder().setBaseRevision(base.revision());
      if (job.hasGc() && parts.size() > 1) {
        plan.addAllSurveyed(parts);
      }
      lease.fork(
          children(plan.getSurveyedCount() > 0 ? SURVEY : PART, parts),
          plan.build().toByteString());
    }

    @Override
    public void finish(Lease lease) {
      RewritePlan plan = lease.checkpoint(RewritePlan.parser());
      if (plan.getSurveyedCount() > 0) {
        List<TaskState> surveys = lease.children();
        ByteString cutoff =
            SegmentRewriter.cutoff(
                lease.payload(RewriteJob.parser()).getGc(),
                surveys.stream().map(TaskState::result).toList());
        List<RewritePart> parts =
            plan.getSurveyedList().stream()
                .map(part -> part.toBuilder().setCutoff(cutoff).build())
                .toList();
        lease.fork(children(PART, parts), plan.toBuilder().clearSurveyed().build().toByteString());
        return;
      }
      RewriteReport.Builder total =
          RewriteReport.newBuilder()
              .setBaseRevision(plan.getBaseRevision())
              .setRevision(plan.getBaseRevision());
      List<TaskState> parts = lease.children();
      parts.forEach(part -> checkSucceeded(part, parts.size(), plan));
      parts.forEach(part -> SegmentRewriter.add(total, part.result(RewriteReport.parser())));
      lease.succeed(total.build().toByteString());
    }
  }

  private static void checkSucceeded(TaskState part, int parts, RewritePlan plan) {
    try {
      part.checkSucceeded();
    } catch (ReelhouseException e) {
      if (parts == 1) {
        throw e;
      }
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION,
          "A part of the job failed. What the others committed after revision %d stays. %s"
              .formatted(plan.getBaseRevision(), e.getMessage()));
    }
  }

  private static PinnedSegment pin(Segment segment) {
    PinnedSegment.Builder pinned = PinnedSegment.newBuilder().setId(segment.id());
    for (Layer layer : segment.layers()) {
      pinned
          .addLayerIds(layer.id())
          .setCost(pinned.getCost() + layer.chunkBytes() + COST_PER_LAYER);
    }
    return pinned.build();
  }

  private List<RewritePart> cut(RewriteJob job, List<PinnedSegment> segments) {
    long size =
        Math.max(settings.batchSize().toBytes(), SegmentRewriter.cost(segments) / MAX_PARTS);
    List<List<PinnedSegment>> runs = SegmentRewriter.cut(segments, size);
    return runs.stream()
        .map(
            run ->
                RewritePart.newBuilder()
                    .setJob(job)
                    .addAllSegments(run)
                    .setParts(runs.size())
                    .build())
        .toList();
  }

  private static List<Task> children(String kind, List<RewritePart> parts) {
    return parts.stream()
        .map(
            part ->
                Task.pending(kind, "", part.toByteString())
                    .weight(SegmentRewriter.cost(part.getSegmentsList())))
        .toList();
  }
}
