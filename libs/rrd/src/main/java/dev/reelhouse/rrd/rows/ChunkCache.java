package dev.reelhouse.rrd.rows;

import com.github.benmanes.caffeine.cache.Cache;
import dev.reelhouse.common.memory.MemoryBudget;
import java.util.function.UnaryOperator;

/** Decoded chunks that all queries share, up to a size. */
public final class ChunkCache {
  final Cache<ChunkRef.Key, DecodedChunk> chunks;
  final SourceChecks sources = new SourceChecks();

  public ChunkCache(MemoryBudget budget, long maxBytes) {
    chunks =
        budget.cache("chunks", maxBytes, (_, chunk) -> chunk.weight(), UnaryOperator.identity());
  }

  /** A cache outside the server's budget, such as one of no bytes. */
  public ChunkCache(long maxBytes) {
    this(MemoryBudget.unlimited(), maxBytes);
  }
}
