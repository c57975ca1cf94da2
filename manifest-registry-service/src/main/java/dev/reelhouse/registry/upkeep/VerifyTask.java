package dev.reelhouse.registry.upkeep;

import com.google.protobuf.ByteString;
import dev.reelhouse.proto.registry.VerifiedPart;
import dev.reelhouse.proto.registry.VerifyCall;
import dev.reelhouse.proto.tasks.VerifiedParts;
import dev.reelhouse.proto.tasks.VerifySlice;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import dev.reelhouse.tasks.TaskState;
import java.util.List;
import org.springframework.stereotype.Component;

/** Checks one dataset, or all storage, in slices that any replica takes. */
@Component
final class VerifyTask implements TaskHandler {
  private static final String KIND = "verify";
  private static final String SLICE_KIND = "verify-slice";

  private final StorageVerifier verifier;
  private final Tasks tasks;

  VerifyTask(StorageVerifier verifier, Tasks tasks) {
    this.verifier = verifier;
    this.tasks = tasks;
  }

  /** Waits for the check of one dataset, or with 0 of everything. */
  List<VerifiedPart> verify(long storageId, boolean full) {
    ByteString payload = VerifyCall.newBuilder().setFull(full).build().toByteString();
    Task task = Task.pending(KIND, storageId == 0 ? "All datasets" : "", payload);
    return tasks.run(storageId, task, VerifiedParts.parser()).getPartsList();
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return ConcurrencyClass.LIGHT;
  }

  @Override
  public void run(Lease lease) {
    lease.fork(
        verifier.slices(lease.storageId(), lease.payload(VerifyCall.parser()).getFull()).stream()
            .map(slice -> Task.pending(SLICE_KIND, "", slice.toByteString()))
            .toList());
  }

  @Override
  public void finish(Lease lease) {
    VerifiedParts.Builder all = VerifiedParts.newBuilder();
    int room = StorageVerifier.MAX_LISTED;
    for (TaskState child : lease.children()) {
      VerifiedPart.Builder part = child.result(VerifiedPart.parser()).toBuilder();
      List<String> listed = part.getReport().getProblemsList().stream().limit(room).toList();
      room -= listed.size();
      part.getReportBuilder().clearProblems().addAllProblems(listed);
      all.addParts(part);
    }
    lease.succeed(all.build().toByteString());
  }

  /** Checks one slice. */
  @Component
  static final class SliceTask implements TaskHandler {
    private final StorageVerifier verifier;

    SliceTask(StorageVerifier verifier) {
      this.verifier = verifier;
    }

    @Override
    public String kind() {
      return SLICE_KIND;
    }

    @Override
    public ConcurrencyClass concurrency() {
      return ConcurrencyClass.HEAVY;
    }

    @Override
    public void run(Lease lease) {
      VerifySlice slice = lease.payload(VerifySlice.parser());
      VerifiedPart.Builder part = VerifiedPart.newBuilder().setStorageId(slice.getStorageId());
      lease.succeed(part.setReport(verifier.verify(slice)).build().toByteString());
    }
  }
}
