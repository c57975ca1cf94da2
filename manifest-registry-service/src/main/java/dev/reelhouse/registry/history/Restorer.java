package dev.reelhouse.registry.history;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.registry.datasets.Head;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.tasks.PendingUnregistrations;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.springframework.stereotype.Component;

/** Makes a new revision with the layers of an earlier one. */
@Component
final class Restorer {
  private final Commits commits;
  private final LayerRows layers;
  private final PendingUnregistrations unregistrations;

  Restorer(Commits commits, LayerRows layers, PendingUnregistrations unregistrations) {
    this.commits = commits;
    this.layers = layers;
    this.unregistrations = unregistrations;
  }

  /** Undoes what has happened since. The commit's lock keeps upkeep from the old revision. */
  Draft.Changes restore(DatasetRef dataset, long revision) {
    AtomicReference<Draft.Changes> changes = new AtomicReference<>();
    commits.commit(
        dataset,
        "restore " + revision,
        draft -> {
          Head head = draft.snapshot().head();
          head.checkKeeps(revision);
          layers.added(dataset.storageId(), revision, head.revision()).forEach(draft::remove);
          layers.lost(dataset.storageId(), revision, head.revision()).forEach(draft::add);
          unregistrations.add(dataset.storageId(), List.of(), List.of());
          changes.set(draft.changes());
        });
    return requireNonNull(changes.get());
  }
}
