package dev.reelhouse.registry.collections;

import com.google.protobuf.ByteString;
import dev.reelhouse.proto.collections.CollectionTask;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.time.Duration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The handlers of the tasks on collections. */
@Configuration(proxyBeanMethods = false)
class CollectionTaskHandlers {
  private static final String UPKEEP = "collection-upkeep";

  private final CollectionStore collections;
  private final CollectionTasks tasks;

  CollectionTaskHandlers(CollectionStore collections, CollectionTasks tasks) {
    this.collections = collections;
    this.tasks = tasks;
  }

  @Bean
  TaskHandler collectionCompaction(LogCompactor compactor) {
    return new CollectionTaskHandler(
        CollectionTasks.COMPACT,
        CollectionTasks.UPDATES,
        collections,
        _ -> 0,
        (row, _, lease) -> {
          long through = lease.payload(CollectionTask.parser()).getThroughOffset();
          // Beyond what was asked for, it makes one version, so that other collections get a turn.
          tasks.submitDue(
              compactor.compactWhile(
                  row,
                  now ->
                      now.logPosition() < through
                          || (now.version() == row.version()
                              && CollectionTasks.isCompactionDue(now))));
        });
  }

  @Bean
  TaskHandler graphBuilding(CollectionRewriter rewriter, DatasetIndexes indexes) {
    return new CollectionTaskHandler(
        CollectionTasks.BUILD_GRAPH,
        CollectionTasks.GRAPHS,
        collections,
        row -> row.isIndex() ? indexes.buildHeapBytes(row) : heapBytes(row),
        (row, heapBytes, lease) -> {
          if (CollectionTasks.isGraphDue(row) && row.isIndex()) {
            indexes.buildGraphs(row, heapBytes, lease);
          } else if (CollectionTasks.isGraphDue(row)) {
            rewriter.buildGraphs(row, heapBytes, lease);
          }
          collections.find(row.id()).ifPresent(tasks::submitDue);
        });
  }

  @Bean
  TaskHandler collectionRebuilding(CollectionRewriter rewriter) {
    return new CollectionTaskHandler(
        CollectionTasks.REBUILD,
        CollectionTasks.BUILDS,
        collections,
        this::heapBytes,
        rewriter::rebuild);
  }

  /** Expires versions, and submits what is due by age or was left undone by a failure. */
  @Bean
  TaskHandler collectionUpkeep(Tasks queue, VersionHistory history) {
    queue.declareRoutine(
        Task.pending(UPKEEP, "collections", ByteString.EMPTY).key(UPKEEP), Duration.ofMinutes(1));
    return TaskHandler.of(
        UPKEEP,
        ConcurrencyClass.LIGHT,
        _ -> {
          history.expire();
          collections.unfinished().forEach(tasks::submitDue);
        });
  }

  /** A collection has at most as many records as were ever written to it. */
  private long heapBytes(StoredCollection row) {
    return tasks.buildHeapBytes(row.details().getLogEnd(), row.settings());
  }
}
