package dev.reelhouse.registry.history;

import dev.reelhouse.proto.registry.RefreshCall;
import dev.reelhouse.proto.tasks.RefreshJob;
import dev.reelhouse.proto.versions.RefreshReport;
import dev.reelhouse.registry.checksums.StartChecksumsTask;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Scope;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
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
    RefreshCall call = job.getCall();
    Caller user = Caller.current();
    new Caller(user.user(), user.traceId(), Scope.decode(job.getScope()))
        .context()
        .run(() -> refresher.refresh(DatasetRef.of(call.getEntry()), call, lease));
  }
}
