package dev.reelhouse.registry.datasets;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import dev.reelhouse.common.Nanos;
import java.time.Clock;
import java.time.Duration;
import java.util.function.Consumer;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Every change to a dataset's layers goes through here, and makes one revision. Only a fork's first
 * revision does not: see {@link ForkRows}.
 */
@Component
public final class Commits {
  private static final Duration OUTCOME_PATIENCE = Duration.ofSeconds(30);

  private record Committed(Snapshot snapshot, boolean isNewRevision, long churnBytes) {}

  private final CommitTransactions transactions;
  private final RevisionRows revisions;
  private final Heads heads;
  private final Snapshots snapshots;
  private final LayerRows layers;
  private final LiveParts liveParts;
  private final RemovedSources removedSources;
  private final ApplicationEventPublisher events;
  private final Clock clock;

  /** Writers of one dataset queue here, rather than each on a connection that readers need. */
  private final DatasetLocks writers = new DatasetLocks();

  Commits(
      TransactionTemplate transactions,
      JdbcClient jdbc,
      RevisionRows revisions,
      Heads heads,
      Snapshots snapshots,
      LayerRows layers,
      LiveParts liveParts,
      RemovedSources removedSources,
      ApplicationEventPublisher events,
      Clock clock) {
    this.events = events;
    this.transactions = new CommitTransactions(transactions, jdbc, OUTCOME_PATIENCE);
    this.revisions = revisions;
    this.heads = heads;
    this.snapshots = snapshots;
    this.layers = layers;
    this.liveParts = liveParts;
    this.removedSources = removedSources;
    this.clock = clock;
  }

  /**
   * Runs {@code edit} in a transaction that holds the dataset's lock. Whatever else it writes to
   * the database commits with the revision, or not at all. An edit that changes no layer makes no
   * revision.
   *
   * <p>If it throws, nothing was committed, unless the code is {@code COMMIT_OUTCOME_UNKNOWN}: the
   * connection broke at {@code COMMIT}, and the database could not be asked what became of it.
   *
   * @param change what the history calls this, such as "register"
   * @return the dataset after the commit
   */
  public Snapshot commit(DatasetRef dataset, String change, Consumer<Draft> edit) {
    return commitEvenIfFrozen(
        dataset,
        change,
        draft -> {
          Heads.checkWritable(draft.base().head());
          edit.accept(draft);
        });
  }

  /**
   * As {@link #commit}, for the few changes that a frozen fork allows, such as moving its files.
   */
  @CanIgnoreReturnValue
  public Snapshot commitEvenIfFrozen(DatasetRef dataset, String change, Consumer<Draft> edit) {
    long storageId = dataset.storageId();
    try (DatasetLocks.Locked _ = writers.lock(storageId)) {
      // Any long load happens here, where it is shared with readers and holds no row lock.
      Snapshot _ = snapshots.current(dataset);
      Committed committed =
          transactions.execute(
              () -> apply(storageId, change, edit), sent -> isStored(storageId, sent));
      if (committed.isNewRevision) {
        snapshots.committed(storageId, committed.snapshot, committed.churnBytes);
      }
      return committed.snapshot;
    }
  }

  private Committed apply(long storageId, String change, Consumer<Draft> edit) {
    Snapshot base = snapshots.atLocked(storageId, heads.lock(storageId));
    Draft draft = new Draft(base, Nanos.of(clock.instant()));
    edit.accept(draft);
    if (base.head().liveVersion() != 0 && !draft.added.isEmpty()) {
      liveParts.checkAdded(draft);
    }
    return draft.changesLayers()
        ? new Committed(write(storageId, change, draft), true, draft.churnBytes())
        : new Committed(base, false, 0);
  }

  private boolean isStored(long storageId, Committed sent) {
    Head head = sent.snapshot.head();
    return !sent.isNewRevision
        || revisions.exists(storageId, head.revision(), Nanos.toInstant(head.updatedAtNanos()));
  }

  private Snapshot write(long storageId, String change, Draft draft) {
    Head head = draft.nextHead();
    layers.insert(
        draft.added.values().stream().filter(layer -> draft.created.contains(layer.id())).toList(),
        draft.base());
    layers.updateMembers(storageId, head.revision(), draft.added.keySet(), draft.removed);
    removedSources.add(storageId, draft.dismissed.values(), draft.snapshot());
    revisions.insert(
        storageId,
        head.revision(),
        Nanos.toInstant(head.updatedAtNanos()),
        change,
        draft.added.size(),
        draft.removed.size());
    heads.advance(storageId, head);
    if (!draft.relocated.isEmpty()) {
      events.publishEvent(new LayersRelocated(draft.relocated));
    }
    if (!draft.added.isEmpty()) {
      events.publishEvent(new LayersAdded(storageId, draft.added.values()));
    }
    return draft.snapshot().at(head);
  }
}
