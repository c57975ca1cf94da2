package dev.reelhouse.catalog.tables;

import dev.reelhouse.common.memory.MemoryBudget;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.unit.DataSize;

/**
 * Settings of tables.
 *
 * @param writeMemory the rows that writes may hold in memory together; by default, a quarter of the
 *     heap
 * @param keepDeleted how long the files of a deleted managed table stay, for scans that are under
 *     way and for backups of the database that still name it
 * @param workerMemory the memory at which the Lance worker is killed; by default 2 GiB, or six
 *     times the write memory if that is more
 * @param workerTimeLimit how long the worker may stay silent during a call before it is killed
 */
@ConfigurationProperties("reelhouse.tables")
record TableSettings(
    @Nullable DataSize writeMemory,
    @DefaultValue("7d") Duration keepDeleted,
    @Nullable DataSize workerMemory,
    @DefaultValue("5m") Duration workerTimeLimit) {
  long writeMemoryBytes(MemoryBudget budget) {
    return writeMemory == null ? budget.heapBytes() / 4 : writeMemory.toBytes();
  }

  long workerMemoryBytes(MemoryBudget budget) {
    return workerMemory == null
        ? Math.max(2L << 30, 6 * writeMemoryBytes(budget))
        : workerMemory.toBytes();
  }
}
