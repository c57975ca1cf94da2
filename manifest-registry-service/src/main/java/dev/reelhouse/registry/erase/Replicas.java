package dev.reelhouse.registry.erase;

import com.google.common.primitives.Longs;
import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.objects.AwaitedObjects;
import dev.reelhouse.registry.objects.ObjectsErased;
import dev.reelhouse.service.Rpcs;
import java.time.Duration;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/**
 * Calls on every replica of the registry, and answers such calls. Each replica polls for one. A
 * replica that was down hears the last call when it starts.
 */
@Component
final class Replicas {
  private static final Logger LOG = LoggerFactory.getLogger(Replicas.class);
  private static final Duration PATIENCE = Duration.ofSeconds(30);
  private static final Duration POLL = Duration.ofMillis(50);
  private static final String IS_UP =
      "replica IN (SELECT application_name FROM pg_stat_activity WHERE application_name IS NOT NULL)";

  /**
   * @param awaitedObjects see {@link AwaitedObjects}
   * @param silentReplicas those that are connected, and did not answer in time
   */
  record Answers(Set<Long> awaitedObjects, int silentReplicas) {}

  private record Call(long number, long erasures) {}

  private final JdbcClient jdbc;
  private final AwaitedObjects awaited;
  private final MemoryBudget budget;
  private final ApplicationEventPublisher events;
  private Call heard = new Call(-1, 0);

  Replicas(
      JdbcClient jdbc,
      AwaitedObjects awaited,
      MemoryBudget budget,
      ApplicationEventPublisher events) {
    this.jdbc = jdbc;
    this.awaited = awaited;
    this.budget = budget;
    this.events = events;
  }

  long countErasures() {
    return lastCall().erasures;
  }

  Answers askForAwaitedObjects() {
    return call(0);
  }

  Answers emptyCaches() {
    return call(1);
  }

  @Scheduled(fixedDelayString = "1s")
  void poll() {
    try {
      answer();
    } catch (DataAccessException | ReelhouseException e) {
      LOG.debug("Cannot look for erasures", e);
    }
  }

  private Answers call(int erasures) {
    long number =
        jdbc.sql(
                "UPDATE registry.erasure_calls SET number = number + 1, erasures = erasures + ? RETURNING number")
            .param(erasures)
            .query((row, _) -> row.getLong("number"))
            .single();
    answer();
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (countSilent(number) > 0 && System.nanoTime() - deadline < 0) {
      Uninterruptibles.sleepUninterruptibly(POLL);
      Rpcs.checkNotCancelled();
    }
    jdbc.sql("DELETE FROM registry.erasure_answers WHERE NOT " + IS_UP).update();
    return new Answers(
        jdbc.sql("SELECT unnest(awaited_objects) FROM registry.erasure_answers")
            .query((row, _) -> row.getLong(1))
            .set(),
        countSilent(number));
  }

  private int countSilent(long number) {
    return jdbc.sql("SELECT count(*) FROM registry.erasure_answers WHERE number < ? AND " + IS_UP)
        .param(number)
        .query((row, _) -> row.getInt(1))
        .single();
  }

  private synchronized void answer() {
    Call call = lastCall();
    if (call.equals(heard)) {
      return;
    }
    if (call.erasures != heard.erasures) {
      events.publishEvent(new ObjectsErased());
      budget.clearCaches();
    }
    jdbc.sql(
            """
            INSERT INTO registry.erasure_answers VALUES (current_setting('application_name'), ?, ?)
            ON CONFLICT (replica) DO UPDATE
            SET number = excluded.number, awaited_objects = excluded.awaited_objects
            """)
        .params(call.number, Longs.toArray(awaited.ids()))
        .update();
    heard = call;
  }

  private Call lastCall() {
    return jdbc.sql("SELECT number, erasures FROM registry.erasure_calls")
        .query((row, _) -> new Call(row.getLong("number"), row.getLong("erasures")))
        .single();
  }
}
