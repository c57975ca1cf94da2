package dev.reelhouse.registry.registration;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.registry.ConvertCall;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.RemovedSources;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.sources.FoundSource;
import dev.reelhouse.registry.sources.TopicSelection;
import dev.reelhouse.registry.tasks.PendingUnregistrations;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.tasks.Task;
import io.grpc.Context;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/**
 * Registers files: reads their footers in parallel, then commits them as one revision. What needs a
 * scan or a conversion is left to tasks.
 */
@Component
public final class Registrar {
  static final String TASK_KIND = "register";

  private static final int PARALLEL_REMOTE_READS = 64;

  /** Each read holds a footer or a small file, so a machine with many cores needs a limit too. */
  private static final int LOCAL_READS = Math.min(8, Runtime.getRuntime().availableProcessors());

  /** What became of one store of a source, or of a source that could not be read. */
  public record Result(
      String segmentId,
      String layer,
      String url,
      Task task,
      boolean skipped,
      @Nullable ReelhouseException failure) {}

  /** Hears of each file that has been read, one at a time and in order. */
  interface Progress {
    void report(int filesRead, int files);

    /** Hears of robot data below a prefix that cannot be converted. */
    default void note(String sentence) {}
  }

  private final ObjectStore store;
  private final Sources sources;
  private final Snapshots snapshots;
  private final Commits commits;
  private final Packs packs;
  private final Tasks tasks;
  private final RemovedSources removed;
  private final PendingUnregistrations unregistrations;

  Registrar(
      ObjectStore store,
      Sources sources,
      Snapshots snapshots,
      Commits commits,
      Packs packs,
      Tasks tasks,
      RemovedSources removed,
      PendingUnregistrations unregistrations) {
    this.store = store;
    this.sources = sources;
    this.snapshots = snapshots;
    this.commits = commits;
    this.packs = packs;
    this.tasks = tasks;
    this.removed = removed;
    this.unregistrations = unregistrations;
  }

  /** A bad file gets a failed task, and the others still register. */
  public List<Result> register(RegisterCall call) {
    return register(call, _ -> true);
  }

  /** Registers only the files whose URLs are wanted. */
  public List<Result> register(RegisterCall call, Predicate<String> wanted) {
    return register(call, wanted, (_, _) -> {});
  }

  List<Result> register(RegisterCall call, Predicate<String> wanted, Progress progress) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Snapshot snapshot = snapshots.current(dataset);
    Heads.checkWritable(snapshot.head());
    var _ = new TopicSelection(call.getTopics());
    List<Source> files = sources.expand(dataset, call.getDataSourcesList(), wanted, progress::note);
    DuplicatePolicy duplicates = DuplicatePolicy.of(call, snapshot, removed);
    files =
        duplicates.withoutUnchanged(files, snapshot).stream()
            .filter(source -> wanted.test(source.url()))
            .toList();
    if (files.isEmpty()) {
      return List.of();
    }
    var planner = new ConversionPlanner(call, sources.sourceStore(), snapshot, duplicates);
    List<Candidate> candidates;
    try (NewLayers layers = new NewLayers(packs)) {
      var reader = new SourceReader(store, sources, dataset, snapshot, duplicates, layers);
      candidates =
          read(
              files,
              source ->
                  source.convertible() instanceof FoundSource found
                      ? planner.plan(source, found)
                      : reader.read(source),
              progress);
      if (candidates.isEmpty()) {
        return List.of();
      }
      // Clients take these for mistakes in the request, and raise errors of their own for them.
      if (files.stream().noneMatch(Source::isBrokenLink)) {
        refuseIfAllFail(candidates, ErrorCode.NOT_FOUND);
      }
      if (call.getRefuseOnlyDuplicates()) {
        refuseIfAllFail(candidates, ErrorCode.ALREADY_EXISTS);
      }
      duplicates.checkRepeats(candidates);
      layers.finish();
    }
    List<Result> results = new ArrayList<>();
    commits.commit(
        dataset,
        TASK_KIND,
        draft -> {
          Snapshot before = draft.snapshot();
          Candidate.admit(candidates, new LayerRules(dataset, duplicates), draft);
          if (!call.getSkipUnchanged()) {
            overtakePendingScans(dataset, candidates, before, draft.snapshot());
          }
          if (call.getPruneSegments()) {
            planner.pruneLostSegments(draft);
          }
          results.addAll(toResults(call, candidates, draft));
          tasks.submitAll(
              dataset.storageId(), results.stream().map(Result::task).distinct().toList());
        });
    return call.getSkipUnchanged() ? results.stream().filter(r -> !r.skipped()).toList() : results;
  }

  /**
   * An overwrite wins over the scans that are pending for its place. A scan sees that from the rank
   * of the layer that it finds there, unless the overwrite kept the old rank.
   */
  private void overtakePendingScans(
      DatasetRef dataset, List<Candidate> candidates, Snapshot before, Snapshot after) {
    Map<String, List<String>> segmentsByLayerName = new HashMap<>();
    for (Candidate candidate : candidates) {
      Layer old = before.layer(candidate.segmentId, candidate.source.layer());
      Layer now = after.layer(candidate.segmentId, candidate.source.layer());
      if (old != null
          && now != null
          && now.id() != old.id()
          && now.registeredAtNanos() == old.registeredAtNanos()) {
        segmentsByLayerName
            .computeIfAbsent(now.name(), _ -> new ArrayList<>())
            .add(now.segmentId());
      }
    }
    segmentsByLayerName.forEach(
        (name, segments) -> unregistrations.add(dataset.storageId(), segments, List.of(name)));
  }

  private static List<Candidate> read(
      List<Source> files, Function<Source, List<Candidate>> reader, Progress progress) {
    boolean local = files.stream().allMatch(source -> source.location().isLocal());
    List<List<Candidate>> read = new ArrayList<>(Collections.nCopies(files.size(), List.of()));
    Context call = Context.current();
    AtomicInteger done = new AtomicInteger();
    progress.report(0, files.size());
    Workers.forEach(
        IntStream.range(0, files.size()).boxed().toList(),
        local ? LOCAL_READS : PARALLEL_REMOTE_READS,
        i ->
            call.run(
                () -> {
                  Rpcs.checkNotCancelled();
                  read.set(i, reader.apply(files.get(i)));
                  synchronized (done) {
                    progress.report(done.incrementAndGet(), files.size());
                  }
                }));
    Rpcs.checkNotCancelled();
    return read.stream().flatMap(List::stream).toList();
  }

  private static void refuseIfAllFail(List<Candidate> candidates, ErrorCode code) {
    if (candidates.stream().allMatch(c -> c.failure != null && c.failure.code() == code)) {
      throw requireNonNull(candidates.getFirst().failure);
    }
  }

  /** The sources that have nothing to report share one task. */
  private List<Result> toResults(RegisterCall call, List<Candidate> candidates, Draft draft) {
    String subject = call.getDataSources(0).getStorageUrl();
    int more = call.getDataSourcesCount() - 1;
    Task shared =
        Task.ended(
            TASK_KIND,
            more == 0 ? subject : subject + " and " + more + " more",
            Task.Status.SUCCESS,
            null);
    List<Result> results = new ArrayList<>();
    IdentityHashMap<ConvertCall.Builder, Task> conversions = new IdentityHashMap<>();
    for (Candidate candidate : candidates) {
      Source source = candidate.source;
      String message = candidate.message();
      Task task = shared;
      if (message != null) {
        var status = candidate.failure == null ? Task.Status.SUCCESS : Task.Status.FAILED;
        task = Task.ended(TASK_KIND, source.url(), status, message);
      } else if (candidate.run != null) {
        task =
            conversions.computeIfAbsent(
                candidate.run,
                run ->
                    ConvertTask.newTask(
                        source, run.setRegister(alone(call, source, draft)).build()));
      } else if (candidate.deferred) {
        task = Task.pending(TASK_KIND, source.url(), alone(call, source, draft).toByteString());
      }
      results.add(
          new Result(
              candidate.segmentId,
              source.layer(),
              source.url(),
              task,
              candidate.isSkipped(),
              candidate.failure));
    }
    return results;
  }

  /** The call for one source, as a task keeps it. */
  private RegisterCall alone(RegisterCall call, Source source, Draft draft) {
    return RegisterCall.newBuilder()
        .setEntry(call.getEntry())
        .setOnDuplicate(call.getOnDuplicate())
        .setSkipUnchanged(call.getSkipUnchanged())
        .setSkipIdentical(call.getSkipIdentical())
        .addDataSources(sources.toStored(source))
        .setAcceptedAtNanos(draft.nextNanos())
        .setAcceptedAtRevision(draft.snapshot().revision())
        .build();
  }
}
