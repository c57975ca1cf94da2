package dev.reelhouse.rrd.rows;

import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Window;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** Cuts the chunks that a query needs of one segment into windows of time that fit in memory. */
final class ReadAhead {
  private record Planned(ChunkRef ref, long start) {}

  private final List<Planned> planned = new ArrayList<>();
  private final long windowBytes;
  private int next;

  ReadAhead(Collection<Series> series, String timeline, List<Window> windows, QueryLimits limits) {
    windowBytes = limits.windowBytes();
    Map<Long, BitSet> seen = new HashMap<>();
    Consumer<ChunkRef> plan =
        ref -> {
          BitSet chunks = seen.computeIfAbsent(ref.layer().id(), _ -> new BitSet());
          if (!chunks.get(ref.chunk())) {
            chunks.set(ref.chunk());
            ChunkIndex index = ref.layer().index();
            long start =
                index.isStatic(ref.chunk())
                    ? Cell.STATIC
                    : index.start(ref.chunk(), index.findTimeline(timeline));
            planned.add(new Planned(ref, start));
          }
        };
    for (Series one : series) {
      one.forEachStaticChunk(plan);
      windows.forEach(window -> one.forEachChunk(window, plan));
    }
    planned.sort(Comparator.comparingLong(Planned::start));
  }

  /** The chunks of the next window. */
  List<ChunkRef> peek() {
    List<ChunkRef> chunks = new ArrayList<>();
    long bytes = 0;
    for (int i = next; i < planned.size() && bytes < windowBytes; i++) {
      chunks.add(planned.get(i).ref);
      bytes += chunks.getLast().weight();
    }
    return chunks;
  }

  /**
   * Visits the times in the query's range that {@code sources} adds, up to {@code limit} at once.
   */
  void forEachBlock(
      RowQuery query,
      int limit,
      WorkingSet memory,
      Consumer<DistinctTimes> sources,
      Consumer<long[]> blocks) {
    long from = query.start();
    for (boolean more = from <= query.end(); more; ) {
      DistinctTimes times =
          new DistinctTimes(from, Math.min(advanceTo(from, memory), query.end()), limit);
      sources.accept(times);
      long[] block = times.toArray();
      if (block.length > 0) {
        blocks.accept(block);
      }
      more = times.end() < query.end();
      from = times.end() + 1;
    }
  }

  /** Reads windows until one reaches {@code time}, and returns the last time that it covers. */
  long advanceTo(long time, WorkingSet memory) {
    while (next < planned.size() && planned.get(next).start <= time) {
      List<ChunkRef> chunks = peek();
      memory.prefetch(chunks);
      next += chunks.size();
    }
    return next == planned.size() ? Long.MAX_VALUE : planned.get(next).start - 1;
  }
}
