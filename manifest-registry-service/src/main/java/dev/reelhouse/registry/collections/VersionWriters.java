package dev.reelhouse.registry.collections;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.reelhouse.collections.Workspace;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.service.Rpcs;
import java.util.UUID;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.UnaryOperator;
import org.springframework.stereotype.Component;

/**
 * Lets one thread of this replica at a time bring a collection up to date, so that many searches or
 * writers do not all do the same work. Graphs and rebuilds are made without this lock, and take it
 * only to commit. Between replicas, the first commit wins.
 */
@Component
public final class VersionWriters {
  private final CollectionStore collections;
  private final CollectionVersions versions;
  private final MemoryAccount memory;
  private final LoadingCache<UUID, Lock> locks =
      Caffeine.newBuilder().weakValues().build(_ -> new ReentrantLock());

  VersionWriters(CollectionStore collections, CollectionVersions versions, MemoryBudget budget) {
    this.collections = collections;
    this.versions = versions;
    this.memory = budget.account("index updates", budget.heapBytes() / 4);
  }

  /** Runs an update on the collection's newest row, and again if another replica commits first. */
  public StoredCollection update(UUID id, UnaryOperator<StoredCollection> update) {
    Lock lock = locks.get(id);
    Rpcs.lock(lock);
    try {
      return versions.retrying(collections.get(id), update);
    } finally {
      lock.unlock();
    }
  }

  /** The heap for an update that holds this much of its input at once. No long build shares it. */
  public Reservation reserve(long inputBytes) {
    return memory.reserve(Math.min(Workspace.MIN_HEAP_BYTES + inputBytes, memory.limitBytes()));
  }

  /** The most input that an update should hold at once. */
  long maxInputBytes() {
    return Math.min(64 << 20, memory.limitBytes() / 3);
  }
}
