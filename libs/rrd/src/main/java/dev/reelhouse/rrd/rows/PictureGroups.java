package dev.reelhouse.rrd.rows;

import com.google.common.collect.Comparators;
import dev.reelhouse.rrd.index.Window;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Rows that {@code gc} must keep or drop together: a keyframe, the packets that depend on it, and
 * their markers. They are all as old as the last packet. Where timelines order a stream
 * differently, groups that share a row count as one.
 */
final class PictureGroups {
  private static final int BLOCK_TIMES = 4096;

  /** A node of a disjoint-set forest. Only a root's fields hold for the whole group. */
  private static final class Group {
    private @Nullable Group parent;
    private RowAge youngest;
    private boolean isProtected;

    Group(RowAge age) {
      youngest = age;
    }

    Group root() {
      Group root = this;
      while (root.parent != null) {
        root = root.parent;
      }
      for (Group node = this, next; (next = node.parent) != null; node = next) {
        node.parent = root;
      }
      return root;
    }
  }

  private final Map<ChunkRef.Key, @Nullable Group[]> groupsByChunk = new HashMap<>();
  private final Function<ChunkRef.Key, @Nullable BitSet> protectedRows;

  /** The group of the packet that {@link #add} saw last. */
  private @Nullable Group current;

  PictureGroups(Function<ChunkRef.Key, @Nullable BitSet> protectedRows) {
    this.protectedRows = protectedRows;
  }

  /** Reads a stream along one timeline, once the protected rows of its entity are known. */
  void add(VideoSeries video, String timeline, WorkingSet memory, Function<Cell, RowAge> ages) {
    current = null;
    Window all = new Window.Range(timeline, RowQuery.EARLIEST, Long.MAX_VALUE);
    new ReadAhead(List.of(video.samples), timeline, List.of(all), QueryLimits.DEFAULT)
        .forEachBlock(
            RowQuery.EARLIEST,
            Long.MAX_VALUE,
            BLOCK_TIMES,
            memory,
            video.samples::addTimes,
            times -> addBlock(video, times[0], times[times.length - 1], ages));
    // A codec that was logged once, and not as static data, must last as long as the video.
    Cell codec = video.codecs.latestAt(Long.MAX_VALUE);
    if (current != null && codec != null && !codec.isStatic() && find(codec) == null) {
      join(codec, current, ages.apply(codec));
    }
  }

  private void addBlock(VideoSeries video, long start, long end, Function<Cell, RowAge> ages) {
    NavigableMap<Long, Group> byTime = new TreeMap<>();
    for (Cell packet : video.samples.range(start, end)) {
      if (video.isKeyframe(packet)) {
        current = new Group(ages.apply(packet));
      }
      if (current != null) {
        join(packet, current, ages.apply(packet));
        byTime.put(packet.time(), current);
      }
    }
    for (Cell marker : video.markers.range(start, end)) {
      Group group = byTime.get(marker.time());
      if (group != null) {
        // A marker may have been added long after its packet, and does not make that younger.
        join(marker, group, group.root().youngest);
      }
    }
  }

  @SuppressWarnings("ReferenceEquality")
  private void join(Cell cell, Group group, RowAge age) {
    Group root = group.root();
    Group earlier = find(cell);
    if (earlier != null && earlier != root) {
      earlier.parent = root;
      root.youngest = Comparators.max(root.youngest, earlier.youngest);
      root.isProtected |= earlier.isProtected;
    }
    ChunkRef ref = cell.chunk();
    BitSet safe = protectedRows.apply(ref.key());
    root.youngest = Comparators.max(root.youngest, age);
    root.isProtected |= safe != null && safe.get(cell.row());
    int rows = ref.layer().index().rows(ref.chunk());
    groupsByChunk.computeIfAbsent(ref.key(), _ -> new Group[rows])[cell.row()] = root;
  }

  private @Nullable Group find(Cell cell) {
    return find(cell.chunk().key(), cell.row());
  }

  private @Nullable Group find(ChunkRef.Key chunk, int row) {
    @Nullable Group[] groups = groupsByChunk.get(chunk);
    Group group = groups == null ? null : groups[row];
    return group == null ? null : group.root();
  }

  boolean hasRowsOf(ChunkRef.Key chunk) {
    return groupsByChunk.containsKey(chunk);
  }

  /** The age of a row's group, or {@code own} if it is in none. */
  RowAge age(ChunkRef.Key chunk, int row, RowAge own) {
    Group group = find(chunk, row);
    return group == null ? own : group.youngest;
  }

  /** Whether a row is in a group that has a protected row. */
  boolean isProtected(ChunkRef.Key chunk, int row) {
    Group group = find(chunk, row);
    return group != null && group.isProtected;
  }
}
