package dev.reelhouse.registry.collections;

import dev.reelhouse.collections.IndexSettings;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.proto.collections.CollectionTask;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import java.time.Duration;
import java.util.UUID;
import org.springframework.stereotype.Component;

/** Decides when a collection is compacted and when it gets a graph, and submits those tasks. */
@Component
public final class CollectionTasks {
  /** Compactions and index updates are short, and must not queue behind long builds. */
  public static final ConcurrencyClass UPDATES = new ConcurrencyClass("index update", 0, 2);

  /**
   * Each build uses several cores. Maintenance waits for builds, so they share no slots with it.
   */
  public static final ConcurrencyClass BUILDS = new ConcurrencyClass("index build", 64 << 20, 2);

  /**
   * Nobody waits for a graph, and under steady writes one is always due. So graphs take no slot
   * from {@link #BUILDS}, and only one at a time holds its memory for minutes.
   */
  static final ConcurrencyClass GRAPHS = new ConcurrencyClass("graph build", BUILDS.bytesEach(), 1);

  static final String COMPACT = "compact-collection";
  static final String BUILD_GRAPH = "build-graph";
  static final String REBUILD = "rebuild-collection";

  /** With a collection's id, the mutex of the tasks that replace all its files. */
  static final String REWRITE_MUTEX = "rewrite-collection:";

  /** Waiting for a pause in the writes makes fewer, larger segments and graphs. */
  private static final Duration PAUSE = Duration.ofMillis(300);

  private static final long RECORDS_IN_A_PAUSE = 1_000;
  private static final long RECORDS_AT_ONCE = 10_000;
  private static final long WEIGHT_AT_ONCE = 32 << 20;
  private static final Duration IDLE = Duration.ofMinutes(10);
  private static final long VECTORS_FOR_A_GRAPH_AT_ONCE = 100_000;

  private final Tasks tasks;
  private final MemoryBudget budget;

  CollectionTasks(Tasks tasks, MemoryBudget budget) {
    this.tasks = tasks;
    this.budget = budget;
  }

  static boolean isCompactionDue(StoredCollection row) {
    return isTailFull(row)
        || (row.tailRecords() >= RECORDS_IN_A_PAUSE && hasPaused(row, PAUSE))
        || (row.tailRecords() > 0 && hasPaused(row, IDLE));
  }

  static boolean isGraphDue(StoredCollection row) {
    long awaiting = row.details().getAwaitingGraph();
    boolean settled =
        row.isIndex() || (row.tailRecords() < RECORDS_IN_A_PAUSE && hasPaused(row, PAUSE));
    return awaiting >= VECTORS_FOR_A_GRAPH_AT_ONCE || (awaiting > 0 && settled);
  }

  private static boolean isTailFull(StoredCollection row) {
    return row.tailRecords() >= RECORDS_AT_ONCE || row.tailWeight() >= WEIGHT_AT_ONCE;
  }

  private static boolean hasPaused(StoredCollection row, Duration pause) {
    return row.sinceLastWrite().compareTo(pause) >= 0;
  }

  /** Only a write that crosses a threshold submits a task. That task sees to the next ones. */
  void afterWrite(StoredCollection after, int records) {
    long before = after.tailRecords() - records;
    if (isTailFull(after)
        || (before < RECORDS_IN_A_PAUSE && after.tailRecords() >= RECORDS_IN_A_PAUSE)) {
      submitDue(after);
    }
  }

  /** Submits what is due now, and a compaction task to look again if something soon will be. */
  public void submitDue(StoredCollection row) {
    String key = row.id().toString();
    if (isGraphDue(row)) {
      tasks.submit(
          row.details().getDatasetStorageId(), rewriteTask(BUILD_GRAPH, row).key(key).system());
    }
    boolean graphAwaitsPause = row.details().getAwaitingGraph() > 0 && !isGraphDue(row);
    if (isCompactionDue(row) || row.tailRecords() >= RECORDS_IN_A_PAUSE || graphAwaitsPause) {
      tasks.submit(
          0,
          task(COMPACT, row).key(key).system().after(isCompactionDue(row) ? Duration.ZERO : PAUSE));
    }
  }

  /** Waits until all that the row counts as written is compacted. */
  void compact(StoredCollection row) {
    CollectionTask payload =
        CollectionTask.newBuilder()
            .setCollectionId(row.id().toString())
            .setThroughOffset(row.details().getLogEnd())
            .build();
    tasks.run(0, Task.pending(COMPACT, row.label(), payload.toByteString()).system());
  }

  /** Waits until every record is indexed anew. */
  void rebuild(StoredCollection row) {
    tasks.run(0, rewriteTask(REBUILD, row));
  }

  /** A task whose payload names the collection. */
  public static Task task(String kind, StoredCollection row) {
    return Task.pending(
        kind,
        row.label(),
        CollectionTask.newBuilder().setCollectionId(row.id().toString()).build().toByteString());
  }

  /** A task that replaces the collection's files. Two at once would undo each other's work. */
  public static Task rewriteTask(String kind, StoredCollection row) {
    return task(kind, row).mutex(REWRITE_MUTEX + row.id());
  }

  public static UUID collectionId(Lease lease) {
    return UUID.fromString(lease.payload(CollectionTask.parser()).getCollectionId());
  }

  /**
   * The heap for a task that puts up to this many vectors into graphs. With less it makes several.
   */
  public long buildHeapBytes(long vectors, IndexSettings settings) {
    long wanted = BUILDS.bytesEach() + vectors * settings.graphBytesPerVector();
    return Math.min(wanted, budget.workBytes() / 2);
  }
}
