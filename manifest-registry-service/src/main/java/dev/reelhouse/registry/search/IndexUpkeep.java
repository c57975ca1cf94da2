package dev.reelhouse.registry.search;

import dev.reelhouse.registry.collections.CollectionStore;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.registry.upkeep.Upkeep;
import dev.reelhouse.registry.upkeep.UpkeepPlan;
import io.grpc.Context;
import java.util.List;
import java.util.function.Consumer;
import org.springframework.stereotype.Component;

/** Optimizes or rebuilds search indexes when maintenance asks for it. */
@Component
final class IndexUpkeep implements Upkeep {
  private final CollectionStore collections;
  private final IndexTasks indexTasks;
  private final Tasks tasks;

  IndexUpkeep(CollectionStore collections, IndexTasks indexTasks, Tasks tasks) {
    this.collections = collections;
    this.indexTasks = indexTasks;
    this.tasks = tasks;
  }

  @Override
  public void run(UpkeepPlan plan, Consumer<String> report) {
    boolean rebuild = plan.request().getRebuildIndexes();
    if (!rebuild && !plan.request().getOptimizeIndexes()) {
      return;
    }
    List<StoredCollection> indexes =
        plan.dataset() == null ? collections.allIndexes() : collections.indexesOf(plan.dataset());
    List<String> taskIds =
        indexes.stream()
            .map(SearchIndexes::datasetOf)
            .distinct()
            .map(rebuild ? indexTasks::rebuild : indexTasks::optimize)
            .toList();
    try {
      taskIds.forEach(tasks::await);
    } finally {
      if (Context.current().isCancelled()) {
        tasks.cancelInAnyScope(taskIds);
      }
    }
    report.accept(
        "%s %d search indexes".formatted(rebuild ? "Rebuilt" : "Optimized", indexes.size()));
  }
}
