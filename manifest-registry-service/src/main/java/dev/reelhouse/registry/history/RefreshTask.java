package dev.reelhouse.registry.history;

import com.google.common.collect.Lists;
import dev.reelhouse.proto.registry.RefreshCall;
import dev.reelhouse.proto.tasks.RefreshFindings;
import dev.reelhouse.proto.tasks.RefreshJob;
import dev.reelhouse.proto.versions.RefreshReport;
import dev.reelhouse.registry.checksums.StartChecksumsTask;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.tasks.JobParts;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Scope;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.util.List;
import java.util.Set;
import org.springframework.stereotype.Component;

/** Runs a {@code refresh}, which may name only the files that its caller's token reaches. */
@Component
final class RefreshTask implements TaskHandler {
  private static final String KIND = "refresh";

  private final Refresher refresher;
  private final ConversionRefresher conversions;
  private final Tasks tasks;
  private final CopyTask copies;
  private final StartChecksumsTask checksums;

  RefreshTask(
      Refresher refresher,
      ConversionRefresher conversions,
      Tasks tasks,
      CopyTask copies,
      StartChecksumsTask checksums) {
    this.copies = copies;
    this.checksums = checksums;
    this.conversions = conversions;
    this.refresher = refresher;
    this.tasks = tasks;
  }

  RefreshReport refresh(RefreshCall call) {
    RefreshReport report = call.getCopy() ? copies.copy(call.getEntry()) : followFiles(call);
    // The files of a frozen fork may have moved before their checksums could be taken.
    checksums.submitIfUnfinished(Handles.storageId(call.getEntry()));
    return report;
  }

  private RefreshReport followFiles(RefreshCall call) {
    var job = RefreshJob.newBuilder().setCall(call).setScope(Scope.current().encode()).build();
    Task task = Task.pending(KIND, call.getRequest().getToPrefix(), job.toByteString());
    RefreshReport files =
        tasks.run(Handles.storageId(call.getEntry()), task, RefreshReport.parser());
    return conversions.refresh(
        DatasetRef.of(call.getEntry()), Refresher.Move.of(call.getRequest()), files);
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return ConcurrencyClass.INGEST;
  }

  @Override
  public void run(Lease lease) {
    RefreshJob job = lease.payload(RefreshJob.parser());
    Caller user = Caller.current();
    new Caller(user.user(), user.traceId(), Scope.decode(job.getScope()))
        .context()
        .run(() -> run(job, lease));
  }

  @Override
  public void finish(Lease lease) {
    refresher.commit(
        DatasetRef.of(lease.payload(RefreshJob.parser()).getCall().getEntry()),
        lease.children().stream().map(child -> child.result(RefreshFindings.parser())).toList(),
        lease);
  }

  private void run(RefreshJob job, Lease lease) {
    DatasetRef dataset = DatasetRef.of(job.getCall().getEntry());
    Refresher.Move move = Refresher.Move.of(job.getCall().getRequest());
    List<Layer> layers = refresher.layers(dataset, job.getCall());
    if (job.getLayerIdsCount() > 0) {
      Set<Long> ids = Set.copyOf(job.getLayerIdsList());
      List<Layer> own = layers.stream().filter(layer -> ids.contains(layer.id())).toList();
      lease.succeed(refresher.check(own, move, lease).toByteString());
      return;
    }
    List<Task> children = JobParts.of(layers).stream().map(part -> child(job, part)).toList();
    if (children.isEmpty()) {
      refresher.commit(dataset, List.of(refresher.check(layers, move, lease)), lease);
    } else {
      lease.fork(children);
    }
  }

  private static Task child(RefreshJob job, List<Layer> layers) {
    RefreshJob.Builder part = job.toBuilder().addAllLayerIds(Lists.transform(layers, Layer::id));
    part.getCallBuilder().setMayMatchNothing(true);
    return Task.pending(KIND, "", part.build().toByteString()).weight(layers.size());
  }
}
