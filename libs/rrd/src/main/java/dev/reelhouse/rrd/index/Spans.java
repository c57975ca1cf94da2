package dev.reelhouse.rrd.index;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.function.LongBinaryOperator;

/** The chunks in which one component of an entity has cells on one timeline, by their start. */
public final class Spans {
  private final ChunkIndex index;
  private final int track;
  private final int from;
  private final int to;

  Spans(ChunkIndex index, int track) {
    this.index = index;
    this.track = track;
    from = index.firstEntry(track);
    to = index.endEntry(track);
  }

  /** The spans of every component and timeline of an entity. Empty if the layer lacks it. */
  public static List<Spans> of(ChunkIndex index, String entityPath) {
    int entity = index.findEntity(entityPath.getBytes(UTF_8));
    List<Spans> all = new ArrayList<>();
    if (entity >= 0) {
      for (int track = index.firstTrack(entity); track < index.firstTrack(entity + 1); track++) {
        all.add(new Spans(index, track));
      }
    }
    return all;
  }

  public String component() {
    return index.component(index.trackDescriptor(track));
  }

  public boolean isStatic() {
    return timeline() == ChunkIndex.STATIC;
  }

  /** The timeline's number in the index. */
  public int timeline() {
    return index.trackTimeline(track);
  }

  /** The time of the first cell. */
  public long start() {
    return index.entryStart(from);
  }

  /** The time of the last cell. */
  public long end() {
    return index.greatestEndUpTo(to - 1);
  }

  /** Visits, once each, the chunks that may hold a cell that the window asks for. */
  public void search(Window window, IntConsumer chunks) {
    switch (window) {
      case Window.Everything _, Window.Static _ -> choose(from, to, Long.MIN_VALUE, chunks);
      case Window.Range range -> {
        if (range.start() <= range.end()) {
          choose(from, startedBy(from, range.end()), range.start(), chunks);
        }
      }
      case Window.At at -> search(at.times(), (time, _) -> time, chunks);
      // The last chunk to start has a cell at its start, so the answer is no older than that.
      // Every chunk that reaches so far may hold it, since row ids break ties.
      case Window.LatestAt latest -> search(latest.times(), (_, lastStart) -> lastStart, chunks);
    }
  }

  /** An entry that was too early for one time is too early for the later ones. */
  private void search(long[] times, LongBinaryOperator oldestAnswer, IntConsumer chunks) {
    int done = from;
    int next = 0;
    while (done < to) {
      int found = Arrays.binarySearch(times, next, times.length, index.entryStart(done));
      next = found < 0 ? -found - 1 : found;
      if (next == times.length) {
        return;
      }
      int end = startedBy(done, times[next]);
      choose(done, end, oldestAnswer.applyAsLong(times[next], index.entryStart(end - 1)), chunks);
      done = end;
    }
  }

  /** The end of the entries that start at or before {@code time}. */
  int startedBy(int first, long time) {
    int low = first;
    int high = to;
    while (low < high) {
      int middle = (low + high) >>> 1;
      if (index.entryStart(middle) <= time) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  /** Chooses the entries that end at or after {@code time}. */
  private void choose(int first, int end, long time, IntConsumer chunks) {
    for (int entry = end - 1; entry >= first && index.greatestEndUpTo(entry) >= time; entry--) {
      if (index.entryEnd(entry) >= time) {
        chunks.accept(index.entryChunk(entry));
      }
    }
  }
}
