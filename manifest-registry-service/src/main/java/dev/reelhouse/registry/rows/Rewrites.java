package dev.reelhouse.registry.rows;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.rows.CollectRowsCall;
import dev.reelhouse.proto.rows.OptimizeCall;
import dev.reelhouse.proto.rows.RewriteReport;
import dev.reelhouse.proto.rows.RewriteReport.Totals;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.registration.NewLayers;
import dev.reelhouse.registry.writes.ManagedLayers;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.rows.ChunkMerger;
import dev.reelhouse.rrd.rows.GarbageCollector;
import dev.reelhouse.rrd.rows.RowAge;
import dev.reelhouse.rrd.rows.RowOrder;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.rrd.schema.MergedColumns;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.ObjectStore;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.springframework.stereotype.Component;

/** Replaces layers with managed copies that have fewer chunks or fewer rows, in one revision. */
@Component
final class Rewrites {
  /** How to make the copy of a layer. */
  private record Rewrite(
      String change,
      Predicate<StoredLayer> applies,
      BiConsumer<StoredLayer, Consumer<byte[]>> chunks,
      boolean dryRun) {}

  private final RowPlans plans;
  private final Snapshots snapshots;
  private final Commits commits;
  private final ManagedLayers managed;
  private final Packs packs;
  private final ObjectStore store;

  Rewrites(
      RowPlans plans,
      Snapshots snapshots,
      Commits commits,
      ManagedLayers managed,
      Packs packs,
      ObjectStore store) {
    this.plans = plans;
    this.snapshots = snapshots;
    this.commits = commits;
    this.managed = managed;
    this.packs = packs;
    this.store = store;
  }

  RewriteReport optimize(OptimizeCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Snapshot base = snapshots.current(dataset);
    Heads.checkWritable(base.head());
    var rewrite =
        new Rewrite(
            "optimize",
            layer -> ChunkMerger.isWorthwhile(layer.index()),
            ChunkMerger::compact,
            false);
    return run(dataset, base, plans.choose(base, call.getSegments()), rewrite);
  }

  RewriteReport collect(CollectRowsCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Snapshot base = snapshots.current(dataset);
    if (!call.getDryRun()) {
      Heads.checkWritable(base.head());
    }
    Collection<Segment> segments = plans.choose(base, call.getSegments());
    var collector =
        new GarbageCollector(
            Iterators.transform(
                segments.iterator(), segment -> segment.layers().stream().map(this::open).toList()),
            call.getProtectLatest(),
            new RowOrder(call.getByRowId(), call.hasTimeline() ? call.getTimeline() : null));
    RowAge cutoff =
        switch (call.getTargetCase()) {
          case MAX_BYTES -> collector.cutoffToFree(collector.bytes() - call.getMaxBytes());
          case FRACTION ->
              collector.cutoffToFree((long) Math.ceil(collector.bytes() * call.getFraction()));
          case BEFORE_NANOS -> collector.cutoffBefore(call.getBeforeNanos());
          case TARGET_NOT_SET ->
              throw ReelhouseException.invalid("Give one of 'max_bytes', 'fraction' and 'before'");
        };
    var rewrite =
        new Rewrite(
            "gc",
            layer -> cutoff != null && collector.changes(layer.id(), cutoff),
            (layer, chunks) -> collector.collect(layer, requireNonNull(cutoff), chunks),
            call.getDryRun());
    return run(dataset, base, segments, rewrite);
  }

  private StoredLayer open(Layer layer) {
    Rpcs.checkNotCancelled();
    return new StoredLayer(
        layer.id(), packs.index(layer.span()), new LayerFile(layer.file()), store);
  }

  private RewriteReport run(
      DatasetRef dataset, Snapshot base, Collection<Segment> segments, Rewrite rewrite) {
    RewriteReport.Builder report = RewriteReport.newBuilder().setRevision(base.revision());
    List<Layer> copies = new ArrayList<>();
    try (NewLayers pending = new NewLayers(packs)) {
      for (Layer layer : Snapshot.layersOf(segments)) {
        StoredLayer source = open(layer);
        Totals before = totals(source.index());
        Totals after = before;
        if (rewrite.applies.test(source)) {
          try (var writer = managed.newWriter(dataset, layer.segmentId(), layer.name())) {
            Totals copied = copy(source, rewrite, writer);
            if (copied.getChunks() < before.getChunks() || copied.getRows() < before.getRows()) {
              after = copied;
              report.setLayersRewritten(report.getLayersRewritten() + 1);
              if (!rewrite.dryRun) {
                copies.add(writer.store(pending));
              }
            }
          }
        }
        add(report.getBeforeBuilder(), before.getChunks(), before.getRows(), before.getBytes());
        add(report.getAfterBuilder(), after.getChunks(), after.getRows(), after.getBytes());
      }
      pending.finish();
    }
    if (!copies.isEmpty()) {
      Rpcs.checkNotCancelled();
      report.setRevision(
          commits
              .commit(dataset, rewrite.change, draft -> replace(base, copies, draft))
              .revision());
    }
    return report.build();
  }

  private static Totals copy(StoredLayer source, Rewrite rewrite, ManagedLayers.Writer writer) {
    Totals.Builder totals = Totals.newBuilder();
    rewrite.chunks.accept(
        source,
        chunk -> {
          Rpcs.checkNotCancelled();
          add(totals, 1, Ipc.read(ByteBuffer.wrap(chunk)).rows(), chunk.length);
          if (!rewrite.dryRun) {
            writer.add(chunk);
          }
        });
    return totals.build();
  }

  /** Which rows a copy keeps depends on all the layers of its segment, so none may have gone. */
  private static void replace(Snapshot base, List<Layer> copies, Draft draft) {
    List<String> ids = copies.stream().map(Layer::segmentId).toList();
    for (Layer read : Snapshot.layersOf(base.segments(ids))) {
      Layer now = draft.snapshot().layer(read.segmentId(), read.name());
      if (now == null || now.id() != read.id()) {
        throw new ReelhouseException(
            ErrorCode.CONFLICT,
            "Segment '%s' changed meanwhile, so nothing was rewritten. Try again"
                .formatted(read.segmentId()));
      }
    }
    for (Layer copy : copies) {
      MergedColumns.Conflict conflict = draft.snapshot().columns().findConflict(copy.schema());
      if (conflict != null) {
        throw ReelhouseException.damaged(
            "The chunks of segment '%s' do not agree on the type of column '%s'"
                .formatted(copy.segmentId(), conflict.added().getName()));
      }
      draft.replaceWithCopy(copy);
    }
  }

  private static Totals totals(ChunkIndex index) {
    Totals.Builder totals = Totals.newBuilder();
    for (int chunk = 0; chunk < index.chunkCount(); chunk++) {
      add(totals, 1, index.rows(chunk), index.plainBytes(chunk));
    }
    return totals.build();
  }

  private static void add(Totals.Builder totals, long chunks, long rows, long bytes) {
    totals
        .setChunks(totals.getChunks() + chunks)
        .setRows(totals.getRows() + rows)
        .setBytes(totals.getBytes() + bytes);
  }
}
