package dev.reelhouse.catalog.tables;

import com.google.common.cache.CacheBuilder;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.Location;
import java.time.Duration;
import java.util.Collections;
import java.util.Set;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/**
 * Keeps the worker that all tables share, and confines a crash to the table that caused it.
 *
 * <p>The worker starts on first use. When it crashes, each call that was under way runs once more
 * in a worker of its own. A call that crashes that one too fails, and for a while its table's calls
 * stay out of the shared worker.
 */
@Component
final class LanceSupervisor implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(LanceSupervisor.class);

  private final long memoryBytes;
  private final Duration timeLimit;
  private final Set<Location> crashingTables =
      Collections.newSetFromMap(
          CacheBuilder.newBuilder()
              .expireAfterWrite(Duration.ofMinutes(10))
              .<Location, Boolean>build()
              .asMap());

  /** One at a time, because each worker takes memory and 200 MB of the temporary folder. */
  private final Lock isolated = new ReentrantLock(true);

  private final Lock starting = new ReentrantLock();
  private volatile @Nullable LanceProcess shared;

  LanceSupervisor(TableSettings settings, MemoryBudget budget) {
    memoryBytes = settings.workerMemoryBytes(budget);
    timeLimit = settings.workerTimeLimit();
  }

  /** Runs {@code work}, and again after a crash. So it must take up where it was cut off. */
  <T> T run(Location table, Function<LanceProcess, T> work) {
    if (!crashingTables.contains(table)) {
      try {
        return work.apply(shared());
      } catch (LanceProcess.Crashed e) {
        LOG.warn("The Lance worker ended during a call on {}: {}", table, e.reason.getMessage());
      }
    }
    Rpcs.lock(isolated);
    try (LanceProcess own = LanceProcess.start(memoryBytes, timeLimit)) {
      return work.apply(own);
    } catch (LanceProcess.Crashed e) {
      crashingTables.add(table);
      throw new ReelhouseException(
          e.reason.code(), e.reason.getMessage() + "; the table is " + table, e.reason);
    } finally {
      isolated.unlock();
    }
  }

  /** Lets a table back into the shared worker, after a change that may have repaired it. */
  void readmit(Location table) {
    crashingTables.remove(table);
  }

  LanceProcess shared() {
    if (shared instanceof LanceProcess running && running.isAlive()) {
      return running;
    }
    Rpcs.lock(starting);
    try {
      LanceProcess process = shared;
      if (process == null || !process.isAlive()) {
        close();
        process = LanceProcess.start(memoryBytes, timeLimit);
        shared = process;
        LanceWarmUp.run(process);
      }
      return process;
    } finally {
      starting.unlock();
    }
  }

  @Override
  public void close() {
    if (shared instanceof LanceProcess process) {
      process.close();
    }
  }
}
