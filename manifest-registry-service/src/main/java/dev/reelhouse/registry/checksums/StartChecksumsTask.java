package dev.reelhouse.registry.checksums;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.google.protobuf.ByteString;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.derived.DerivedData;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/**
 * Lists a frozen fork's layers and starts the job for their checksums, so that forking is quick.
 */
@Component
public final class StartChecksumsTask implements TaskHandler {
  private static final String KIND = "start-checksums";

  private final ContentChecksums checksums;
  private final LayerDigestDao digests;
  private final DerivedData derived;
  private final Heads heads;
  private final LayerRows layers;
  private final Tasks tasks;

  StartChecksumsTask(
      ContentChecksums checksums,
      LayerDigestDao digests,
      DerivedData derived,
      Heads heads,
      LayerRows layers,
      Tasks tasks) {
    this.checksums = checksums;
    this.digests = digests;
    this.derived = derived;
    this.heads = heads;
    this.layers = layers;
    this.tasks = tasks;
  }

  /**
   * Submits it for one dataset, or with null for each, if that is frozen and lacks checksums. It
   * joins the current transaction, and returns for how many datasets it was submitted.
   */
  @CanIgnoreReturnValue
  public int submitIfUnfinished(@Nullable Long storageId) {
    List<Long> forks = digests.unfinishedForks(storageId);
    for (long fork : forks) {
      tasks.submit(
          fork, Task.pending(KIND, "", ByteString.EMPTY).key(Long.toString(fork)).system());
    }
    return forks.size();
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
    long fork = lease.storageId();
    if (!heads.live(fork).isEmpty()) {
      var _ = derived.start(fork, checksums, layers.added(fork, 0, heads.read(fork).revision()));
    }
  }
}
