package dev.reelhouse.catalog.entries;

import dev.reelhouse.catalog.tasks.CatalogTasks;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.DatasetCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import io.grpc.StatusRuntimeException;
import java.time.Duration;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.dao.DataAccessException;
import org.springframework.stereotype.Component;

/**
 * Tells the registry to drop a deleted dataset, until it has. The task is stored in the transaction
 * that deletes the entry, so no crash leaves a dataset behind. Its payload is the dataset's handle.
 */
@Component
final class DropTask implements TaskHandler {
  private static final Logger LOG = LoggerFactory.getLogger(DropTask.class);
  private static final String KIND = "drop";
  private static final Duration DEADLINE = Duration.ofSeconds(5);
  private static final Duration LONGEST_FORK = Duration.ofHours(1);

  /** Its own, because drops fill their slots while the registry is down. */
  private static final ConcurrencyClass DROPS = new ConcurrencyClass("drop", 0, 2);

  private final CatalogTasks tasks;
  private final ManifestRegistryServiceGrpc.ManifestRegistryServiceBlockingStub registry;

  DropTask(CatalogTasks tasks, InternalChannels channels) {
    this.tasks = tasks;
    this.registry = ManifestRegistryServiceGrpc.newBlockingStub(channels.registry());
  }

  /** Call it in the transaction that deletes the entries, and {@link #attempt} after it. */
  void add(List<DatasetHandle> datasets) {
    datasets.forEach(dataset -> submit(dataset, DEADLINE));
  }

  /** Drops the datasets within the call that deleted them, if the registry answers. */
  void attempt(List<DatasetHandle> datasets) {
    try {
      for (DatasetHandle dataset : datasets) {
        drop(dataset);
        var _ = tasks.withdraw(KIND, key(dataset));
      }
    } catch (StatusRuntimeException | DataAccessException e) {
      warn(e);
    }
  }

  /** For datasets that a fork is about to fill: they are dropped if no entry follows in time. */
  void hold(List<DatasetHandle> datasets) {
    datasets.forEach(dataset -> submit(dataset, LONGEST_FORK));
  }

  /** Keeps held datasets. Call it in the transaction that creates their entries. */
  void cancel(List<DatasetHandle> datasets) {
    if (!datasets.stream().allMatch(dataset -> tasks.withdraw(KIND, key(dataset)))) {
      throw new ReelhouseException(
          ErrorCode.DEADLINE_EXCEEDED, "The fork took too long and was given up");
    }
  }

  /** Lets the drops of held datasets go ahead, unless their entries were created after all. */
  void release(List<DatasetHandle> datasets) {
    datasets.forEach(dataset -> tasks.startNow(KIND, key(dataset)));
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return DROPS;
  }

  @Override
  public void run(Lease lease) {
    try {
      drop(lease.payload(DatasetHandle.parser()));
    } catch (StatusRuntimeException e) {
      warn(e);
      lease.postpone(DEADLINE);
    }
  }

  private void submit(DatasetHandle dataset, Duration delay) {
    Task task = Task.pending(KIND, "A deleted dataset", dataset.toByteString());
    tasks.submit(Handles.storageId(dataset), task.key(key(dataset)).after(delay).system());
  }

  private void drop(DatasetHandle dataset) {
    registry
        .withDeadlineAfter(DEADLINE)
        .dropDataset(DatasetCall.newBuilder().setEntry(dataset).build());
  }

  private static String key(DatasetHandle dataset) {
    return Long.toString(Handles.storageId(dataset));
  }

  private static void warn(RuntimeException e) {
    LOG.warn("A deleted dataset is not dropped yet, and will be tried again: {}", e.toString());
  }
}
