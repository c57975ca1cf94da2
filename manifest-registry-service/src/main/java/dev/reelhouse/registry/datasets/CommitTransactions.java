package dev.reelhouse.registry.datasets;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.TransactionException;
import org.springframework.transaction.support.TransactionTemplate;

/** Transactions whose outcome is looked up if the connection breaks at {@code COMMIT}. */
final class CommitTransactions {
  private static final Logger LOG = LoggerFactory.getLogger(CommitTransactions.class);
  private static final Duration PAUSE = Duration.ofMillis(100);

  private record Finished<T>(String transactionId, T result) {}

  private final TransactionTemplate transactions;
  private final JdbcClient jdbc;
  private final Duration patience;

  CommitTransactions(TransactionTemplate transactions, JdbcClient jdbc, Duration patience) {
    this.transactions = transactions;
    this.jdbc = jdbc;
    this.patience = patience;
  }

  /**
   * Returns if the transaction committed, and throws the database's failure only if it did not.
   *
   * @param isStored looks for what {@code work} wrote. The status of a transaction is not proof
   *     enough, because after a crash PostgreSQL may give a lost transaction's id to another.
   * @throws ReelhouseException {@code COMMIT_OUTCOME_UNKNOWN} if the database did not say in time
   */
  <T> T execute(Supplier<T> work, Predicate<T> isStored) {
    AtomicReference<Finished<T>> finished = new AtomicReference<>();
    try {
      return transactions.execute(
          _ -> {
            String id = jdbc.sql("SELECT pg_current_xact_id()::text").query(String.class).single();
            T result = work.get();
            finished.set(new Finished<>(id, result));
            return result;
          });
    } catch (DataAccessException | TransactionException failure) {
      Finished<T> sent = finished.get();
      if (sent == null || !lookUp(sent, isStored, failure)) {
        throw failure;
      }
      LOG.warn("A commit landed although its connection failed: {}", failure.getMessage());
      return sent.result;
    }
  }

  private <T> boolean lookUp(Finished<T> sent, Predicate<T> isStored, RuntimeException failure) {
    long deadline = System.nanoTime() + patience.toNanos();
    do {
      try {
        String status = status(sent.transactionId);
        if (!status.equals("in progress")) {
          return status.equals("committed") && isStored.test(sent.result);
        }
      } catch (DataAccessException | ReelhouseException e) {
        LOG.debug("Cannot look up a commit yet", e);
      }
      Uninterruptibles.sleepUninterruptibly(PAUSE);
    } while (System.nanoTime() - deadline < 0);
    throw new ReelhouseException(
        ErrorCode.COMMIT_OUTCOME_UNKNOWN,
        "The connection to the database broke during the commit, which may have landed."
            + " Look at the dataset's history before you repeat the change",
        failure);
  }

  private String status(String transactionId) {
    // A session that never received the COMMIT would wait for it, and keep its locks.
    jdbc.sql(
            """
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE backend_xid = xid(?::xid8) AND state = 'idle in transaction'
              AND usename = current_user AND state_change < now() - interval '1 second'
            """)
        .param(transactionId)
        .query()
        .listOfRows();
    // An id that was lost in a crash is "in the future", and an error, until it is used again.
    return jdbc.sql(
            """
            SELECT CASE WHEN :id::xid8 >= pg_current_xact_id() THEN 'aborted'
              ELSE coalesce(pg_xact_status(:id::xid8), 'aborted') END
            """)
        .param("id", transactionId)
        .query(String.class)
        .single();
  }
}
