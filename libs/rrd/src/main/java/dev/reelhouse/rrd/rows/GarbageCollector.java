package dev.reelhouse.rrd.rows;

import com.google.common.collect.Comparators;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.schema.Timeline;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Drops the oldest temporal rows of some segments, across all their entities. Static data stays,
 * and so do the latest cells of each component on each timeline. Video goes a whole group of
 * pictures at a time. Sizes are uncompressed bytes.
 */
public final class GarbageCollector {
  private static final int MAX_POINTS = 400_000;

  private final Map<ChunkRef.Key, BitSet> protectedRows = new HashMap<>();
  private final Map<Long, RowAge> oldestByLayer = new HashMap<>();
  private final BytesByAge ages = new BytesByAge(MAX_POINTS);
  private final PictureGroups groups = new PictureGroups(protectedRows::get);
  private final RowOrder order;

  /** The timeline that gives the age of each layer's rows. Without one, their ids do. */
  private final Map<Long, Timeline> clocks = new HashMap<>();

  private long bytes;
  private boolean anyClock;

  /** Reads every temporal chunk of each segment's layers once. */
  public GarbageCollector(Iterator<List<StoredLayer>> segments, int protectLatest, RowOrder order) {
    this.order = order;
    segments.forEachRemaining(
        layers -> {
          Timeline clock = order.choose(layers);
          if (clock != null) {
            anyClock = true;
            layers.forEach(layer -> clocks.put(layer.id(), clock));
          }
          protect(layers, protectLatest);
          layers.forEach(this::survey);
        });
  }

  /** The size of all the chunks, static ones included. */
  public long bytes() {
    return bytes;
  }

  /**
   * What another collector needs of this one to find a cutoff, if it gets {@code parts} of them.
   */
  public byte[] summary(int parts) {
    byte[] points = ages.toBytes(Math.max(2, MAX_POINTS / parts));
    return ByteBuffer.allocate(Long.BYTES + 1 + points.length)
        .putLong(bytes)
        .put((byte) (anyClock ? 1 : 0))
        .put(points)
        .array();
  }

  /** Counts the segments of another collector towards this one's cutoffs. */
  public void addSummary(byte[] summary) {
    ByteBuffer stored = ByteBuffer.wrap(summary);
    bytes += stored.getLong();
    anyClock |= stored.get() != 0;
    ages.addAll(stored);
  }

  /** The age of the youngest row that must go to free this much, or null if none must. */
  public @Nullable RowAge cutoffToFree(long size) {
    checkNamedTimelineExists();
    return ages.cutoff(size);
  }

  /** The cutoff that drops the rows from before a time. */
  public RowAge cutoffBefore(long epochNanos) {
    checkNamedTimelineExists();
    return new RowAge(epochNanos - 1, new Tuid(-1, -1));
  }

  private void checkNamedTimelineExists() {
    if (order.timeline() != null && !anyClock && bytes > 0) {
      throw ReelhouseException.invalid(
          "No chosen segment has a timeline of timestamps named '" + order.timeline() + "'");
    }
  }

  /** A row that is not on its segment's timeline is as old as its id. */
  private IntFunction<RowAge> ages(StoredLayer layer, ChunkBatches.Stored stored) {
    Column times = stored.chunk().times().get(clocks.get(layer.id()));
    ChunkRef.Key key = new ChunkRef.Key(layer.id(), stored.number());
    return row -> groups.age(key, row, age(times, row, stored.chunk().rowId(row)));
  }

  private RowAge age(Cell cell, WorkingSet memory) {
    Timeline clock = clocks.get(cell.chunk().layer().id());
    Column times = clock == null ? null : memory.get(cell.chunk()).times(clock.name());
    return age(times, cell.row(), cell.rowId());
  }

  private static RowAge age(@Nullable Column times, int row, Tuid id) {
    return new RowAge(times == null ? id.timeNanos() : times.getLong(row), id);
  }

  public boolean changes(long layerId, RowAge cutoff) {
    RowAge oldest = oldestByLayer.get(layerId);
    return oldest != null && oldest.compareTo(cutoff) <= 0;
  }

  /** Gives the IPC stream of each chunk that remains once rows up to the cutoff are gone. */
  public void collect(StoredLayer layer, RowAge cutoff, Consumer<byte[]> chunks) {
    ChunkBatches.scan(
        layer,
        _ -> true,
        stored -> {
          Chunk chunk = stored.chunk();
          BitSet safe = protectedRows(layer, stored);
          IntFunction<RowAge> age = ages(layer, stored);
          int[] kept =
              IntStream.range(0, chunk.rows())
                  .filter(row -> safe.get(row) || age.apply(row).compareTo(cutoff) > 0)
                  .toArray();
          if (chunk.isStatic() || kept.length == chunk.rows()) {
            chunks.accept(stored.bytes());
          } else if (kept.length > 0) {
            chunks.accept(ChunkBatches.encode(ChunkBatches.general(stored.batch()), kept));
          }
        });
  }

  private void protect(List<StoredLayer> layers, int count) {
    WorkingSet memory =
        new WorkingSet(new ChunkCache(0), QueryLimits.DEFAULT, QueryMemory.unlimited());
    Set<String> timelines = new HashSet<>();
    Set<String> entities = new TreeSet<>();
    for (StoredLayer layer : layers) {
      ChunkIndex index = layer.index();
      index.timelines().forEach(timeline -> timelines.add(timeline.name()));
      IntStream.range(0, index.entityCount()).forEach(e -> entities.add(index.entityPath(e)));
    }
    for (String entity : entities) {
      for (String timeline : timelines) {
        new SegmentSeries(layers, timeline, memory).of(entity).forEach(one -> protect(one, count));
      }
      for (String timeline : timelines) {
        var video = new VideoSeries(new SegmentSeries(layers, timeline, memory), entity, memory);
        if (!video.samples.isEmpty()) {
          groups.add(video, timeline, memory, cell -> age(cell, memory));
        }
      }
    }
  }

  private void protect(Series series, int count) {
    int left = count;
    Cell last = left == 0 ? null : series.latestAt(Long.MAX_VALUE);
    while (last != null && !last.isStatic()) {
      for (Cell cell : series.range(last.time(), last.time()).reversed()) {
        protectedRows.computeIfAbsent(cell.chunk().key(), _ -> new BitSet()).set(cell.row());
        if (--left == 0) {
          return;
        }
      }
      last = series.latestAt(last.time() - 1);
    }
  }

  private BitSet protectedRows(StoredLayer layer, ChunkBatches.Stored stored) {
    ChunkRef.Key key = new ChunkRef.Key(layer.id(), stored.number());
    BitSet safe = (BitSet) protectedRows.getOrDefault(key, new BitSet(0)).clone();
    if (groups.hasRowsOf(key)) {
      IntStream.range(0, stored.chunk().rows())
          .filter(row -> groups.isProtected(key, row))
          .forEach(safe::set);
    }
    return safe;
  }

  private void survey(StoredLayer layer) {
    ChunkIndex index = layer.index();
    bytes += IntStream.range(0, index.chunkCount()).mapToLong(index::plainBytes).sum();
    ChunkBatches.scan(layer, chunk -> !index.isStatic(chunk), stored -> survey(layer, stored));
  }

  private void survey(StoredLayer layer, ChunkBatches.Stored stored) {
    BitSet safe = protectedRows(layer, stored);
    long overhead = layer.index().plainBytes(stored.number());
    IntFunction<RowAge> ageOf = ages(layer, stored);
    RowAge youngest = null;
    for (int row = safe.nextClearBit(0);
        row < stored.chunk().rows();
        row = safe.nextClearBit(row + 1)) {
      long size = 0;
      for (Column column : stored.batch().columns()) {
        size += column.byteSize(row, row + 1);
      }
      RowAge age = ageOf.apply(row);
      ages.add(age, size);
      overhead -= size;
      oldestByLayer.merge(layer.id(), age, Comparators::min);
      youngest = youngest == null ? age : Comparators.max(youngest, age);
    }
    // A chunk's schema and padding go with its last row.
    if (youngest != null && safe.isEmpty()) {
      ages.add(youngest, Math.max(0, overhead));
    }
  }
}
