package dev.reelhouse.collections;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.lucene.index.SegmentReader;

/**
 * Chooses the segments to merge into HNSW graphs. New vectors land in flat segments, which are
 * quick to write and are searched exactly.
 */
final class GraphPlanner {
  /** Comparing fewer vectors than this is about as fast as walking their graph. */
  private static final int WORTH_A_GRAPH = 2_000;

  /** A merge keeps its largest graph, so taking one along costs little more than copying it. */
  private static final int GROWTH = 8;

  private record Segment(String id, int rows, int removed, boolean hasVectors, boolean hasGraph) {
    boolean awaitsGraph() {
      return hasVectors && (!hasGraph || removed > rows / 2);
    }
  }

  private final List<Segment> segments = new ArrayList<>();
  private final long maxRows;

  /**
   * @param withGraphs the ids of the segments that have a graph
   * @param maxRows the most vectors for one graph
   */
  GraphPlanner(List<SegmentReader> readers, Set<String> withGraphs, long maxRows)
      throws IOException {
    for (SegmentReader reader : readers) {
      String id = LuceneSegments.id(reader);
      segments.add(
          new Segment(
              id,
              reader.numDocs(),
              reader.numDeletedDocs(),
              LuceneSegments.hasVectors(reader),
              withGraphs.contains(id)));
    }
    segments.sort(Comparator.comparingInt(Segment::rows));
    this.maxRows = maxRows;
  }

  /** How many vectors {@link #due} would link, or 0 if that is not worth a merge. */
  long awaiting() {
    long rows = segments.stream().filter(Segment::awaitsGraph).mapToLong(Segment::rows).sum();
    return rows < WORTH_A_GRAPH ? 0 : rows;
  }

  /**
   * The segments that ordinary merges must leave alone, as they have a graph or may be getting one.
   */
  Set<String> reserved() {
    int least = awaiting() > 0 ? 0 : WORTH_A_GRAPH;
    return ids(segments.stream().filter(s -> s.hasVectors() && s.rows >= least).toList());
  }

  /** The merges after which nothing awaits a graph, each as the ids of its segments. */
  List<Set<String>> due() {
    List<Segment> chosen = new ArrayList<>(segments.stream().filter(Segment::awaitsGraph).toList());
    long rows = chosen.stream().mapToLong(Segment::rows).sum();
    for (Segment next : segments) {
      if (!next.awaitsGraph() && next.rows <= GROWTH * rows && rows + next.rows <= maxRows) {
        chosen.add(next);
        rows += next.rows;
      }
    }
    return groups(chosen);
  }

  /** The merges that leave the fewest segments, without removed rows. */
  List<Set<String>> all() {
    return groups(segments);
  }

  private List<Set<String>> groups(List<Segment> chosen) {
    List<List<Segment>> groups = new ArrayList<>();
    long rows = 0;
    for (Segment segment : chosen) {
      if (groups.isEmpty() || (segment.hasVectors() && rows + segment.rows > maxRows)) {
        groups.add(new ArrayList<>());
        rows = 0;
      }
      groups.getLast().add(segment);
      rows += segment.rows;
    }
    return groups.stream()
        .filter(g -> g.size() > 1 || g.getFirst().awaitsGraph() || g.getFirst().removed > 0)
        .map(GraphPlanner::ids)
        .toList();
  }

  private static Set<String> ids(List<Segment> segments) {
    return segments.stream().map(Segment::id).collect(Collectors.toSet());
  }
}
