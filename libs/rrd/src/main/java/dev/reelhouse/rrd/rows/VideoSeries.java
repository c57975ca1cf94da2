package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Window;
import dev.reelhouse.video.VideoCodec;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One entity's video in a segment. A packet decodes only after its lead-in: the packets from its
 * keyframe on. The keyframe is found by going back through those, which must be read in any case.
 */
final class VideoSeries {
  private static final int FIRST_STEP_BACK = 4;
  private static final int MAX_STEP_BACK = 4096;

  final Series samples;
  final Series markers;
  final Series codecs;

  private final String timeline;
  private final WorkingSet memory;
  private boolean hasReadCodec;
  private @Nullable VideoCodec codec;

  /** Consecutive packets from a keyframe, or from the start, up to the one last asked for. */
  private final List<Cell> run = new ArrayList<>();

  private boolean runHasKeyframe;

  VideoSeries(SegmentSeries segment, String entityPath, WorkingSet memory) {
    samples = segment.of(entityPath, VideoPackets.SAMPLE);
    markers = segment.of(entityPath, VideoPackets.IS_KEYFRAME);
    codecs = segment.of(entityPath, VideoPackets.CODEC);
    timeline = segment.timeline();
    this.memory = memory;
  }

  /** A packet after its lead-in. It comes alone if it is static, or has no keyframe before it. */
  List<Cell> withLeadIn(Cell packet) {
    if (packet.isStatic()) {
      return List.of(packet);
    }
    int place = Collections.binarySearch(run, packet);
    if (place < 0) {
      moveRunTo(packet);
      place = run.size() - 1;
    }
    return runHasKeyframe ? List.copyOf(run.subList(0, place + 1)) : List.of(packet);
  }

  private void moveRunTo(Cell packet) {
    List<Cell> backwards = new ArrayList<>();
    Cell known = run.isEmpty() ? null : run.getLast();
    long end = packet.time();
    for (int step = FIRST_STEP_BACK; ; step = Math.min(2 * step, MAX_STEP_BACK)) {
      List<Cell> earlier = List.copyOf(samples.lastCells(end, step));
      for (Cell cell : earlier.reversed()) {
        if (cell.compareTo(packet) > 0) {
          continue;
        }
        if (known != null && cell.compareTo(known) == 0) {
          run.addAll(backwards.reversed());
          return;
        }
        backwards.add(cell);
        if (isKeyframe(cell)) {
          startRun(backwards.reversed(), true);
          return;
        }
      }
      if (earlier.isEmpty()) {
        startRun(backwards.isEmpty() ? List.of(packet) : backwards.reversed(), false);
        return;
      }
      end = earlier.getFirst().time() - 1;
      if (!latestChunks(end).stream().allMatch(memory::holds)) {
        memory.prefetch(unreadChunksUpTo(end, backwards.size()));
      }
    }
  }

  private void startRun(List<Cell> packets, boolean hasKeyframe) {
    run.clear();
    run.addAll(packets);
    runHasKeyframe = hasKeyframe;
  }

  boolean isKeyframe(Cell packet) {
    return isKeyframe(packet.chunk(), packet.row(), packet.time());
  }

  private boolean isKeyframe(ChunkRef ref, int row, long time) {
    VideoCodec known = codec(time);
    Column cells = memory.get(ref).cells(VideoPackets.SAMPLE);
    return ref.layer().checked(() -> VideoPackets.isKeyframe(cells, row, known, () -> false))
        || (!markers.isEmpty() && VideoPackets.isKeyframe(cells, row, known, () -> isMarked(time)));
  }

  private boolean isMarked(long time) {
    Cell marker = markers.latestAt(time);
    return marker != null
        && (marker.isStatic() || marker.time() == time)
        && memory.get(marker.chunk()).isTrue(VideoPackets.IS_KEYFRAME, marker.row());
  }

  /** A stream has one codec, so the answer at any time will do. */
  private @Nullable VideoCodec codec(long time) {
    if (!hasReadCodec) {
      hasReadCodec = true;
      Cell cell = codecs.latestAt(time);
      if (cell != null
          && memory.get(cell.chunk()).cells(VideoPackets.CODEC).value(cell.row())
              instanceof List<?> values
          && !values.isEmpty()
          && values.getFirst() instanceof Long fourcc) {
        codec = VideoCodec.ofFourcc(fourcc).orElse(null);
      }
    }
    return codec;
  }

  /**
   * The chunks to read next in the search for the keyframe at or before a time, so that many
   * searches can share one round of reads. Without a {@link KeyframeIndex}, it guesses from the
   * chunks that are in memory.
   */
  List<ChunkRef> nextChunksOfLeadIn(long time) {
    int searched = 0;
    for (long end = time; ; ) {
      List<ChunkRef> chunks = latestChunks(end);
      if (chunks.isEmpty() || !chunks.stream().allMatch(memory::holds)) {
        return unreadChunksUpTo(end, searched);
      }
      for (ChunkRef ref : chunks) {
        SortedCells cells = memory.get(ref).sorted(timeline, VideoPackets.SAMPLE, false);
        for (int i = DistinctTimes.countUpTo(cells.times, 0, end) - 1; i >= 0; i--, searched++) {
          if (searched > MAX_STEP_BACK || isKeyframe(ref, cells.rows[i], cells.times[i])) {
            return List.of();
          }
        }
      }
      end = firstTime(chunks) - 1;
    }
  }

  /**
   * Chunks not yet in memory, of the last ones up to a time. They reach back to a keyframe if those
   * are stored, and else hold about so many packets.
   */
  private List<ChunkRef> unreadChunksUpTo(long time, int packets) {
    List<ChunkRef> unread = new ArrayList<>();
    long rows = 0;
    long bytes = 0;
    boolean hasKeyframe = false;
    for (long end = time; !hasKeyframe && bytes < memory.windowBytes() / 4; ) {
      List<ChunkRef> chunks = latestChunks(end);
      boolean isKnown = chunks.stream().allMatch(ref -> ref.layer().keyframes().get() != null);
      if (chunks.isEmpty() || rows >= (isKnown ? MAX_STEP_BACK : packets)) {
        break;
      }
      for (ChunkRef ref : chunks) {
        ChunkIndex index = ref.layer().index();
        hasKeyframe |=
            ref.layer().keyframes().get() instanceof KeyframeIndex stored
                && stored.hasKeyframeUpTo(ref.chunk(), index.findTimeline(timeline), time);
        rows += index.rows(ref.chunk());
        bytes += ref.weight();
        if (!memory.holds(ref)) {
          unread.add(ref);
        }
      }
      end = firstTime(chunks) - 1;
    }
    return unread;
  }

  private List<ChunkRef> latestChunks(long time) {
    List<ChunkRef> chunks = new ArrayList<>();
    samples.forEachChunk(new Window.LatestAt(timeline, new long[] {time}), chunks::add);
    return chunks;
  }

  private long firstTime(List<ChunkRef> chunks) {
    long first = Long.MAX_VALUE;
    for (ChunkRef ref : chunks) {
      ChunkIndex index = ref.layer().index();
      first = Math.min(first, index.start(ref.chunk(), index.findTimeline(timeline)));
    }
    return Math.max(first, RowQuery.EARLIEST);
  }
}
