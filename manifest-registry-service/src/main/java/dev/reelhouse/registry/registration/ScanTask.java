package dev.reelhouse.registry.registration;

import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.RemovedSources;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.rrd.IndexedFile;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.TaskHandler;
import java.util.List;
import org.springframework.stereotype.Component;

/** Registers a large file that has no usable footer. Its payload is a call with that one source. */
@Component
final class ScanTask implements TaskHandler {
  private final ObjectStore store;
  private final Sources sources;
  private final Snapshots snapshots;
  private final DeferredCommits commits;
  private final Packs packs;
  private final RemovedSources removed;

  ScanTask(
      ObjectStore store,
      Sources sources,
      Snapshots snapshots,
      DeferredCommits commits,
      Packs packs,
      RemovedSources removed) {
    this.store = store;
    this.sources = sources;
    this.snapshots = snapshots;
    this.commits = commits;
    this.packs = packs;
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
                _ -> true,
                _ -> {})
            .getFirst();
    IndexedFile file = sources.openRrd(source).scan(lease::progress);
    Snapshot snapshot = snapshots.current(dataset);
    DuplicatePolicy duplicates = DuplicatePolicy.of(call, snapshot, removed);
    List<Candidate> candidates;
    try (NewLayers layers = new NewLayers(packs)) {
      candidates =
          new SourceReader(store, sources, dataset, snapshot, duplicates, layers)
              .toCandidates(source, file);
      layers.finish();
    }
    commits.commit(lease, call, duplicates, candidates);
  }
}
