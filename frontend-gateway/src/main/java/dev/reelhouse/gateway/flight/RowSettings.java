package dev.reelhouse.gateway.flight;

import dev.reelhouse.common.memory.MemoryBudget;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.util.unit.DataSize;

/**
 * Row queries.
 *
 * @param cacheSize the most that decoded chunks take of the shared caches; a quarter of the heap if
 *     unset
 */
@ConfigurationProperties("reelhouse.rows")
record RowSettings(@Nullable DataSize cacheSize) {
  long cacheBytes(MemoryBudget budget) {
    return cacheSize == null ? budget.heapBytes() / 4 : cacheSize.toBytes();
  }
}
