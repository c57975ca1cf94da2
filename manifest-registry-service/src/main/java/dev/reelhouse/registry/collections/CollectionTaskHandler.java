package dev.reelhouse.registry.collections;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.TaskHandler;
import java.util.Optional;
import java.util.function.ToLongFunction;

/**
 * Runs tasks whose payload names a collection. One whose collection is gone has nothing to do.
 *
 * @param heapBytes what to reserve for the work on a collection
 */
public record CollectionTaskHandler(
    String kind,
    ConcurrencyClass concurrency,
    CollectionStore collections,
    ToLongFunction<StoredCollection> heapBytes,
    Work work)
    implements TaskHandler {
  @FunctionalInterface
  public interface Work {
    void run(StoredCollection collection, long heapBytes, Lease lease);
  }

  @Override
  public long memoryBytes(Lease lease) {
    return find(lease).stream().mapToLong(heapBytes).sum();
  }

  @Override
  public void run(Lease lease) {
    try {
      find(lease).ifPresent(row -> work.run(row, heapBytes.applyAsLong(row), lease));
    } catch (ReelhouseException e) {
      if (find(lease).isPresent()) {
        throw e;
      }
    }
  }

  /** Work that forks tells by {@link Lease#children} that it is to finish. */
  @Override
  public void finish(Lease lease) {
    run(lease);
  }

  private Optional<StoredCollection> find(Lease lease) {
    return collections.find(CollectionTasks.collectionId(lease));
  }
}
