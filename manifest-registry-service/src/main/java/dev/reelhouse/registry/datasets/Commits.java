package dev.reelhouse.registry.datasets;

import com.google.common.util.concurrent.Striped;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.service.Caller;
import java.sql.Timestamp;
import java.time.Clock;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Every change to a dataset's layers goes through here, and makes one revision. */
@Component
public final class Commits {
  private final TransactionTemplate transactions;
  private final JdbcClient jdbc;
  private final Heads heads;
  private final Snapshots snapshots;
  private final LayerRows layers;
  private final RemovedSources removedSources;
  private final Clock clock;

  /** Writers of one dataset queue here, rather than each on a connection that readers need. */
  private final Striped<Lock> writers = Striped.lazyWeakLock(1 << 16);

  Commits(
      TransactionTemplate transactions,
      JdbcClient jdbc,
      Heads heads,
      Snapshots snapshots,
      LayerRows layers,
      RemovedSources removedSources,
      Clock clock) {
    this.transactions = transactions;
    this.jdbc = jdbc;
    this.heads = heads;
    this.snapshots = snapshots;
    this.layers = layers;
    this.removedSources = removedSources;
    this.clock = clock;
  }

  /**
   * Runs {@code edit} in a transaction that holds the dataset's lock. Whatever else it writes to
   * the database commits with the revision, or not at all. An edit that changes no layer makes no
   * revision.
   *
   * @param change what the history calls this, such as "register"
   * @return the dataset after the commit
   */
  public Snapshot commit(DatasetRef dataset, String change, Consumer<Draft> edit) {
    long storageId = dataset.storageId();
    Lock lock = writers.get(storageId);
    lock.lock();
    try {
      Snapshot next =
          transactions.execute(
              _ -> {
                Snapshot base = snapshots.atLocked(storageId, heads.lockForWrite(storageId));
                Draft draft = new Draft(base, Nanos.of(clock.instant()));
                edit.accept(draft);
                return draft.added.isEmpty() && draft.removed.isEmpty()
                    ? base
                    : write(storageId, change, draft);
              });
      snapshots.publish(storageId, next);
      return next;
    } finally {
      lock.unlock();
    }
  }

  private Snapshot write(long storageId, String change, Draft draft) {
    Head head = draft.nextHead();
    layers.insert(
        draft.added.values().stream().filter(layer -> draft.created.contains(layer.id())).toList(),
        draft.base());
    layers.updateMembers(storageId, head.revision(), draft.added.keySet(), draft.removed);
    removedSources.add(storageId, draft.dismissed.values(), draft.snapshot());
    jdbc.sql("INSERT INTO registry.revisions VALUES (?, ?, ?, ?, ?, ?, ?)")
        .params(
            storageId,
            head.revision(),
            Timestamp.from(Nanos.toInstant(head.updatedAtNanos())),
            Caller.current().user(),
            change,
            draft.added.size(),
            draft.removed.size())
        .update();
    heads.advance(storageId, head);
    return draft.snapshot().at(head);
  }
}
