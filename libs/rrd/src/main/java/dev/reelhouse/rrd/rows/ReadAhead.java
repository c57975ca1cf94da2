package dev.reelhouse.rrd.rows;

import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Window;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/** Cuts the chunks that a query needs of one segment into windows of time that fit in memory. */
final class ReadAhead {
  private record Planned(ChunkRef ref, Series series, long start, long end) {}

  private final List<Planned> planned = new ArrayList<>();
  private final List<Planned> inMemory = new ArrayList<>();
  private final long windowBytes;
  private int next;

  ReadAhead(Collection<Series> series, String timeline, List<Window> windows, QueryLimits limits) {
    this(series, timeline, windows, _ -> {}, limits);
  }

  /** {@code others} visits further chunks that the query needs. */
  ReadAhead(
      Collection<Series> series,
      String timeline,
      List<Window> windows,
      Consumer<BiConsumer<Series, ChunkRef>> others,
      QueryLimits limits) {
    windowBytes = limits.windowBytes();
    Map<Long, BitSet> seen = new HashMap<>();
    BiConsumer<Series, ChunkRef> plan =
        (owner, ref) -> {
          BitSet chunks = seen.computeIfAbsent(ref.layer().id(), _ -> new BitSet());
          if (!chunks.get(ref.chunk())) {
            chunks.set(ref.chunk());
            ChunkIndex index = ref.layer().index();
            if (index.isStatic(ref.chunk())) {
              planned.add(new Planned(ref, owner, Cell.STATIC, Long.MAX_VALUE));
            } else {
              int column = index.findTimeline(timeline);
              planned.add(
                  new Planned(
                      ref,
                      owner,
                      index.start(ref.chunk(), column),
                      index.end(ref.chunk(), column)));
            }
          }
        };
    for (Series one : series) {
      one.forEachStaticChunk(ref -> plan.accept(one, ref));
      windows.forEach(window -> one.forEachChunk(window, ref -> plan.accept(one, ref)));
    }
    others.accept(plan);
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
    forEachBlock(query.start(), query.end(), limit, memory, sources, blocks);
  }

  void forEachBlock(
      long start,
      long end,
      int limit,
      WorkingSet memory,
      Consumer<DistinctTimes> sources,
      Consumer<long[]> blocks) {
    long from = start;
    for (boolean more = from <= end; more; ) {
      DistinctTimes times = new DistinctTimes(from, Math.min(advanceTo(from, memory), end), limit);
      sources.accept(times);
      long[] block = times.toArray();
      if (block.length > 0) {
        blocks.accept(block);
      }
      more = times.end() < end;
      from = times.end() + 1;
    }
  }

  /** Reads windows until one reaches {@code time}, and returns the last time that it covers. */
  long advanceTo(long time, WorkingSet memory) {
    while (next < planned.size() && planned.get(next).start <= time) {
      List<ChunkRef> chunks = peek();
      releasePassed(time, memory);
      memory.prefetch(chunks);
      inMemory.addAll(planned.subList(next, next + chunks.size()));
      next += chunks.size();
    }
    return next == planned.size() ? Long.MAX_VALUE : planned.get(next).start - 1;
  }

  /** Each series keeps its last chunk, which a latest-at may still need. */
  private void releasePassed(long time, WorkingSet memory) {
    Set<Series> seen = new HashSet<>();
    List<Planned> kept = new ArrayList<>();
    for (Planned chunk : inMemory.reversed()) {
      if (seen.add(chunk.series) || chunk.end >= time) {
        kept.add(chunk);
      } else {
        memory.release(chunk.ref);
      }
    }
    inMemory.clear();
    inMemory.addAll(kept.reversed());
  }
}
