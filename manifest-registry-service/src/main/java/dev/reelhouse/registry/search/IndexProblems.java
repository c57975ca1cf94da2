package dev.reelhouse.registry.search;

import com.github.benmanes.caffeine.cache.Cache;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.collections.CollectionVersions;
import dev.reelhouse.registry.collections.StoredCollection;
import java.util.Map;
import java.util.UUID;
import org.springframework.stereotype.Component;

/** The layers of which an index has left values out. Every search asks, so they are cached. */
@Component
final class IndexProblems {
  private static final int BYTES_PER_PROBLEM = 400;

  private record Key(UUID id, long version) {}

  private final CollectionVersions versions;
  private final Cache<Key, Map<Long, String>> cache;

  IndexProblems(CollectionVersions versions, MemoryBudget budget) {
    this.versions = versions;
    this.cache =
        budget.cache("index problems", (_, problems) -> (problems.size() + 1L) * BYTES_PER_PROBLEM);
  }

  /** By layer id. Call it within {@link CollectionVersions#retrying}. */
  Map<Long, String> of(StoredCollection index) {
    return cache.get(
        new Key(index.id(), index.version()),
        _ -> Map.copyOf(IndexBuilder.contents(versions.current(index)).getProblemsMap()));
  }

  static String warning(int layers, String example) {
    return "Hits may be missing: the index left out values of %d %s, which `reelhouse index ls` names. %s"
        .formatted(layers, layers == 1 ? "layer" : "layers", example);
  }
}
