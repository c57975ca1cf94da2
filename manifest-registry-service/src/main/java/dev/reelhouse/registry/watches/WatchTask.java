package dev.reelhouse.registry.watches;

import com.google.protobuf.ByteString;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/** The recurring task that polls one watched prefix. Its key and payload are the watch's id. */
@Component
final class WatchTask implements TaskHandler {
  private static final Logger LOG = LoggerFactory.getLogger(WatchTask.class);
  private static final String KIND = "watch";
  private static final ConcurrencyClass WATCHES = new ConcurrencyClass("watch", 8 << 20, 2);

  /** A poll holds each file three times: as it is stored, as it is listed, and as it will be. */
  private static final long BYTES_PER_FILE = 1000;

  /** A large prefix is polled less often, so that watching it takes little of a core. */
  private static final int PAUSE_PER_WORK = 10;

  private static final Duration LONGEST_PAUSE = Duration.ofMinutes(1);

  private final WatchRows rows;
  private final PrefixSync sync;
  private final Tasks tasks;
  private final WatchSettings settings;
  private final Clock clock;

  WatchTask(WatchRows rows, PrefixSync sync, Tasks tasks, WatchSettings settings, Clock clock) {
    this.rows = rows;
    this.sync = sync;
    this.tasks = tasks;
    this.settings = settings;
    this.clock = clock;
  }

  /** Polls a watch now, and from then on until it is removed. */
  void pollNow(long storageId, long watchId, String prefix) {
    String id = Long.toString(watchId);
    Task task = Task.pending(KIND, prefix, ByteString.copyFromUtf8(id)).key(id);
    tasks.schedule(storageId, task, settings.interval());
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return WATCHES;
  }

  @Override
  public long memoryBytes(Lease lease) {
    return Math.max(WATCHES.bytesEach(), BYTES_PER_FILE * rows.countFiles(watchId(lease)));
  }

  @Override
  public void run(Lease lease) {
    long id = watchId(lease);
    if (!rows.isStillWanted(id)) {
      lease.repeatAfter(null);
      return;
    }
    Instant start = clock.instant();
    rows.findUnpaused(id, start).ifPresent(watch -> poll(watch, start, lease));
    Duration work = Duration.between(start, clock.instant());
    Duration pause = Collections.min(List.of(work.multipliedBy(PAUSE_PER_WORK), LONGEST_PAUSE));
    lease.repeatAfter(Collections.max(List.of(pause, settings.interval())));
  }

  private void poll(Watch watch, Instant start, Lease lease) {
    String error = null;
    try {
      watch.caller().context().run(() -> sync.run(watch, start, lease::fence));
    } catch (ReelhouseException e) {
      error = e.getMessage();
    } catch (RuntimeException e) {
      LOG.warn("The watch on {} failed", watch.prefix(), e);
      error = "The last look failed. The registry's log says why";
    }
    lease.check();
    rows.checked(watch, clock.instant(), error);
  }

  private static long watchId(Lease lease) {
    return Long.parseLong(lease.payload().toStringUtf8());
  }
}
