package dev.reelhouse.rrd.rows;

import com.google.common.collect.Iterators;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Rows aligned on one timeline, with the names and values that Rerun's own reader gives. */
public final class Dataframe implements PreparedQuery {
  /** How many segments may have their first chunks read together. */
  private static final int SEGMENTS_AHEAD = 64;

  private static final int STEPS_AT_A_TIME = 1 << 16;
  private static final long MAX_STEPS = 1_000_000_000;

  private final ViewColumns view;
  private final RowQuery query;
  private final ChunkCache cache;
  private final QueryLimits limits;

  /** {@code fields} is the dataset's schema. */
  public Dataframe(List<Field> fields, RowQuery query, ChunkCache cache, QueryLimits limits) {
    view = new ViewColumns(fields, query, query.entities());
    this.query = query;
    this.cache = cache;
    this.limits = limits;
  }

  @Override
  public Schema schema() {
    return new Schema(view.selected);
  }

  @Override
  public void read(Iterator<QuerySegment> segments, QueryMemory reserved, Consumer<Batch> batches) {
    WorkingSet memory = new WorkingSet(cache, limits, reserved);
    BatchEmitter output = new BatchEmitter(schema(), limits.batchBytes(), reserved, batches);
    Iterator<QuerySegment> parts =
        Iterators.concat(Iterators.transform(segments, segment -> parts(segment, memory)));
    while (parts.hasNext()) {
      List<SegmentFrame> frames = new ArrayList<>();
      Set<ChunkRef> first = new HashSet<>();
      long bytes = 0;
      while (parts.hasNext() && frames.size() < SEGMENTS_AHEAD && bytes < limits.windowBytes()) {
        frames.add(new SegmentFrame(view, query, parts.next(), memory, limits));
        for (ChunkRef chunk : frames.getLast().readAhead.peek()) {
          first.add(chunk);
          bytes += chunk.weight();
        }
      }
      prefetchWithLeadIns(first, frames, memory);
      frames.forEach(frame -> frame.write(output));
      memory.releaseAll();
    }
    output.flush();
  }

  /** Looks for the keyframes of a batch of samples together, as each read may be a trip to S3. */
  private void prefetchWithLeadIns(
      Set<ChunkRef> first, List<SegmentFrame> frames, WorkingSet memory) {
    long[] room = {2 * limits.windowBytes()};
    Set<ChunkRef> asked = new HashSet<>(first);
    for (List<ChunkRef> round = new ArrayList<>(first); ; round.clear()) {
      for (SegmentFrame frame : frames) {
        frame.forEachFirstVideoSample(
            (video, time) -> {
              for (ChunkRef chunk :
                  room[0] > 0 ? video.nextChunksOfLeadIn(time) : List.<ChunkRef>of()) {
                if (asked.add(chunk)) {
                  round.add(chunk);
                  room[0] -= chunk.weight();
                }
              }
            });
      }
      if (round.isEmpty()) {
        return;
      }
      memory.prefetch(round);
    }
  }

  /** Whether some rows can be decoded only after the rows before them. */
  public boolean hasPacketsInSequence() {
    return !query.fillLatestAt()
        && view.selectedComponents().stream().anyMatch(ComponentColumn::isVideo);
  }

  /** The segment with the values that lie in the range, or once for each run of steps. */
  private Iterator<QuerySegment> parts(QuerySegment segment, WorkingSet memory) {
    long[] values = segment.values();
    if (values != null) {
      int from = DistinctTimes.countBefore(values, query.start());
      values = Arrays.copyOfRange(values, from, DistinctTimes.countUpTo(values, from, query.end()));
    } else if (query.step() > 0) {
      return steps(segment, memory);
    }
    return Iterators.singletonIterator(new QuerySegment(segment.id(), segment.layers(), values));
  }

  /** Steps count from the range's start, or else from the first time, and stay within the data. */
  private Iterator<QuerySegment> steps(QuerySegment segment, WorkingSet memory) {
    SegmentSeries found = new SegmentSeries(segment.layers(), query.index(), memory);
    LongSummaryStatistics extent = new LongSummaryStatistics();
    view.components.forEach(c -> found.of(c.entityPath(), c.component()).addExtent(extent));
    long origin = query.start() == RowQuery.EARLIEST ? extent.getMin() : query.start();
    long first = Math.max(origin, extent.getMin());
    long last = Math.min(query.end(), extent.getMax());
    if (first > last) {
      return Collections.emptyIterator();
    }
    // Differences of times need all 64 bits.
    long step = query.step();
    long skipped = first == origin ? 0 : Long.divideUnsigned(first - 1 - origin, step) + 1;
    long count = Long.divideUnsigned(last - origin, step) - skipped + 1;
    if (count < 0 || count > MAX_STEPS) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "A 'step' of %d gives segment '%s' more than %d rows"
              .formatted(step, segment.id(), MAX_STEPS));
    }
    return LongStream.iterate(0, from -> from < count, from -> from + STEPS_AT_A_TIME)
        .mapToObj(
            from -> {
              long[] values = new long[(int) Math.min(STEPS_AT_A_TIME, count - from)];
              Arrays.setAll(values, i -> origin + (skipped + from + i) * step);
              return new QuerySegment(segment.id(), segment.layers(), values);
            })
        .iterator();
  }
}
