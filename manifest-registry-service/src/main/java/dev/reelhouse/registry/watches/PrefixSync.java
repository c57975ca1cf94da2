package dev.reelhouse.registry.watches;

import com.google.common.collect.Maps;
import com.google.common.collect.Multimaps;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.registration.Registrar;
import dev.reelhouse.registry.registration.Sources;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.registry.watches.WatchedFile.State;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.service.CallerRoots;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.tasks.Task;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.stereotype.Component;

/**
 * One poll of a watched prefix. It may be repeated after a crash, and then registers nothing twice.
 */
@Component
@EnableConfigurationProperties(WatchSettings.class)
final class PrefixSync {
  private static final Logger LOG = LoggerFactory.getLogger(PrefixSync.class);
  private static final int PARALLEL_READS = 16;
  private static final String STILL_REGISTERED = "The file is gone, and still registered";

  private final WatchRows rows;
  private final Sources sources;
  private final Registrar registrar;
  private final Commits commits;
  private final Tasks tasks;
  private final CallerRoots roots;
  private final WatchSettings settings;

  PrefixSync(
      WatchRows rows,
      Sources sources,
      Registrar registrar,
      Commits commits,
      Tasks tasks,
      CallerRoots roots,
      WatchSettings settings) {
    this.rows = rows;
    this.sources = sources;
    this.registrar = registrar;
    this.commits = commits;
    this.tasks = tasks;
    this.roots = roots;
    this.settings = settings;
  }

  /** {@code fence} is called in each transaction, and throws if another replica has taken over. */
  void run(Watch watch, Instant now, Runnable fence) {
    AllowedRoots allowed = roots.current();
    Map<String, WatchedFile> before = rows.files(watch);
    Map<String, WatchedFile> files = new ConcurrentHashMap<>();
    for (StoredObject object :
        sources.listRecordings(watch.dataset(), allowed.check(Location.parse(watch.prefix())))) {
      WatchedFile seen = WatchedFile.seen(object, now);
      files.put(
          seen.url(),
          before.get(seen.url()) instanceof WatchedFile known && known.isSameAs(object)
              ? known
              : seen);
    }
    followTasks(files);
    Set<String> ready = findReady(files, allowed, now);
    if (!ready.isEmpty()) {
      register(watch, ready, files, now);
    }
    handleGone(watch, before, files, fence);
    rows.save(watch, before, files, fence);
  }

  private void followTasks(Map<String, WatchedFile> files) {
    for (WatchedFile file : List.copyOf(files.values())) {
      if (file.taskId() != null) {
        files.put(
            file.url(), file.after(file.taskIds().stream().map(tasks::findInAnyScope).toList()));
      }
    }
  }

  /** The waiting files that have their footer, or have stopped growing. */
  private Set<String> findReady(Map<String, WatchedFile> files, AllowedRoots allowed, Instant now) {
    long settled = now.minus(settings.settle()).toEpochMilli();
    Set<String> ready = ConcurrentHashMap.newKeySet();
    Workers.forEach(
        files.values().stream().filter(file -> file.isDue(now)).toList(),
        PARALLEL_READS,
        file -> {
          try {
            if (sources.isFinished(Location.parse(file.url()), allowed)
                || file.seenAtMillis() <= settled) {
              ready.add(file.url());
            }
          } catch (ReelhouseException e) {
            files.put(file.url(), file.failed(e, now));
          }
        });
    return ready;
  }

  private void register(
      Watch watch, Set<String> ready, Map<String, WatchedFile> files, Instant now) {
    RegisterCall call =
        RegisterCall.newBuilder()
            .setEntry(watch.dataset().handle())
            .addDataSources(
                DataSource.newBuilder()
                    .setStorageUrl(watch.prefix())
                    .setPrefix(true)
                    .setLayer(watch.layer()))
            .setOnDuplicate(IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE)
            .setSkipUnchanged(true)
            .setTopics(watch.topics())
            .setPruneSegments(watch.prune())
            .build();
    List<Registrar.Result> results = registrar.register(call, ready::contains);
    // A file without a result was registered as it is already.
    ready.forEach(url -> files.computeIfPresent(url, (_, file) -> file.in(State.REGISTERED, null)));
    Multimaps.index(results, Registrar.Result::url)
        .asMap()
        .forEach((url, own) -> files.computeIfPresent(url, (_, file) -> after(file, own, now)));
  }

  /** A file has a result for each of its recordings, and is failed if one of them failed. */
  private static WatchedFile after(
      WatchedFile file, Collection<Registrar.Result> results, Instant now) {
    Set<String> pending = new LinkedHashSet<>();
    String warning = null;
    for (Registrar.Result result : results) {
      if (result.failure() instanceof ReelhouseException failure) {
        return file.failed(failure, now);
      } else if (result.task().status() == Task.Status.PENDING) {
        pending.add(result.task().id());
      } else if (warning == null) {
        warning = result.task().message();
      }
    }
    return pending.isEmpty() ? file.in(State.REGISTERED, warning) : file.waitingFor(pending);
  }

  /** A file that has gone matters for as long as the dataset still has a layer from it. */
  private void handleGone(
      Watch watch,
      Map<String, WatchedFile> before,
      Map<String, WatchedFile> files,
      Runnable fence) {
    Map<String, WatchedFile> gone = Map.copyOf(Maps.filterKeys(before, u -> !files.containsKey(u)));
    if (gone.isEmpty()) {
      return;
    }
    commits.commit(
        watch.dataset(),
        "unregister",
        draft -> {
          // A scan that has read its file already would still register it.
          tasks.cancelInAnyScope(
              gone.values().stream().flatMap(file -> file.taskIds().stream()).toList());
          Map<WatchedFile, List<Layer>> orphans = new HashMap<>();
          for (Layer layer : Snapshot.layersOf(draft.snapshot().segments().values())) {
            // A copy that `optimize` made outlives its file, but a conversion follows its source.
            RegisteredFile from = layer.source().isConverted() ? layer.source() : layer.file();
            if (layer.name().equals(watch.layer())
                && gone.get(from.url()) instanceof WatchedFile file) {
              orphans.computeIfAbsent(file, _ -> new ArrayList<>()).add(layer);
            }
          }
          boolean suspect = watch.prune() && lostMost(watch, before.values(), orphans.keySet());
          orphans.forEach(
              (file, layers) -> {
                if (!watch.prune()) {
                  files.put(file.url(), file.in(State.MISSING, STILL_REGISTERED));
                } else if (file.state() == State.HELD
                    || (suspect && file.state() != State.CONFIRMED)) {
                  files.put(file.url(), file.in(State.HELD, STILL_REGISTERED));
                } else {
                  layers.forEach(draft::removeMissing);
                }
              });
          fence.run();
        });
  }

  /**
   * Whether more than half of the registered files have gone since the last poll. That is more
   * often a share that is not mounted, or a folder that was moved, than a wish to empty the
   * dataset.
   */
  private static boolean lostMost(
      Watch watch, Collection<WatchedFile> before, Set<WatchedFile> gone) {
    Predicate<WatchedFile> counts =
        file -> EnumSet.of(State.REGISTERED, State.INDEXING, State.MISSING).contains(file.state());
    long lost =
        gone.stream()
            .filter(file -> file.state() != State.HELD && file.state() != State.CONFIRMED)
            .count();
    long known = Math.max(lost, before.stream().filter(counts).count());
    if (2 * lost <= known) {
      return false;
    }
    LOG.warn(
        "{} of {} files are gone at once, and stay registered until that is confirmed: {}",
        lost,
        known,
        watch.prefix());
    return true;
  }
}
