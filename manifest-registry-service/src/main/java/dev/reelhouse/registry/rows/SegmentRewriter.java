package dev.reelhouse.registry.rows;

import com.google.common.collect.Iterators;
import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.rows.CollectRowsCall;
import dev.reelhouse.proto.rows.RewriteReport;
import dev.reelhouse.proto.rows.RewriteReport.Totals;
import dev.reelhouse.proto.tasks.RewriteCheckpoint;
import dev.reelhouse.proto.tasks.RewriteJob;
import dev.reelhouse.proto.tasks.RewritePart;
import dev.reelhouse.proto.tasks.RewritePart.PinnedSegment;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.derived.LayerOpener;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.registration.ManagedLayers;
import dev.reelhouse.registry.registration.NewLayers;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.rows.ChunkMerger;
import dev.reelhouse.rrd.rows.GarbageCollector;
import dev.reelhouse.rrd.rows.KeyframeMarkers;
import dev.reelhouse.rrd.rows.RowAge;
import dev.reelhouse.rrd.rows.RowOrder;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.rrd.schema.MergedColumns;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.tasks.Lease;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/**
 * Does one part of an {@code optimize} or a {@code gc}: replaces layers with managed copies that
 * have fewer chunks, fewer rows, or keyframe markers. It commits in batches, each with the task's
 * checkpoint, and leaves alone a segment that has lost a layer since the job began.
 */
@Component
final class SegmentRewriter {
  /** How to make the copy of a layer. */
  private record Rewrite(
      Predicate<StoredLayer> applies, BiConsumer<StoredLayer, Consumer<byte[]>> chunks) {
    static final Rewrite NOTHING = new Rewrite(_ -> false, (_, _) -> {});
  }

  /** A segment's copies, which are stored but not committed, and what they change. */
  private record Rewritten(PinnedSegment segment, List<Layer> copies, RewriteReport report) {}

  private final Snapshots snapshots;
  private final Commits commits;
  private final ManagedLayers managed;
  private final Packs packs;
  private final LayerOpener opener;
  private final RewriteSettings settings;

  SegmentRewriter(
      Snapshots snapshots,
      Commits commits,
      ManagedLayers managed,
      Packs packs,
      LayerOpener opener,
      RewriteSettings settings) {
    this.snapshots = snapshots;
    this.commits = commits;
    this.managed = managed;
    this.packs = packs;
    this.opener = opener;
    this.settings = settings;
  }

  static DatasetRef dataset(RewriteJob job) {
    return DatasetRef.of(job.hasGc() ? job.getGc().getEntry() : job.getOptimize().getEntry());
  }

  static long cost(List<PinnedSegment> segments) {
    return segments.stream().mapToLong(PinnedSegment::getCost).sum();
  }

  /** Cuts segments into runs, each of which but the last costs at least {@code size}. */
  static List<List<PinnedSegment>> cut(List<PinnedSegment> segments, long size) {
    List<List<PinnedSegment>> runs = new ArrayList<>();
    long cost = size;
    for (PinnedSegment segment : segments) {
      if (cost >= size) {
        runs.add(new ArrayList<>());
        cost = 0;
      }
      runs.getLast().add(segment);
      cost += segment.getCost();
    }
    return runs;
  }

  /** Ends the task with a summary of the ages and sizes of its part's rows. */
  void survey(Lease lease) {
    RewritePart part = lease.payload(RewritePart.parser());
    CollectRowsCall call = part.getJob().getGc();
    GarbageCollector whole = collector(call, List.of());
    long done = 0;
    for (List<PinnedSegment> batch : cut(part.getSegmentsList(), settings.batchSize().toBytes())) {
      lease.progress(done, cost(part.getSegmentsList()));
      whole.addSummary(collector(call, unchanged(part.getJob(), batch)).summary(1));
      done += cost(batch);
    }
    lease.succeed(ByteString.copyFrom(whole.summary(part.getParts())));
  }

  /** The cutoff of a {@link RewritePart}, from the surveys of all parts. */
  static ByteString cutoff(CollectRowsCall call, List<ByteString> surveys) {
    var all = new GarbageCollector(Collections.emptyIterator(), 0, order(call));
    surveys.forEach(survey -> all.addSummary(survey.toByteArray()));
    RowAge cutoff = cutoff(call, all);
    return cutoff == null ? ByteString.EMPTY : ByteString.copyFrom(cutoff.toBytes());
  }

  private static @Nullable RowAge cutoff(CollectRowsCall call, GarbageCollector all) {
    return switch (call.getTargetCase()) {
      case MAX_BYTES -> all.cutoffToFree(all.bytes() - call.getMaxBytes());
      case FRACTION -> all.cutoffToFree((long) Math.ceil(all.bytes() * call.getFraction()));
      case BEFORE_NANOS -> all.cutoffBefore(call.getBeforeNanos());
      case TARGET_NOT_SET -> null;
    };
  }

  /** Ends the task with the {@link RewriteReport} of its part. */
  void rewrite(Lease lease) {
    RewritePart part = lease.payload(RewritePart.parser());
    List<PinnedSegment> all = part.getSegmentsList();
    // The only part of a job finds the cutoff itself, so it must see all its segments together.
    long size = part.getParts() == 1 ? Long.MAX_VALUE : settings.batchSize().toBytes();
    int resumeAt = lease.checkpoint(RewriteCheckpoint.parser()).getSegmentsDone();
    long total = cost(all);
    AtomicLong done = new AtomicLong(cost(all.subList(0, resumeAt)));
    for (List<PinnedSegment> batch : cut(all.subList(resumeAt, all.size()), size)) {
      List<Rewritten> rewritten =
          copy(part, batch, segment -> lease.progress(done.addAndGet(segment.getCost()), total));
      commit(lease, part.getJob(), batch.size(), rewritten);
    }
    lease.succeed(lease.checkpoint(RewriteCheckpoint.parser()).getReport().toByteString());
  }

  private List<Rewritten> copy(
      RewritePart part, List<PinnedSegment> batch, Consumer<PinnedSegment> onDone) {
    Snapshot now = snapshots.current(dataset(part.getJob()));
    Rewrite rewrite =
        part.getJob().hasGc() ? gc(part, unchanged(now, batch)) : optimize(unchanged(now, batch));
    List<Rewritten> rewritten = new ArrayList<>();
    try (NewLayers pending = new NewLayers(packs)) {
      for (PinnedSegment segment : batch) {
        List<Layer> layers = pinnedLayers(now, segment);
        if (layers != null) {
          rewritten.add(copySegment(part.getJob(), segment, layers, rewrite, pending));
        }
        onDone.accept(segment);
      }
      pending.finish();
    }
    return rewritten;
  }

  private Rewrite optimize(List<List<Layer>> segments) {
    Map<Long, Set<String>> unmarked = new HashMap<>();
    for (List<Layer> segment : segments) {
      List<StoredLayer> layers = open(segment);
      for (StoredLayer layer : layers) {
        Set<String> entities = KeyframeMarkers.missingFrom(layer, layers);
        if (!entities.isEmpty()) {
          unmarked.put(layer.id(), entities);
        }
      }
    }
    return new Rewrite(
        layer -> unmarked.containsKey(layer.id()) || ChunkMerger.isWorthwhile(layer.index()),
        (layer, chunks) ->
            ChunkMerger.compact(layer, unmarked.getOrDefault(layer.id(), Set.of()), chunks));
  }

  private Rewrite gc(RewritePart part, List<List<Layer>> segments) {
    if (part.hasCutoff() && part.getCutoff().isEmpty()) {
      return Rewrite.NOTHING;
    }
    CollectRowsCall call = part.getJob().getGc();
    GarbageCollector collector = collector(call, segments);
    RowAge cutoff =
        part.hasCutoff()
            ? RowAge.fromBytes(part.getCutoff().toByteArray())
            : cutoff(call, collector);
    return cutoff == null
        ? Rewrite.NOTHING
        : new Rewrite(
            layer -> collector.changes(layer.id(), cutoff),
            (layer, chunks) -> collector.collect(layer, cutoff, chunks));
  }

  private GarbageCollector collector(CollectRowsCall call, List<List<Layer>> segments) {
    return new GarbageCollector(
        Iterators.transform(segments.iterator(), this::open), call.getProtectLatest(), order(call));
  }

  private static RowOrder order(CollectRowsCall call) {
    return new RowOrder(call.getByRowId(), call.hasTimeline() ? call.getTimeline() : null);
  }

  private Rewritten copySegment(
      RewriteJob job,
      PinnedSegment segment,
      List<Layer> layers,
      Rewrite rewrite,
      NewLayers pending) {
    boolean dryRun = job.getGc().getDryRun();
    RewriteReport.Builder report = RewriteReport.newBuilder();
    List<Layer> copies = new ArrayList<>();
    Function<Layer, StoredLayer> open = opener.among(layers);
    for (Layer layer : layers) {
      Rpcs.checkNotCancelled();
      StoredLayer source = open.apply(layer);
      Totals before = totals(source.index());
      Totals after = before;
      if (rewrite.applies.test(source)) {
        try (var writer = managed.newWriter(dataset(job), layer.segmentId(), layer.name())) {
          Totals copied = copyChunks(source, rewrite, dryRun ? _ -> {} : writer::add);
          if (copied.getChunks() < before.getChunks() || copied.getRows() != before.getRows()) {
            after = copied;
            report.setLayersRewritten(report.getLayersRewritten() + 1);
            if (!dryRun) {
              copies.add(writer.store(pending));
            }
          }
        }
      }
      add(report.getBeforeBuilder(), before);
      add(report.getAfterBuilder(), after);
    }
    return new Rewritten(segment, copies, report.build());
  }

  private static Totals copyChunks(StoredLayer source, Rewrite rewrite, Consumer<byte[]> writer) {
    Totals.Builder totals = Totals.newBuilder();
    rewrite.chunks.accept(
        source,
        chunk -> {
          Rpcs.checkNotCancelled();
          add(totals, 1, Ipc.read(ByteBuffer.wrap(chunk)).rows(), chunk.length);
          writer.accept(chunk);
        });
    return totals.build();
  }

  private void commit(Lease lease, RewriteJob job, int batchSize, List<Rewritten> rewritten) {
    if (rewritten.stream().allMatch(segment -> segment.copies.isEmpty())) {
      saveCheckpoint(lease, batchSize, rewritten, 0);
      return;
    }
    commits.commit(
        dataset(job),
        job.hasGc() ? "gc" : "optimize",
        draft -> {
          // Which rows a copy keeps depends on all the layers of its segment.
          List<Rewritten> valid =
              rewritten.stream()
                  .filter(one -> pinnedLayers(draft.snapshot(), one.segment) != null)
                  .toList();
          valid.forEach(one -> one.copies.forEach(copy -> replace(copy, draft)));
          saveCheckpoint(lease, batchSize, valid, draft.changes().revision());
        });
  }

  private static void saveCheckpoint(
      Lease lease, int batchSize, List<Rewritten> done, long revision) {
    RewriteCheckpoint.Builder state = lease.checkpoint(RewriteCheckpoint.parser()).toBuilder();
    done.forEach(one -> add(state.getReportBuilder(), one.report));
    add(
        state.getReportBuilder(),
        RewriteReport.newBuilder()
            .setRevision(revision)
            .setSegmentsSkipped(batchSize - done.size())
            .build());
    lease.saveCheckpoint(
        state.setSegmentsDone(state.getSegmentsDone() + batchSize).build().toByteString());
  }

  private static void replace(Layer copy, Draft draft) {
    MergedColumns.Conflict conflict = draft.snapshot().columns().findConflict(copy.schema());
    if (conflict != null) {
      throw ReelhouseException.damaged(
          "The chunks of segment '%s' do not agree on the type of column '%s'"
              .formatted(copy.segmentId(), conflict.added().getName()));
    }
    draft.replaceWithCopy(copy);
  }

  private List<List<Layer>> unchanged(RewriteJob job, List<PinnedSegment> segments) {
    return unchanged(snapshots.current(dataset(job)), segments);
  }

  private static List<List<Layer>> unchanged(Snapshot now, List<PinnedSegment> segments) {
    return segments.stream()
        .map(segment -> pinnedLayers(now, segment))
        .filter(Objects::nonNull)
        .toList();
  }

  /** The segment's pinned layers, or null if one of them has gone. */
  private static @Nullable List<Layer> pinnedLayers(Snapshot now, PinnedSegment pinned) {
    Segment segment = now.segments().get(pinned.getId());
    Set<Long> ids = Set.copyOf(pinned.getLayerIdsList());
    List<Layer> layers =
        segment == null
            ? List.of()
            : segment.layers().stream().filter(layer -> ids.contains(layer.id())).toList();
    return layers.size() == ids.size() ? layers : null;
  }

  private List<StoredLayer> open(List<Layer> segment) {
    Rpcs.checkNotCancelled();
    return segment.stream().map(opener.among(segment)).toList();
  }

  private static Totals totals(ChunkIndex index) {
    Totals.Builder totals = Totals.newBuilder();
    for (int chunk = 0; chunk < index.chunkCount(); chunk++) {
      add(totals, 1, index.rows(chunk), index.plainBytes(chunk));
    }
    return totals.build();
  }

  static void add(RewriteReport.Builder total, RewriteReport part) {
    total
        .setRevision(Math.max(total.getRevision(), part.getRevision()))
        .setLayersRewritten(total.getLayersRewritten() + part.getLayersRewritten())
        .setSegmentsSkipped(total.getSegmentsSkipped() + part.getSegmentsSkipped());
    add(total.getBeforeBuilder(), part.getBefore());
    add(total.getAfterBuilder(), part.getAfter());
  }

  private static void add(Totals.Builder totals, Totals more) {
    add(totals, more.getChunks(), more.getRows(), more.getBytes());
  }

  private static void add(Totals.Builder totals, long chunks, long rows, long bytes) {
    totals
        .setChunks(totals.getChunks() + chunks)
        .setRows(totals.getRows() + rows)
        .setBytes(totals.getBytes() + bytes);
  }
}
