package dev.reelhouse.registry.registration;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Throwables;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.registry.ConvertCall;
import dev.reelhouse.proto.registry.ConvertedFrom;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.RemovedSources;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.sources.FoundSource;
import dev.reelhouse.registry.sources.OpenSource;
import dev.reelhouse.registry.sources.SourceFormats;
import dev.reelhouse.registry.sources.TopicSelection;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.Scope;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/** Converts a run of one source's segments into managed layers. */
@Component
final class ConvertTask implements TaskHandler {
  private static final Logger LOG = LoggerFactory.getLogger(ConvertTask.class);
  private static final String KIND = "convert";

  /** A class of its own, so that hours of bags do not hold up the scan of one recording. */
  private static final ConcurrencyClass CONVERSIONS =
      new ConcurrencyClass("conversions", 64 << 20, Runtime.getRuntime().availableProcessors());

  /** Failures that are not the source's own. They end the attempt, and most lead to another. */
  private static final Set<ErrorCode> NOT_THE_SOURCES =
      EnumSet.of(
          ErrorCode.STORAGE_FAILURE,
          ErrorCode.DATABASE_FAILURE,
          ErrorCode.BUSY,
          ErrorCode.CANCELLED);

  private final Sources sources;
  private final SourceFormats formats;
  private final Snapshots snapshots;
  private final RemovedSources removed;
  private final ManagedLayers managed;
  private final ManagedObjects objects;
  private final Packs packs;
  private final DeferredCommits commits;

  ConvertTask(
      Sources sources,
      SourceFormats formats,
      Snapshots snapshots,
      RemovedSources removed,
      ManagedLayers managed,
      ManagedObjects objects,
      Packs packs,
      DeferredCommits commits) {
    this.sources = sources;
    this.formats = formats;
    this.snapshots = snapshots;
    this.removed = removed;
    this.managed = managed;
    this.objects = objects;
    this.packs = packs;
    this.commits = commits;
  }

  /** A second task for the same run waits for the first, and then finds nothing left to do. */
  static Task newTask(Source source, ConvertCall call) {
    String first = ConvertedIds.segmentId(call.getFrom().getIdStem(), call.getParts(0).getName());
    long dataset = DatasetRef.of(call.getRegister().getEntry()).storageId();
    return Task.pending(KIND, source.url(), call.toByteString())
        .mutex("%s %d %x".formatted(KIND, dataset, List.of(first, source.layer()).hashCode()));
  }

  /** A failure as its task tells it: the cause, and then the source. */
  static ReelhouseException named(ReelhouseException failure, Source source) {
    String cause = failure.getMessage();
    return new ReelhouseException(
        failure.code(),
        "Cannot convert: " + (cause.endsWith(source.url()) ? cause : cause + ": " + source.url()),
        failure);
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return CONVERSIONS;
  }

  @Override
  public long memoryBytes(Lease lease) {
    return formats.memoryBytes(lease.payload(ConvertCall.parser()).getFrom().getFormat());
  }

  @Override
  public void run(Lease lease) {
    ConvertCall call = lease.payload(ConvertCall.parser());
    // The source is listed again, and may have gained a link that the caller may not follow.
    Caller caller = Caller.current();
    new Caller(caller.user(), caller.traceId(), Scope.decode(call.getScope()))
        .context()
        .run(() -> new Run(lease, call, sources.sourceStore()).convertAll());
  }

  /** One attempt at the task. */
  private final class Run {
    private final Lease lease;
    private final ConvertCall call;
    private final RegisterCall register;
    private final ObjectStore store;
    private final DatasetRef dataset;
    private final Source source;
    private final Snapshot snapshot;
    private final DuplicatePolicy duplicates;
    private final LongConsumer progress;

    Run(Lease lease, ConvertCall call, ObjectStore store) {
      this.lease = lease;
      this.call = call;
      this.store = store;
      register = call.getRegister();
      dataset = DatasetRef.of(register.getEntry());
      source = sources.findConvertible(store, sources.fromStored(register.getDataSources(0)));
      snapshot = snapshots.current(dataset);
      duplicates = DuplicatePolicy.of(register, snapshot, removed);
      long total = call.getPartsList().stream().mapToLong(ConvertCall.Part::getBytes).sum();
      AtomicLong done = new AtomicLong();
      progress = bytes -> lease.progress(Math.min(done.addAndGet(bytes), total), total);
    }

    void convertAll() {
      FoundSource found = requireNonNull(source.convertible());
      List<Candidate> candidates = new ArrayList<>();
      try (NewLayers layers = new NewLayers(packs);
          OpenSource open = open(found)) {
        // This replica may have another release of the converter than the one that took the call.
        ConvertedFrom from =
            call.getFrom().toBuilder().setConverterVersion(found.format().version()).build();
        for (ConvertCall.Part part : call.getPartsList()) {
          candidates.add(convert(open, from, part, layers));
        }
        layers.finish();
      }
      commits.commit(lease, register, duplicates, candidates);
    }

    private OpenSource open(FoundSource found) {
      try {
        return found.format().open(store, found);
      } catch (ReelhouseException e) {
        throw named(e, source);
      }
    }

    private Candidate convert(
        OpenSource open, ConvertedFrom from, ConvertCall.Part part, NewLayers layers) {
      String id = ConvertedIds.segmentId(from.getIdStem(), part.getName());
      RegisteredFile origin = ConversionPlanner.origin(source.url(), from, part, false, "");
      Candidate candidate = new Candidate(source, id);
      DuplicatePolicy.Verdict verdict = duplicates.judge(snapshot, id, source.layer(), origin);
      if (verdict == DuplicatePolicy.Verdict.REFUSE) {
        candidate.failure = duplicates.refusal(id, source.layer(), source.url());
      }
      if (verdict != DuplicatePolicy.Verdict.ADD) {
        return candidate;
      }
      var topics = new TopicSelection(from.getTopics());
      try (ManagedLayers.Writer writer = managed.newWriter(dataset, id, source.layer());
          var conversion = new LayerConversion(writer, objects.stage(), topics, progress)) {
        try {
          open.convert(part.getName(), conversion);
        } catch (RuntimeException e) {
          candidate.failure = failure(e, part);
          return candidate;
        }
        candidate.layer =
            writer
                .store(layers)
                .convertedFrom(
                    ConversionPlanner.origin(
                        source.url(), from, part, conversion.isTruncated(), conversion.receipt()));
        candidate.warnings = conversion.warnings();
      }
      return candidate;
    }

    private ReelhouseException failure(RuntimeException cause, ConvertCall.Part part) {
      lease.check();
      ReelhouseException known;
      if (cause instanceof ReelhouseException own) {
        known = own;
      } else {
        LOG.warn("Converting {} failed", source.url(), cause);
        known = ReelhouseException.damaged(Throwables.getRootCause(cause).toString());
      }
      if (NOT_THE_SOURCES.contains(known.code())) {
        throw known;
      }
      String where = part.getName().isEmpty() ? "" : part.getName() + ": ";
      return named(new ReelhouseException(known.code(), where + known.getMessage()), source);
    }
  }
}
