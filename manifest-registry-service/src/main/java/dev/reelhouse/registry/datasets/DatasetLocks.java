package dev.reelhouse.registry.datasets;

import com.google.common.util.concurrent.Striped;
import dev.reelhouse.service.Rpcs;
import java.util.concurrent.locks.Lock;

/** A lock for each dataset, within this JVM. A wait ends when its call is cancelled. */
final class DatasetLocks {
  interface Locked extends AutoCloseable {
    @Override
    void close();
  }

  private final Striped<Lock> locks = Striped.lazyWeakLock(1 << 16);

  Locked lock(long storageId) {
    Lock lock = locks.get(storageId);
    Rpcs.lock(lock);
    return lock::unlock;
  }
}
