package dev.reelhouse.registry.erase;

import dev.reelhouse.proto.erase.ErasureJob;
import dev.reelhouse.proto.erase.ErasureOutcome;
import dev.reelhouse.registry.datasets.DatasetCleanup;
import dev.reelhouse.registry.datasets.ErasedSegments;
import dev.reelhouse.registry.datasets.ForkRows;
import dev.reelhouse.registry.derived.DerivedDataPurge;
import dev.reelhouse.registry.search.IndexPurge;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.registry.upkeep.ObjectPurge;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Set;
import org.springframework.stereotype.Component;

/**
 * The registry's part of an erasure. Each step looks for what is left to do, so after a crash the
 * task starts again from the first.
 */
@Component
final class EraseTask implements TaskHandler {
  private static final String KIND = "erase-segments";
  private static final ConcurrencyClass ERASURES = new ConcurrencyClass("erasure", 16 << 20, 1);
  private static final int STEPS = 5;

  private final RowEraser rows;
  private final SourceRows sources;
  private final Mentions mentions;
  private final FileEraser files;
  private final IndexPurge indexes;
  private final DerivedDataPurge derived;
  private final ObjectPurge objects;
  private final StorageEraser storage;
  private final DatasetCleanup cleanup;
  private final ErasedSegments tombstones;
  private final ForkRows forks;
  private final Tasks tasks;

  EraseTask(
      RowEraser rows,
      SourceRows sources,
      Mentions mentions,
      FileEraser files,
      IndexPurge indexes,
      DerivedDataPurge derived,
      ObjectPurge objects,
      StorageEraser storage,
      DatasetCleanup cleanup,
      ErasedSegments tombstones,
      ForkRows forks,
      Tasks tasks) {
    this.rows = rows;
    this.sources = sources;
    this.mentions = mentions;
    this.files = files;
    this.indexes = indexes;
    this.derived = derived;
    this.objects = objects;
    this.storage = storage;
    this.cleanup = cleanup;
    this.tombstones = tombstones;
    this.forks = forks;
    this.tasks = tasks;
  }

  /** Waits for the task. As a system task, it cannot be cancelled halfway. */
  ErasureOutcome erase(ErasureJob job) {
    Task task = Task.pending(KIND, "", job.toByteString()).mutex(ObjectPurge.MUTEX).system();
    return tasks.run(0, task, ErasureOutcome.parser());
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return ERASURES;
  }

  @Override
  public void run(Lease lease) {
    ErasureJob job = lease.payload(ErasureJob.parser());
    for (ErasureJob.Family family : job.getFamiliesList()) {
      rows.erase(Set.copyOf(family.getStorageIdsList()), family.getSegmentIdsList(), lease);
    }
    lease.progress(1, STEPS);
    Set<ErasedSource> erased = new LinkedHashSet<>(sources.pending());
    for (ErasureJob.UnusedUpload upload : job.getUnusedUploadsList()) {
      erased.add(new ErasedSource(sources.toUrl(upload.getPath()), upload.getRecordingId(), false));
    }
    for (ErasureJob.Family family : job.getFamiliesList()) {
      Set<String> names = new HashSet<>(family.getSegmentIdsList());
      erased.forEach(source -> names.add(sources.toStored(source.url())));
      mentions.awaitTasks(datasets(family), names);
      mentions.redactTasks(datasets(family), names);
      mentions.redactNotes(datasets(family), family.getSegmentIdsList());
    }
    lease.progress(2, STEPS);
    files.erase(erased, lease);
    sources.clearPending();
    lease.progress(3, STEPS);
    ErasureOutcome.Builder outcome = ErasureOutcome.newBuilder();
    Set<Long> all = new HashSet<>();
    for (ErasureJob.Family family : job.getFamiliesList()) {
      Set<Long> datasets = purge(family);
      all.addAll(datasets);
      outcome
          .addFamiliesBuilder()
          .addAllStorageIds(tombstones.holders(datasets, family.getSegmentIdsList()));
    }
    var _ = cleanup.deleteUnusedSchemas();
    lease.progress(4, STEPS);
    lease.succeed(outcome.addAllRemaining(storage.erase(all)).build().toByteString());
  }

  /** A fork that is made meanwhile shares the index files that its source has at that moment. */
  private Set<Long> purge(ErasureJob.Family family) {
    Set<Long> done = new HashSet<>();
    for (Set<Long> now = datasets(family); !done.containsAll(now); now = datasets(family)) {
      now.stream().filter(done::add).forEach(id -> indexes.purge(id, family.getSegmentIdsList()));
    }
    objects.rewritePacks(done);
    derived.rewriteObjects(done);
    return done;
  }

  private Set<Long> datasets(ErasureJob.Family family) {
    return forks.family(Set.copyOf(family.getStorageIdsList()));
  }
}
