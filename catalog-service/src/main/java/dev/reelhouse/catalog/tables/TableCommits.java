package dev.reelhouse.catalog.tables;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.tables.worker.CommitIds;
import dev.reelhouse.catalog.tables.worker.LanceCall;
import dev.reelhouse.catalog.tables.worker.LanceReply;
import dev.reelhouse.catalog.tables.worker.TableRef;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.Location;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.dao.DataAccessException;
import org.springframework.stereotype.Component;
import org.springframework.transaction.TransactionException;

/**
 * Advances a table by one durable change, under its write lock.
 *
 * <p>Lance commits first. For a managed table PostgreSQL then publishes the version, and one that
 * it never publishes is undone by the next commit. If either commit's answer is lost, its outcome
 * is looked up. So a failure means that nothing changed, unless it is {@code
 * COMMIT_OUTCOME_UNKNOWN}.
 */
@Component
final class TableCommits {
  private static final Logger LOG = LoggerFactory.getLogger(TableCommits.class);

  /** Only other programs can get ahead of a writer that holds the lock. */
  private static final int MAX_ATTEMPTS = 10;

  private static final Duration LOOKUP_TIME = Duration.ofSeconds(30);
  private static final Duration LOOKUP_PAUSE = Duration.ofMillis(200);

  interface CallFactory {
    LanceCall<Long> create(TableRef table, String commitId);
  }

  /**
   * @param name what the table's history calls it
   * @param stagedFiles the files that were written for it beforehand, with their checksums
   */
  record Change(
      String name, CallFactory call, List<Batch> rows, Map<String, Integer> stagedFiles) {}

  /** One try at Lance's commit. */
  private static final class Attempt {
    final LanceSession session;
    final String commitId = CommitIds.next();
    long version;

    Attempt(LanceSession session) {
      this.session = session;
    }
  }

  private final TableStore store;
  private final LanceSessions lance;
  private final Manifests manifests;
  private final TableChecksums checksums;
  private final LanceSupervisor supervisor;

  TableCommits(
      TableStore store,
      LanceSessions lance,
      Manifests manifests,
      TableChecksums checksums,
      LanceSupervisor supervisor) {
    this.store = store;
    this.lance = lance;
    this.manifests = manifests;
    this.checksums = checksums;
    this.supervisor = supervisor;
  }

  /** Returns the new version, and runs {@code alongside} in the transaction that publishes it. */
  long commit(long storageId, Change change, Runnable alongside) {
    AtomicReference<@Nullable Attempt> landed = new AtomicReference<>();
    try {
      store.whileLocked(
          storageId,
          table -> {
            Rpcs.checkNotCancelled();
            Attempt attempt = durable(commitToLance(table, change));
            landed.set(attempt);
            if (table.head() instanceof StoredTable.Head head
                && head.version() != attempt.version) {
              publish(table, change, attempt);
            }
            alongside.run();
          });
    } catch (DataAccessException | TransactionException e) {
      Attempt attempt = landed.get();
      if (attempt == null || (attempt.session.table().isManaged() && !isPublished(attempt))) {
        throw e;
      }
      LOG.warn("A table's commit landed although the database failed: {}", e.getMessage());
    }
    return Objects.requireNonNull(landed.get()).version;
  }

  private Attempt commitToLance(StoredTable table, Change change) {
    AtomicReference<@Nullable Attempt> last = new AtomicReference<>();
    for (int count = 1; ; count++) {
      try {
        return supervisor.run(
            table.location(),
            worker ->
                hasLanded(last.get())
                    ? Objects.requireNonNull(last.get())
                    : attempt(worker, table, change, last));
      } catch (ReelhouseException e) {
        Attempt attempt = last.get();
        if (e.code() != ErrorCode.COMMIT_OUTCOME_UNKNOWN && attempt != null && hasLanded(attempt)) {
          return attempt;
        }
        boolean lostRace =
            e.code() == ErrorCode.CONFLICT
                && attempt != null
                && attempt.session.announcedCommit() != null;
        if (!lostRace || count == MAX_ATTEMPTS) {
          throw e;
        }
      }
    }
  }

  private Attempt attempt(
      LanceProcess worker,
      StoredTable table,
      Change change,
      AtomicReference<@Nullable Attempt> last) {
    Attempt attempt = new Attempt(lance.open(table));
    if (table.isManaged()) {
      manifests.removeEmptySuccessor(table.location(), attempt.session.position().newest());
    }
    last.set(attempt);
    attempt.version =
        attempt.session.callOnce(
            worker, at -> change.call().create(at, attempt.commitId), change.rows());
    return attempt;
  }

  /** Looks for the version of an attempt whose call failed. */
  private boolean hasLanded(@Nullable Attempt attempt) {
    if (attempt == null
        || !(attempt.session.announcedCommit() instanceof LanceReply.Committing sent)) {
      return false;
    }
    Location location = attempt.session.table().location();
    OptionalLong version =
        lookUp(() -> manifests.findCommit(location, sent.baseVersion(), attempt.commitId));
    version.ifPresent(found -> attempt.version = found);
    return version.isPresent();
  }

  private Attempt durable(Attempt attempt) {
    StoredTable table = attempt.session.table();
    try {
      TableFiles.syncVersions(
          table.location(), attempt.session.position().newest() + 1, attempt.version);
      return attempt;
    } catch (ReelhouseException e) {
      // Readers of a foreign table see the version already.
      throw table.isManaged() ? e : unknown(e);
    }
  }

  private void publish(StoredTable table, Change change, Attempt attempt) {
    LanceReply.Committing sent = Objects.requireNonNull(attempt.session.announcedCommit());
    long base = Math.max(sent.baseVersion(), attempt.session.position().newest());
    if (LongStream.range(base + 1, attempt.version)
        .anyMatch(version -> manifests.isOurs(table.location(), version))) {
      throw new ReelhouseException(
          ErrorCode.CONFLICT, "A replica that had lost the table's lock got in the way; try again");
    }
    // If another program got in between, it may have changed the schema.
    Schema schema =
        attempt.version > base + 1
            ? lance.open(table, attempt.version).schema()
            : Ipc.readSchema(ByteBuffer.wrap(sent.schema()));
    Map<String, Integer> files = new HashMap<>(change.stagedFiles());
    files.putAll(attempt.session.writtenFiles());
    checksums.add(table.storageId(), files);
    // A compaction with nothing to do publishes what another program has committed.
    String name = attempt.version == attempt.session.position().current() ? "" : change.name();
    store.publish(table.storageId(), new StoredTable.Head(attempt.version, schema), name);
  }

  /** Taking the lock waits for the end of the transaction that is in doubt. */
  private boolean isPublished(Attempt attempt) {
    long storageId = attempt.session.table().storageId();
    return lookUp(
        () -> {
          AtomicBoolean found = new AtomicBoolean();
          store.whileLocked(
              storageId,
              _ ->
                  found.set(!store.changes(storageId, attempt.version, attempt.version).isEmpty()));
          return found.get();
        });
  }

  private static <T> T lookUp(Supplier<T> question) {
    long deadline = System.nanoTime() + LOOKUP_TIME.toNanos();
    while (true) {
      try {
        return question.get();
      } catch (DataAccessException | TransactionException | ReelhouseException e) {
        if (System.nanoTime() - deadline > 0) {
          throw unknown(e);
        }
        Uninterruptibles.sleepUninterruptibly(LOOKUP_PAUSE);
      }
    }
  }

  private static ReelhouseException unknown(RuntimeException cause) {
    return new ReelhouseException(
        ErrorCode.COMMIT_OUTCOME_UNKNOWN,
        "The commit may have landed, and its outcome could not be looked up. Read the table before"
            + " you repeat the write. The cause: "
            + cause.getMessage(),
        cause);
  }
}
