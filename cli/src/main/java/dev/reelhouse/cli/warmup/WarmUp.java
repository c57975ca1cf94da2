package dev.reelhouse.cli.warmup;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.turbo.TurboFilter;
import ch.qos.logback.core.spi.FilterReply;
import com.google.common.util.concurrent.Uninterruptibles;
import com.sun.management.HotSpotDiagnosticMXBean;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.service.StorageSettings;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.Marker;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.event.ContextClosedEvent;

/**
 * Runs a {@link Workload} against a {@link ScratchServer}, so that the JVM compiles the code which
 * the real server shares with it. The real server sees none of those calls.
 */
public final class WarmUp {
  private static final Logger LOG = LoggerFactory.getLogger(WarmUp.class);
  private static final String SETTING = "reelhouse.warm-up";
  private static final Duration DEFAULT_LIMIT = Duration.ofSeconds(35);
  private static final Duration TIME_TO_END = Duration.ofSeconds(30);
  private static final Duration TIME_TO_RELEASE = Duration.ofSeconds(1);
  private static final String LEAST_FREE = "MinHeapFreeRatio";
  private static final String MOST_FREE = "MaxHeapFreeRatio";
  private static final int ROUNDS = 25;
  private static final long MIN_HEAP_BYTES = 512 << 20;
  private static final long MIN_FREE_DISK_BYTES = 1 << 30;

  /** One kind of calls of a {@link Workload}. */
  public interface Part extends BiConsumer<Workload, Client> {}

  public static final List<Part> EVERYTHING = List.of(Workload::useDatasets, Workload::useTables);

  private final ApplicationContext real;
  private final List<Part> parts;
  private final Duration limit;
  private final Pace pace;
  private final Thread thread = Thread.ofPlatform().name("warm-up").daemon().unstarted(this::run);
  private int rounds;

  private WarmUp(ApplicationContext real, List<Part> parts) {
    this.real = real;
    this.parts = parts;
    limit = Binder.get(real.getEnvironment()).bind(SETTING, Duration.class).orElse(DEFAULT_LIMIT);
    pace = new Pace(real.getBean(MeterRegistry.class), limit);
  }

  /** Begins in the background, and ends early if the server is closed. */
  public static WarmUp start(ConfigurableApplicationContext real, List<Part> parts) {
    WarmUp warmUp = new WarmUp(real, parts);
    warmUp.thread.start();
    real.addApplicationListener(
        event -> {
          if (event instanceof ContextClosedEvent closed && real.equals(closed.getSource())) {
            warmUp.pace.stop();
            Uninterruptibles.joinUninterruptibly(warmUp.thread, Duration.ofSeconds(5));
          }
        });
    return warmUp;
  }

  /** A call of the warm-up that hangs must not keep a service from becoming ready. */
  public boolean isOver() {
    return !thread.isAlive() || pace.isOverdueBy(TIME_TO_END);
  }

  /** A server that fails to warm up is only slower, so it goes on. */
  private void run() {
    try {
      Path cache = Files.createDirectories(real.getBean(StorageSettings.class).cacheDir());
      ScratchFolder.removeLeftovers(cache);
      if (!limit.isPositive()) {
        return;
      }
      if (real.getBean(MemoryBudget.class).heapBytes() < MIN_HEAP_BYTES
          || Files.getFileStore(cache).getUsableSpace() < MIN_FREE_DISK_BYTES) {
        LOG.info("No warm-up: it needs a heap of 512 MB, and 1 GB of free space in {}", cache);
        return;
      }
      long start = System.nanoTime();
      withoutLogging(cache);
      giveMemoryBack();
      long seconds = Duration.ofNanos(System.nanoTime() - start).toSeconds();
      LOG.debug("The warm-up did {} of its {} rounds in {} s", rounds, ROUNDS, seconds);
    } catch (IOException | RuntimeException e) {
      LOG.warn("The warm-up failed, so first calls will be slower: {}", e.toString());
      LOG.debug("Its cause", e);
    }
  }

  /** The scratch server's start and end would read like the real one's. */
  private void withoutLogging(Path cache) throws IOException {
    var filters = ((LoggerContext) LoggerFactory.getILoggerFactory()).getTurboFilterList();
    TurboFilter silence = new Silence(thread);
    filters.add(silence);
    try {
      exercise(cache);
    } catch (RuntimeException e) {
      // Spring wraps the exception with which the pace ends the work.
      if (!pace.isOver()) {
        throw e;
      }
    } finally {
      filters.remove(silence);
    }
  }

  private void exercise(Path cache) throws IOException {
    pace.awaitTurn();
    try (ScratchFolder folder = new ScratchFolder(cache)) {
      Path recordings = folder.resolve("recordings");
      Workload workload = new Workload(recordings, pace::awaitTurn);
      try (var server = new ScratchServer(folder, recordings, real.getEnvironment(), pace);
          Client client = server.connect()) {
        for (; rounds < ROUNDS; rounds++) {
          parts.forEach(part -> part.accept(workload, client));
        }
      }
    }
  }

  /** Only a full collection shrinks the heap at once. It stops every thread for a moment. */
  private void giveMemoryBack() {
    if (pace.isStopped() || !pace.isQuiet()) {
      return;
    }
    var jvm = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    String least = jvm.getVMOption(LEAST_FREE).getValue();
    String most = jvm.getVMOption(MOST_FREE).getValue();
    // As lasting flags these would make a busy server shrink and grow its heap all the time.
    jvm.setVMOption(LEAST_FREE, "0");
    jvm.setVMOption(MOST_FREE, "0");
    System.gc();
    // The JVM releases the pages in the background. A heap that grew now would take them back.
    Uninterruptibles.sleepUninterruptibly(TIME_TO_RELEASE);
    jvm.setVMOption(MOST_FREE, most);
    jvm.setVMOption(LEAST_FREE, least);
    // This grows it again for the first calls, with pages that take no memory until they are used.
    if (!pace.isStopped() && pace.isQuiet()) {
      System.gc();
    }
  }

  private static final class Silence extends TurboFilter {
    private final Thread silenced;

    Silence(Thread silenced) {
      this.silenced = silenced;
    }

    @Override
    public FilterReply decide(
        @Nullable Marker marker,
        ch.qos.logback.classic.Logger logger,
        Level level,
        @Nullable String format,
        Object @Nullable [] arguments,
        @Nullable Throwable cause) {
      return Thread.currentThread().equals(silenced) ? FilterReply.DENY : FilterReply.NEUTRAL;
    }
  }
}
