package dev.reelhouse.registry.live;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.streams.CompactStreamTask;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LiveParts;
import dev.reelhouse.registry.datasets.LiveParts.OpenPart;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.live.StreamRows.LiveStream;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.registration.ManagedLayers;
import dev.reelhouse.registry.registration.NewLayers;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.rrd.rows.StreamMerger;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.Storage;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.time.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.springframework.stereotype.Component;

/**
 * Merges a stream's small parts, so that a read opens few files, and turns all of them into one
 * layer when the stream ends, is large or is old.
 */
@Component
final class StreamCompaction implements TaskHandler {
  private static final String KIND = "compact-stream";
  private static final ConcurrencyClass CLASS = new ConcurrencyClass("streams", 96 << 20, 4);

  private static final int PARTS_PER_MERGE = 16;

  /** What a part's file gives if it is gone or damaged, as after a restore from a backup. */
  private static final Set<ErrorCode> LOST =
      Set.of(ErrorCode.NOT_FOUND, ErrorCode.SOURCE_CHANGED, ErrorCode.DAMAGED_DATA);

  private final StreamRows streams;
  private final LiveParts parts;
  private final Heads heads;
  private final Commits commits;
  private final ManagedLayers managed;
  private final Packs packs;
  private final Storage store;
  private final Tasks tasks;
  private final PartFiles files;
  private final StreamOutcomes outcomes;
  private final LiveSettings settings;
  private final Clock clock;

  StreamCompaction(
      StreamRows streams,
      LiveParts parts,
      Heads heads,
      Commits commits,
      ManagedLayers managed,
      Packs packs,
      Storage store,
      Tasks tasks,
      PartFiles files,
      StreamOutcomes outcomes,
      LiveSettings settings,
      Clock clock) {
    this.files = files;
    this.outcomes = outcomes;
    this.settings = settings;
    this.streams = streams;
    this.parts = parts;
    this.heads = heads;
    this.commits = commits;
    this.managed = managed;
    this.packs = packs;
    this.store = store;
    this.tasks = tasks;
    this.clock = clock;
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return CLASS;
  }

  /** Starts the compaction of every stream that needs one. */
  void submitDue() {
    streams
        .dueForCompaction(PARTS_PER_MERGE, settings.rollOverSize().toBytes(), rollOverNanos())
        .forEach(this::submit);
  }

  /** Waits until the parts of an ended stream are a layer. */
  void finish(LiveStream stream) {
    var _ = tasks.await(submit(stream));
  }

  /** Merges a stream's open parts that are in some files into a file of their own. */
  void moveOut(LiveStream stream, Set<Long> objectIds) {
    while (!heads.live(stream.dataset().storageId()).isEmpty()) {
      List<OpenPart> inside =
          parts.open(stream.id()).stream()
              .filter(part -> objectIds.contains(part.layer().objectId()))
              .toList();
      try {
        if (!inside.isEmpty()) {
          merge(stream.dataset(), stream.id(), inside);
        }
        return;
      } catch (ReelhouseException e) {
        // The stream's own compaction has replaced some of them meanwhile.
        if (e.code() != ErrorCode.CONFLICT) {
          throw e;
        }
      }
    }
  }

  /** The task belongs to no dataset, so that it is not among a user's. */
  @CanIgnoreReturnValue
  private String submit(LiveStream stream) {
    String key = Long.toString(stream.id());
    var payload =
        CompactStreamTask.newBuilder().setStreamId(stream.id()).setEntry(stream.dataset().handle());
    return tasks.submit(
        0, Task.pending(KIND, "stream " + key, payload.build().toByteString()).key(key).system());
  }

  @Override
  public void run(Lease lease) {
    CompactStreamTask task = lease.payload(CompactStreamTask.parser());
    DatasetRef dataset = DatasetRef.of(task.getEntry());
    if (heads.live(dataset.storageId()).isEmpty()) {
      return;
    }
    try {
      compact(dataset, task.getStreamId());
    } catch (ReelhouseException e) {
      if (!LOST.contains(e.code()) || !dropLostParts(dataset, task.getStreamId())) {
        throw e;
      }
      compact(dataset, task.getStreamId());
    }
  }

  private void compact(DatasetRef dataset, long streamId) {
    boolean isOpen = streams.isOpen(streamId);
    List<OpenPart> open = parts.open(streamId);
    if (open.isEmpty()) {
      return;
    }
    if (!isOpen || isDueToRollOver(open)) {
      seal(dataset, open);
      return;
    }
    // The parts of a level are neighbours in time.
    open.stream()
        .collect(Collectors.groupingBy(OpenPart::level, TreeMap::new, Collectors.toList()))
        .values()
        .stream()
        .filter(level -> level.size() >= PARTS_PER_MERGE)
        .forEach(level -> merge(dataset, streamId, level));
  }

  /** A part that cannot be read would fail every read of its segment, and every compaction. */
  private boolean dropLostParts(DatasetRef dataset, long streamId) {
    List<Layer> lost = new ArrayList<>();
    String cause = "";
    for (Layer part : layers(parts.open(streamId))) {
      try {
        new StreamMerger(_ -> {}).add(stored(part));
      } catch (ReelhouseException e) {
        if (!LOST.contains(e.code())) {
          throw e;
        }
        lost.add(part);
        cause = e.getMessage();
      }
    }
    if (!lost.isEmpty()) {
      String note = "%d parts of the stream cannot be read, and their rows are left out. %s";
      outcomes.note(
          dataset,
          lost.getFirst().segmentId(),
          Task.Status.FAILED,
          note.formatted(lost.size(), cause));
      files.forget(dataset.storageId(), lost);
    }
    return !lost.isEmpty();
  }

  private long rollOverNanos() {
    return Nanos.of(clock.instant().minus(settings.rollOverAge()));
  }

  private boolean isDueToRollOver(List<OpenPart> open) {
    return open.getFirst().layer().registeredAtNanos() < rollOverNanos()
        || open.stream().mapToLong(part -> part.layer().chunkBytes()).sum()
            >= settings.rollOverSize().toBytes();
  }

  private void merge(DatasetRef dataset, long streamId, List<OpenPart> group) {
    List<Layer> sources = layers(group);
    int level = 1 + group.stream().mapToInt(OpenPart::level).max().orElseThrow();
    var merged = new LiveParts.NewPart(streamId, copy(dataset, sources));
    commit(
        dataset,
        merged.layer(),
        draft -> {
          parts.add(draft, List.of(merged), level);
          parts.remove(draft, sources);
        });
  }

  private void seal(DatasetRef dataset, List<OpenPart> open) {
    List<Layer> sources = layers(open);
    Layer copy = copy(dataset, sources);
    commit(
        dataset,
        copy,
        draft -> {
          parts.remove(draft, sources);
          draft.create(copy.named(freeName(draft.snapshot(), copy.segmentId())));
        });
  }

  /** If the parts have gone meanwhile, as they do when they are erased, so must their copy. */
  private void commit(DatasetRef dataset, Layer copy, Consumer<Draft> edit) {
    try {
      commits.commit(dataset, StreamOutcomes.KIND, edit);
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.CONFLICT) {
        files.deleteUnreferenced(List.of(copy.objectId(), copy.span().packId()));
      }
      throw e;
    }
  }

  private static String freeName(Snapshot dataset, String segmentId) {
    String name = Layer.BASE;
    for (int number = 2; dataset.layer(segmentId, name) != null; number++) {
      name = "stream-" + number;
    }
    return name;
  }

  private static List<Layer> layers(List<OpenPart> open) {
    return open.stream().map(OpenPart::layer).toList();
  }

  private StoredLayer stored(Layer part) {
    LayerFile file = new LayerFile(part.file());
    return new StoredLayer(
        part.id(), packs.index(part.span()), file, store.forOneRead(file.object().location()));
  }

  /** The copy ranks as its last source does, so that the same properties win. */
  private Layer copy(DatasetRef dataset, List<Layer> sources) {
    Layer last = sources.getLast();
    try (NewLayers pending = new NewLayers(packs);
        ManagedLayers.Writer writer =
            managed.newUncachedWriter(dataset, last.segmentId(), LiveParts.NAME)) {
      StreamMerger merger = new StreamMerger(writer::addEncoded);
      for (Layer source : sources) {
        Rpcs.checkNotCancelled();
        merger.add(stored(source));
      }
      merger.finish();
      Layer copy = writer.store(pending);
      pending.finish();
      return copy.registeredAt(last.registeredAtNanos());
    }
  }
}
