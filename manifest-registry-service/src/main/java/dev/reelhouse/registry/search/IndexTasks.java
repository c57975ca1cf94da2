package dev.reelhouse.registry.search;

import com.google.protobuf.ByteString;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.proto.collections.CreateIndexTask;
import dev.reelhouse.proto.collections.RewriteIndexesTask;
import dev.reelhouse.registry.collections.CollectionStore;
import dev.reelhouse.registry.collections.CollectionTaskHandler;
import dev.reelhouse.registry.collections.CollectionTasks;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.time.Duration;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The tasks on the indexes of datasets: submits them, and has their handlers. */
@Configuration(proxyBeanMethods = false)
class IndexTasks {
  private static final Logger LOG = LoggerFactory.getLogger(IndexTasks.class);

  private static final String CREATE = "create-index";
  private static final String REWRITE_ALL = "rewrite-indexes";
  private static final String REBUILD = "rebuild-index";
  private static final String OPTIMIZE = "optimize-index";
  private static final String FOLLOW = "update-index";
  private static final String FIND_BEHIND = "find-stale-indexes";
  private static final Duration CHECK_INTERVAL = Duration.ofSeconds(2);
  private static final Duration IDLE_INTERVAL = Duration.ofMinutes(1);

  private final Tasks tasks;
  private final CollectionStore collections;
  private final SearchIndexes indexes;
  private final IndexCreator creator;

  IndexTasks(
      Tasks tasks, CollectionStore collections, SearchIndexes indexes, IndexCreator creator) {
    this.tasks = tasks;
    this.collections = collections;
    this.indexes = indexes;
    this.creator = creator;
  }

  /** Checks the request, and returns the id of the task that makes the index. */
  String create(DatasetRef dataset, CreateIndexTask request) {
    IndexSpec spec = creator.plan(dataset, request);
    String mutex = CREATE + ":" + dataset.storageId() + ":" + spec.column().getName();
    return tasks.submit(
        dataset.storageId(),
        Task.pending(CREATE, spec.label(), request.toByteString()).mutex(mutex));
  }

  /** Returns the id of the task that builds each index of a dataset anew from the recordings. */
  String rebuild(DatasetRef dataset) {
    return rewriteAll(dataset, "rebuild search indexes", true);
  }

  /** The same for merging each index, and trying its layers with problems again. */
  String optimize(DatasetRef dataset) {
    return rewriteAll(dataset, "optimize search indexes", false);
  }

  private String rewriteAll(DatasetRef dataset, String subject, boolean rebuild) {
    ByteString payload = RewriteIndexesTask.newBuilder().setRebuild(rebuild).build().toByteString();
    return tasks.submit(dataset.storageId(), Task.pending(REWRITE_ALL, subject, payload));
  }

  @Bean
  TaskHandler indexCreation(MemoryBudget budget) {
    Consumer<Lease> create =
        lease -> {
          creator.create(lease.payload(CreateIndexTask.parser()), heapBytes(budget), lease);
          tasks.schedule(0, findBehindTask().after(CHECK_INTERVAL), CHECK_INTERVAL);
        };
    return TaskHandler.of(CREATE, CollectionTasks.BUILDS, create, create);
  }

  @Bean
  TaskHandler indexPartBuilding(IndexParts parts, MemoryBudget budget) {
    return TaskHandler.of(
        IndexParts.KIND, CollectionTasks.BUILDS, lease -> parts.build(heapBytes(budget), lease));
  }

  private static long heapBytes(MemoryBudget budget) {
    return Math.min(CollectionTasks.BUILDS.bytesEach(), budget.workBytes() / 2);
  }

  @Bean
  TaskHandler indexesRewriting() {
    return TaskHandler.of(
        REWRITE_ALL,
        CollectionTasks.UPDATES,
        lease -> {
          String kind =
              lease.payload(RewriteIndexesTask.parser()).getRebuild() ? REBUILD : OPTIMIZE;
          lease.fork(
              indexes.list(DatasetRef.withoutEntry(lease.storageId())).stream()
                  .map(index -> CollectionTasks.rewriteTask(kind, index))
                  .toList());
        });
  }

  @Bean
  TaskHandler indexRebuilding(IndexRewriter rewriter) {
    return new CollectionTaskHandler(
        REBUILD, CollectionTasks.BUILDS, collections, rewriter::heapBytes, rewriter::rebuild);
  }

  @Bean
  TaskHandler indexOptimizing(IndexRewriter rewriter) {
    return new CollectionTaskHandler(
        OPTIMIZE, CollectionTasks.BUILDS, collections, rewriter::heapBytes, rewriter::optimize);
  }

  @Bean
  TaskHandler indexFollowing() {
    return new CollectionTaskHandler(
        FOLLOW,
        CollectionTasks.UPDATES,
        collections,
        _ -> 0,
        (index, _, lease) -> {
          try {
            indexes.followOrDrop(index);
          } catch (ReelhouseException e) {
            // Were the task to end, the next check would submit it again within seconds.
            LOG.warn("Cannot update the {}: {}", index.label(), e.getMessage());
            lease.postpone(IDLE_INTERVAL);
          }
        });
  }

  @Bean
  TaskHandler staleIndexFinding() {
    tasks.declareRoutine(findBehindTask(), CHECK_INTERVAL);
    return TaskHandler.of(
        FIND_BEHIND,
        ConcurrencyClass.LIGHT,
        lease -> {
          for (StoredCollection index : collections.indexesBehind()) {
            tasks.submit(
                index.details().getDatasetStorageId(),
                CollectionTasks.task(FOLLOW, index).key(index.id().toString()).system());
          }
          lease.repeatAfter(collections.hasIndexes() ? CHECK_INTERVAL : IDLE_INTERVAL);
        });
  }

  private static Task findBehindTask() {
    return Task.pending(FIND_BEHIND, "search indexes", ByteString.EMPTY).key(FIND_BEHIND);
  }
}
