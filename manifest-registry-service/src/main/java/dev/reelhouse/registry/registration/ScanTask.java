package dev.reelhouse.registry.registration;

import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.datasets.RemovedSources;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.tasks.PendingUnregistrations;
import dev.reelhouse.rrd.IndexedFile;
import dev.reelhouse.rrd.RrdFile;
import dev.reelhouse.service.Handles;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import org.springframework.stereotype.Component;

/** Registers a large file that has no usable footer. Its payload is a call with that one source. */
@Component
final class ScanTask implements TaskHandler {
  private final ObjectStore store;
  private final Sources sources;
  private final Snapshots snapshots;
  private final Commits commits;
  private final Packs packs;
  private final LayerRows rows;
  private final PendingUnregistrations unregistrations;
  private final RemovedSources removed;

  ScanTask(
      ObjectStore store,
      Sources sources,
      Snapshots snapshots,
      Commits commits,
      Packs packs,
      LayerRows rows,
      PendingUnregistrations unregistrations,
      RemovedSources removed) {
    this.store = store;
    this.sources = sources;
    this.snapshots = snapshots;
    this.commits = commits;
    this.packs = packs;
    this.rows = rows;
    this.unregistrations = unregistrations;
    this.removed = removed;
  }

  @Override
  public String kind() {
    return Registrar.TASK_KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return ConcurrencyClass.INGEST;
  }

  @Override
  public void run(Lease lease) {
    RegisterCall call = lease.payload(RegisterCall.parser());
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Source source =
        sources
            .expand(
                dataset,
                call.getDataSourcesList().stream().map(sources::fromStored).toList(),
                _ -> true)
            .getFirst();
    IndexedFile file = RrdFile.open(store, sources.resolve(source)).scan(lease::check);
    Snapshot snapshot = snapshots.current(dataset);
    DuplicatePolicy duplicates = DuplicatePolicy.of(call, snapshot, removed);
    List<Candidate> candidates;
    try (NewLayers layers = new NewLayers(packs)) {
      candidates =
          new SourceReader(store, sources, dataset, snapshot, duplicates, layers)
              .toCandidates(source, file);
      layers.finish();
    }
    commits.commit(
        dataset,
        Registrar.TASK_KIND,
        draft -> {
          for (Candidate candidate : candidates) {
            if (isWithdrawn(lease, call, candidate)) {
              candidate.withdraw();
            }
          }
          Candidate.admit(candidates, new LayerRules(dataset, duplicates), draft);
          boolean failed = candidates.stream().anyMatch(candidate -> candidate.failure != null);
          String message =
              candidates.stream()
                  .map(Candidate::message)
                  .filter(Objects::nonNull)
                  .collect(Collectors.joining("\n"));
          lease.end(
              failed ? Task.Status.FAILED : Task.Status.SUCCESS,
              message.isEmpty() ? null : message);
        });
  }

  /** Its place was unregistered, or went to a later layer that has since been taken away. */
  private boolean isWithdrawn(Lease lease, RegisterCall call, Candidate candidate) {
    String layer = candidate.source.layer();
    return !candidate.segmentId.isEmpty()
        && (unregistrations.covers(lease, candidate.segmentId, layer)
            || rows.lastRegisteredOfRemoved(
                    Handles.storageId(call.getEntry()),
                    call.getAcceptedAtRevision(),
                    candidate.segmentId,
                    layer)
                > call.getAcceptedAtNanos());
  }
}
