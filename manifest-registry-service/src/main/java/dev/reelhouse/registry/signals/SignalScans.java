package dev.reelhouse.registry.signals;

import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.derived.LayerOpener;
import dev.reelhouse.rrd.rows.ChunkCache;
import dev.reelhouse.rrd.rows.QueryMemory;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.signals.SignalRows;
import dev.reelhouse.signals.SummarizedSegment;
import java.util.Collection;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import org.springframework.stereotype.Component;

/** Goes through the segments of a dataset with their summaries, several at a time. */
@Component
final class SignalScans {
  /** How often {@link #forEach} stops between segments. */
  private static final int SEGMENTS_AT_A_TIME = 256;

  private final LayerSummaries summaries;
  private final LayerOpener opener;
  private final QueryMemory.Accounts accounts;

  /** Scans go through their chunks once, so none is kept. */
  private final ChunkCache cache = new ChunkCache(0);

  SignalScans(LayerSummaries summaries, LayerOpener opener, MemoryBudget budget) {
    this.summaries = summaries;
    this.opener = opener;
    long work = budget.workBytes();
    accounts =
        new QueryMemory.Accounts(
            budget.account("open signal scans", work / 5),
            budget.account("working signal scans", work / 2),
            budget.account("large signal chunks", work * 2 / 3));
  }

  SignalRows rows(Snapshot snapshot) {
    return new SignalRows(snapshot.columns().fields(), cache, accounts);
  }

  /** Runs {@code work} on any thread, and gives its results in order on the caller's. */
  <T> void map(
      Snapshot snapshot,
      Collection<Segment> segments,
      Function<SummarizedSegment, T> work,
      BiConsumer<Segment, T> results) {
    Function<Layer, StoredLayer> open =
        snapshot.head().frozen() ? opener.among(Snapshot.layersOf(segments)) : opener::unchecked;
    summaries.data.map(
        snapshot.head().storageId(),
        segments,
        (segment, found) ->
            work.apply(
                new SummarizedSegment(
                    segment.id(), found, () -> segment.layers().stream().map(open).toList())),
        results);
  }

  /** Runs {@code work} on any thread, and {@code between} on the caller's while no work runs. */
  void forEach(
      Snapshot snapshot,
      Collection<Segment> segments,
      Consumer<SummarizedSegment> work,
      Runnable between) {
    AtomicInteger done = new AtomicInteger();
    map(
        snapshot,
        segments,
        segment -> {
          work.accept(segment);
          return true;
        },
        (_, _) -> {
          if (done.getAndIncrement() % SEGMENTS_AT_A_TIME == 0) {
            between.run();
          }
        });
  }
}
