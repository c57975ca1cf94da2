package dev.reelhouse.gateway.access;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.base.Ascii;
import dev.reelhouse.proto.access.SearchAuditRequest;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.InternalChannels;
import io.grpc.Context;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;
import tools.jackson.databind.json.JsonMapper;

/**
 * Who wrote and read what, as lines of JSON. A write gets one line before it starts, so that a
 * crash cannot hide it, and one with its outcome. Reads get one for a user and a dataset each
 * minute.
 */
@Component
public final class AuditLog implements AutoCloseable {
  private static final int FORMAT = 1;
  private static final int MAX_NOTE_CHARS = 1000;
  private static final long SYNC_DELAY_MILLIS = 20;
  private static final long RETRY_DELAY_MILLIS = 2000;
  private static final Context.Key<Write> WRITE = Context.key("audited write");
  private static final Context.Key<Reader> READER = Context.key("audited reader");

  private record Read(String user, long storageId) {}

  private final Clock clock;
  private final AuditStore store;
  private final AtomicBoolean syncIsDue = new AtomicBoolean();
  private final ScheduledThreadPoolExecutor syncer =
      new ScheduledThreadPoolExecutor(
          1, Thread.ofPlatform().daemon().name("audit").factory(), (_, _) -> {});
  private final Cache<Read, Boolean> recentReads =
      Caffeine.newBuilder().maximumSize(100_000).expireAfterWrite(Duration.ofMinutes(1)).build();

  AuditLog(@Value("${reelhouse.audit-file:}") String path, InternalChannels channels, Clock clock)
      throws IOException {
    this.clock = clock;
    store = path.isEmpty() ? new CatalogAuditStore(channels) : new AuditFile(Path.of(path));
  }

  /** Adds a detail to the current call's last line, if the call is a write. */
  public static void note(String name, Object value) {
    Write write = WRITE.get();
    if (write != null) {
      write.note(name, value);
    }
  }

  /** Notes that the current call, unless it is a write, reads this dataset. */
  public static void read(long storageId, Supplier<String> name) {
    Reader reader = READER.get();
    if (reader != null) {
      reader.read(storageId, name);
    }
  }

  public Write begin(Caller caller, String action, InetSocketAddress client) {
    Write write = line(caller, action, client);
    write.log("STARTED");
    return write;
  }

  /** The context of a call that does not write, in which {@link #read} is heard. */
  public Context withReader(Context context, InetSocketAddress client) {
    return context.withValue(
        READER,
        (storageId, name) -> {
          Caller caller = Caller.in(context);
          Read read = new Read(caller.user(), storageId);
          if (recentReads.getIfPresent(read) == null) {
            Write line = line(caller, "READ", client);
            line.note("entry", name.get());
            if (recentReads.asMap().putIfAbsent(read, true) == null) {
              line.log("OK");
            }
          }
        });
  }

  public List<String> search(SearchAuditRequest request) {
    return store.search(request);
  }

  private Write line(Caller caller, String action, InetSocketAddress client) {
    Write write = new Write();
    write.note("user", caller.user());
    write.note("action", action);
    write.note("client", client.getHostString());
    write.note("trace", caller.traceId());
    return write;
  }

  /** Lines that come close together share one sync, and no call waits for it. */
  private void syncAfter(long millis) {
    if (syncIsDue.compareAndSet(false, true)) {
      var _ = syncer.schedule(this::sync, millis, TimeUnit.MILLISECONDS);
    }
  }

  private void sync() {
    syncIsDue.set(false);
    try {
      store.sync();
    } catch (RuntimeException e) {
      LoggerFactory.getLogger(AuditLog.class)
          .warn("Cannot sync the audit log yet: {}", e.toString());
      syncAfter(RETRY_DELAY_MILLIS);
    }
  }

  @Override
  public void close() throws IOException {
    syncer.setExecuteExistingDelayedTasksAfterShutdownPolicy(false);
    syncer.shutdown();
    sync();
    store.close();
  }

  private interface Reader {
    void read(long storageId, Supplier<String> name);
  }

  /** One write that has begun. */
  public final class Write {
    private final Map<String, String> notes = new LinkedHashMap<>();

    public Context addTo(Context context) {
      return context.withValue(WRITE, this);
    }

    /** The first value under a name stays. PostgreSQL takes no NUL. */
    public synchronized void note(String name, Object value) {
      notes.putIfAbsent(
          name, Ascii.truncate(value.toString(), MAX_NOTE_CHARS, "...").replace('\0', '\uFFFD'));
    }

    public synchronized void log(String outcome) {
      var line = JsonMapper.shared().createObjectNode();
      line.put("format", FORMAT).put("time", clock.instant().toString()).put("outcome", outcome);
      notes.forEach(line::put);
      store.append(line.toString());
      syncAfter(SYNC_DELAY_MILLIS);
    }
  }
}
