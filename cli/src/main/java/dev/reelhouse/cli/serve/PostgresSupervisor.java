package dev.reelhouse.cli.serve;

import dev.reelhouse.postgres.EmbeddedPostgres;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the PostgreSQL of a data folder, and starts it again whenever it has stopped. */
final class PostgresSupervisor implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(PostgresSupervisor.class);
  private static final Duration INTERVAL = Duration.ofMillis(500);

  private final DiskReserve reserve;
  private final EmbeddedPostgres postgres;
  private final ScheduledExecutorService watcher =
      Executors.newSingleThreadScheduledExecutor(
          Thread.ofPlatform().name("postgres-supervisor").daemon().factory());

  private volatile boolean failing;

  PostgresSupervisor(DataFolder folder) {
    reserve = new DiskReserve(folder.cache().resolve("reserve"));
    makeRoom();
    postgres = EmbeddedPostgres.start(folder.postgres());
    long millis = INTERVAL.toMillis();
    var _ = watcher.scheduleWithFixedDelay(this::check, millis, millis, TimeUnit.MILLISECONDS);
  }

  EmbeddedPostgres postgres() {
    return postgres;
  }

  /** Whether PostgreSQL has stopped and will not start. Attempts go on all the same. */
  boolean isFailing() {
    return failing;
  }

  @Override
  public void close() {
    // This waits for a restart that is under way, which would otherwise leave a server behind.
    watcher.close();
    postgres.close();
  }

  private void check() {
    if (postgres.hasStopped()) {
      restart();
      return;
    }
    failing = false;
    try {
      reserve.refill();
    } catch (IOException e) {
      LOG.debug("Cannot write the disk reserve", e);
    }
  }

  private void restart() {
    if (!failing) {
      LOG.warn("PostgreSQL has stopped, and is being started again");
    }
    try {
      makeRoom();
      postgres.restart();
      failing = false;
      LOG.info("PostgreSQL is back");
    } catch (RuntimeException e) {
      // Any failure that escaped would end the schedule, and with it all further attempts.
      if (!failing) {
        LOG.error("{}. The server keeps trying", e.getMessage());
      }
      failing = true;
    }
  }

  private void makeRoom() {
    try {
      reserve.makeRoom();
    } catch (IOException e) {
      LOG.warn("Cannot release the disk reserve", e);
    }
  }
}
