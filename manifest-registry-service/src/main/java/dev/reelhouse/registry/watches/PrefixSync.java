package dev.reelhouse.registry.watches;

import dev.reelhouse.common.ErrorCode;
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
import dev.reelhouse.rrd.RrdFile;
import dev.reelhouse.service.CallerRoots;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskState;
import java.time.Instant;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.stereotype.Component;

/**
 * One look at a watched prefix. It may be repeated after a crash, and then registers nothing twice.
 */
@Component
@EnableConfigurationProperties(WatchSettings.class)
final class PrefixSync {
  private static final int PARALLEL_READS = 16;

  private final WatchRows rows;
  private final Sources sources;
  private final Registrar registrar;
  private final Commits commits;
  private final Tasks tasks;
  private final ObjectStore store;
  private final CallerRoots roots;
  private final WatchSettings settings;

  PrefixSync(
      WatchRows rows,
      Sources sources,
      Registrar registrar,
      Commits commits,
      Tasks tasks,
      ObjectStore store,
      CallerRoots roots,
      WatchSettings settings) {
    this.rows = rows;
    this.sources = sources;
    this.registrar = registrar;
    this.commits = commits;
    this.tasks = tasks;
    this.store = store;
    this.roots = roots;
    this.settings = settings;
  }

  void run(Watch watch, Instant now) {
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
      register(watch, ready, files);
    }
    List<WatchedFile> gone =
        before.values().stream().filter(file -> !files.containsKey(file.url())).toList();
    if (!gone.isEmpty()) {
      noteGone(watch, gone, files);
    }
    rows.save(watch, before, files);
  }

  private void followTasks(Map<String, WatchedFile> files) {
    for (WatchedFile file : List.copyOf(files.values())) {
      if (file.taskId() instanceof String id) {
        TaskState task = tasks.findInAnyScope(id);
        files.put(file.url(), file.after(id, task.status(), task.message()));
      }
    }
  }

  /** The waiting files that have their footer, or have stopped growing. */
  private Set<String> findReady(Map<String, WatchedFile> files, AllowedRoots allowed, Instant now) {
    long settled = now.minus(settings.settle()).toEpochMilli();
    Set<String> ready = ConcurrentHashMap.newKeySet();
    Workers.forEach(
        files.values().stream().filter(file -> file.state() == State.WAITING).toList(),
        PARALLEL_READS,
        file -> {
          try {
            if (RrdFile.open(store, allowed.check(Location.parse(file.url()))).endsInTrailer()
                || file.seenAtMillis() <= settled) {
              ready.add(file.url());
            }
          } catch (ReelhouseException e) {
            files.put(file.url(), failed(file, e));
          }
        });
    return ready;
  }

  private void register(Watch watch, Set<String> ready, Map<String, WatchedFile> files) {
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
            .build();
    List<Registrar.Result> results = registrar.register(call, ready::contains);
    // A file without a result was registered as it is already.
    ready.forEach(url -> files.computeIfPresent(url, (_, file) -> file.in(State.REGISTERED, null)));
    for (Registrar.Result result : results) {
      Task task = result.task();
      files.computeIfPresent(
          result.url(),
          (_, file) ->
              result.failure() instanceof ReelhouseException failure
                  ? failed(file, failure)
                  : file.state() == State.FAILED
                      ? file
                      : file.after(task.id(), task.status(), task.message()));
    }
  }

  /** A file that has gone matters for as long as the dataset still has a layer from it. */
  private void noteGone(Watch watch, List<WatchedFile> gone, Map<String, WatchedFile> files) {
    Map<String, WatchedFile> byUrl =
        gone.stream().collect(Collectors.toMap(WatchedFile::url, file -> file));
    commits.commit(
        watch.dataset(),
        "unregister",
        draft -> {
          // A scan that has read its file already would still register it.
          tasks.cancelInAnyScope(
              gone.stream().map(WatchedFile::taskId).filter(Objects::nonNull).toList());
          for (Layer layer : Snapshot.layersOf(draft.snapshot().segments().values())) {
            if (layer.name().equals(watch.layer())
                && byUrl.get(layer.file().getUrl()) instanceof WatchedFile file) {
              if (watch.prune()) {
                draft.removeMissing(layer);
              } else {
                files.put(
                    file.url(), file.in(State.MISSING, "The file is gone, and still registered"));
              }
            }
          }
        });
  }

  /** A failure that is not the file's own is tried again. A link that is mended looks changed. */
  private static WatchedFile failed(WatchedFile file, ReelhouseException failure) {
    boolean passing =
        EnumSet.of(ErrorCode.STORAGE_FAILURE, ErrorCode.SOURCE_CHANGED, ErrorCode.NOT_FOUND)
                .contains(failure.code())
            && !file.isBrokenLink();
    return file.in(passing ? State.WAITING : State.FAILED, failure.getMessage());
  }
}
