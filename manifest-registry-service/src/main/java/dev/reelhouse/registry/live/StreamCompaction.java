package dev.reelhouse.registry.live;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.proto.streams.CompactStreamTask;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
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
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.springframework.stereotype.Component;

/**
 * Looks after one stream for as long as it has parts. It merges small parts, so that a read opens
 * few files, and turns all of them into one layer when the stream ends, is large or is old.
 */
@Component
final class StreamCompaction implements TaskHandler {
  /** The kind of the tasks that tell users how a stream ended. */
  static final String OUTCOME = "stream";

  private static final String KIND = "compact-stream";
  private static final ConcurrencyClass CLASS = new ConcurrencyClass("streams", 96 << 20, 4);

  private static final int PARTS_PER_MERGE = 16;
  private static final long ROLL_OVER_BYTES = 256 << 20;
  private static final Duration ROLL_OVER_AGE = Duration.ofHours(1);
  private static final Duration ROUND = Duration.ofSeconds(10);

  /** How long a read may go on with parts that have been replaced. */
  private static final Duration KEEP_REPLACED = Duration.ofMinutes(15);

  private final StreamRows streams;
  private final LiveParts parts;
  private final Heads heads;
  private final Commits commits;
  private final ManagedLayers managed;
  private final Packs packs;
  private final ObjectStore store;
  private final Tasks tasks;
  private final Clock clock;

  StreamCompaction(
      StreamRows streams,
      LiveParts parts,
      Heads heads,
      Commits commits,
      ManagedLayers managed,
      Packs packs,
      ObjectStore store,
      Tasks tasks,
      Clock clock) {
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

  /** Makes sure that a round is coming. Call it in the transaction that adds a part. */
  void schedule(LiveStream stream) {
    submit(payload(stream), ROUND);
  }

  /** Waits until the parts of an ended stream are a layer. */
  void finish(LiveStream stream) {
    var _ = tasks.await(submit(payload(stream), Duration.ZERO));
  }

  private static CompactStreamTask payload(LiveStream stream) {
    return CompactStreamTask.newBuilder()
        .setStreamId(stream.id())
        .setEntry(stream.dataset().handle())
        .build();
  }

  /** The task belongs to no dataset, since it must run after its dataset is deleted, too. */
  @CanIgnoreReturnValue
  private String submit(CompactStreamTask payload, Duration delay) {
    String key = Long.toString(payload.getStreamId());
    return tasks.submit(
        0,
        Task.pending(KIND, "stream " + key, payload.toByteString()).key(key).after(delay).system());
  }

  @Override
  public void run(Lease lease) {
    CompactStreamTask task = lease.payload(CompactStreamTask.parser());
    DatasetRef dataset = DatasetRef.of(task.getEntry());
    long streamId = task.getStreamId();
    if (heads.live(dataset.storageId()).isEmpty()) {
      parts.discardStream(dataset.storageId(), streamId);
    }
    if (!parts.expire(dataset.storageId(), streamId, KEEP_REPLACED)) {
      streams.forgetOld();
      return;
    }
    // Submitted first, so that a round which fails is not the last.
    submit(task, KEEP_REPLACED);
    streams.endIfSilent(streamId).ifPresent(this::noteSilence);
    boolean isOpen = streams.isOpen(streamId);
    List<OpenPart> open = parts.open(streamId);
    if (open.isEmpty()) {
      return;
    }
    if (!isOpen || isDueToRollOver(open)) {
      seal(dataset, open);
    } else {
      merge(dataset, streamId, open);
      submit(task, ROUND);
    }
  }

  private void noteSilence(LiveStream stream) {
    String note = "The sender or its gateway fell silent. What had been stored by then is kept";
    tasks.submit(
        stream.dataset().storageId(),
        Task.ended(OUTCOME, stream.segmentId(), Task.Status.SUCCESS, note));
  }

  private boolean isDueToRollOver(List<OpenPart> open) {
    Instant oldest = Nanos.toInstant(open.getFirst().layer().registeredAtNanos());
    return oldest.plus(ROLL_OVER_AGE).isBefore(clock.instant())
        || open.stream().mapToLong(part -> part.layer().chunkBytes()).sum() >= ROLL_OVER_BYTES;
  }

  /** Merges the parts of the lowest level that has many. They are neighbours in time. */
  private void merge(DatasetRef dataset, long streamId, List<OpenPart> open) {
    Map<Integer, List<OpenPart>> byLevel =
        open.stream()
            .collect(Collectors.groupingBy(OpenPart::level, TreeMap::new, Collectors.toList()));
    byLevel.forEach(
        (level, group) -> {
          if (group.size() >= PARTS_PER_MERGE) {
            List<Layer> sources = layers(group);
            Layer merged = copy(dataset, sources);
            commits.commit(
                dataset,
                OUTCOME,
                draft -> {
                  parts.add(draft, streamId, merged, level + 1);
                  parts.remove(draft, sources);
                });
          }
        });
  }

  private void seal(DatasetRef dataset, List<OpenPart> open) {
    List<Layer> sources = layers(open);
    Layer copy = copy(dataset, sources);
    commits.commit(
        dataset,
        OUTCOME,
        draft -> {
          parts.remove(draft, sources);
          draft.create(copy.named(freeName(draft.snapshot(), copy.segmentId())));
        });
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

  /** The copy ranks as its last source does, so that the same properties win. */
  private Layer copy(DatasetRef dataset, List<Layer> sources) {
    Layer last = sources.getLast();
    try (NewLayers pending = new NewLayers(packs);
        ManagedLayers.Writer writer =
            managed.newWriter(dataset, last.segmentId(), LiveParts.NAME)) {
      StreamMerger merger = new StreamMerger(writer::add);
      for (Layer source : sources) {
        Rpcs.checkNotCancelled();
        merger.add(
            new StoredLayer(
                source.id(), packs.index(source.span()), new LayerFile(source.file()), store));
      }
      merger.finish();
      Layer copy = writer.store(pending);
      pending.finish();
      return copy.registeredAt(last.registeredAtNanos());
    }
  }
}
