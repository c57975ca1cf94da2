package dev.reelhouse.registry.history;

import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.versions.RefreshReport;
import dev.reelhouse.registry.api.FileChecks;
import dev.reelhouse.registry.checksums.ContentChecksums;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.springframework.stereotype.Component;

/**
 * Copies a frozen fork's files into managed storage, byte for byte, and points its layers there.
 */
@Component
final class CopyTask implements TaskHandler {
  private static final String KIND = "copy";

  /** A crash loses the work since the last commit. */
  private static final int FILES_PER_COMMIT = 1000;

  private static final long BYTES_PER_COMMIT = 1L << 30;
  private static final int PARALLEL_COPIES = 8;

  private record Copy(RegisteredFile file, long objectId) {}

  private final Snapshots snapshots;
  private final Commits commits;
  private final ContentChecksums checksums;
  private final ManagedObjects objects;
  private final ObjectStore store;
  private final Tasks tasks;

  CopyTask(
      Snapshots snapshots,
      Commits commits,
      ContentChecksums checksums,
      ManagedObjects objects,
      ObjectStore store,
      Tasks tasks) {
    this.snapshots = snapshots;
    this.commits = commits;
    this.checksums = checksums;
    this.objects = objects;
    this.store = store;
    this.tasks = tasks;
  }

  /**
   * Waits for the copy. A file that cannot be copied is listed, and its layers stay as they are.
   */
  RefreshReport copy(DatasetHandle dataset) {
    long storageId = DatasetRef.of(dataset).storageId();
    Task task = Task.pending(KIND, "", dataset.toByteString()).mutex(KIND + ":" + storageId);
    return tasks.run(storageId, task, RefreshReport.parser());
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return ConcurrencyClass.HEAVY;
  }

  @Override
  public void run(Lease lease) {
    DatasetRef dataset = DatasetRef.of(lease.payload(DatasetHandle.parser()));
    Snapshot snapshot = snapshots.current(dataset);
    // Files in managed storage have no tag. A file may hold several layers, and is copied once.
    Map<StoredObject, List<Layer>> files =
        Snapshot.layersOf(snapshot.segments().values()).stream()
            .filter(layer -> layer.objectId() == 0 && !layer.file().etag().isEmpty())
            .collect(
                Collectors.groupingBy(
                    layer -> new LayerFile(layer.file()).object(),
                    LinkedHashMap::new,
                    Collectors.toList()));
    RefreshReport.Builder report = RefreshReport.newBuilder().setRevision(snapshot.revision());
    List<List<Layer>> group = new ArrayList<>();
    long bytes = 0;
    int seen = 0;
    for (List<Layer> sameFile : files.values()) {
      group.add(sameFile);
      bytes += sameFile.getFirst().file().size();
      if (++seen == files.size() || group.size() == FILES_PER_COMMIT || bytes >= BYTES_PER_COMMIT) {
        lease.progress(seen - group.size(), files.size());
        copyAndCommit(dataset, group, lease, report);
        group.clear();
        bytes = 0;
      }
    }
    lease.succeed(report.build().toByteString());
  }

  private void copyAndCommit(
      DatasetRef dataset, List<List<Layer>> files, Lease lease, RefreshReport.Builder report) {
    Map<Long, Copy> copies = new ConcurrentHashMap<>();
    AtomicLong ids = new AtomicLong(RandomIds.next());
    List<String> problems =
        FileChecks.failures(
            files,
            PARALLEL_COPIES,
            sameFile -> sameFile.getFirst().describe(),
            sameFile -> {
              ManagedObject object = upload(sameFile.getFirst().file());
              long size = sameFile.getFirst().file().size();
              var stored = new StoredObject(objects.locate(object), size, "", null);
              for (Layer layer : sameFile) {
                RegisteredFile copy =
                    layer.file().foundIn(stored).withLayerId(ids.incrementAndGet());
                check(layer, copy);
                copies.put(layer.id(), new Copy(copy, object.id()));
              }
            });
    Snapshot after =
        commits.commitEvenIfFrozen(
            dataset,
            KIND,
            draft -> {
              lease.fence();
              for (List<Layer> sameFile : files) {
                for (Layer layer : sameFile) {
                  // A layer that was moved or removed meanwhile is left alone.
                  if (draft.snapshot().layer(layer.segmentId(), layer.name()) instanceof Layer now
                      && copies.get(now.id()) instanceof Copy copy) {
                    draft.relocateToCopy(now, copy.file(), copy.objectId());
                  }
                }
              }
              report.setCopied(report.getCopied() + draft.changes().layersAdded());
            });
    report
        .setRevision(after.revision())
        .setRefused(report.getRefused() + files.stream().mapToInt(List::size).sum() - copies.size())
        .addAllProblems(
            problems.stream().limit(Refresher.MAX_PROBLEMS - report.getProblemsCount()).toList());
  }

  /** The fault is most likely the original's, so the message names that. */
  private void check(Layer layer, RegisteredFile copy) {
    try {
      checksums.check(layer, copy);
    } catch (ReelhouseException e) {
      throw new ReelhouseException(
          e.code(), e.getMessage() + ", the copy of " + layer.file().url(), e);
    }
  }

  private ManagedObject upload(RegisteredFile file) {
    Path staged = objects.stage();
    try {
      try (OutputStream out = Files.newOutputStream(staged)) {
        new LayerFile(file).copyTo(store, out, Rpcs::checkNotCancelled);
      }
      ManagedObject object = ManagedObject.of(RandomIds.next(), "recordings", "rrd");
      var _ = objects.put(object, staged);
      return object;
    } catch (IOException e) {
      throw ManagedObjects.stagingFailed(e);
    } finally {
      ManagedObjects.discard(staged);
    }
  }
}
