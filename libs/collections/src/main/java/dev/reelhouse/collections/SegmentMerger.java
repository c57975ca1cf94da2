package dev.reelhouse.collections;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.MergePolicy;
import org.apache.lucene.index.SegmentReader;
import org.apache.lucene.util.IOFunction;

/** Carries out the merges of one writer. */
final class SegmentMerger {
  private final IndexWriter writer;
  private final VectorCodec codec;
  private final Metric metric;
  private final long maxGraphRows;
  private final Map<String, UnreachableVectors> graphs;

  /**
   * @param graphs by id, the segments that have a graph. Those that this makes are added
   */
  SegmentMerger(
      IndexWriter writer,
      VectorCodec codec,
      Metric metric,
      long maxGraphRows,
      Map<String, UnreachableVectors> graphs) {
    this.writer = writer;
    this.codec = codec;
    this.metric = metric;
    this.maxGraphRows = maxGraphRows;
    this.graphs = graphs;
  }

  GraphPlanner planner() throws IOException {
    return withSegments(segments -> new GraphPlanner(segments, graphs.keySet(), maxGraphRows));
  }

  /** Merges small segments, but none that has a graph or awaits one. */
  void mergeSmall() throws IOException {
    Set<String> reserved = planner().reserved();
    merge(MergePolicies.among(segment -> !reserved.contains(LuceneSegments.id(segment))));
  }

  /** Merges each group of segments into one, with a graph if it has vectors. */
  void mergeIntoGraphs(List<Set<String>> groups, Runnable checkCancelled) throws IOException {
    for (Set<String> group : groups) {
      checkCancelled.run();
      Set<String> before = segmentIds();
      codec.withGraphs(() -> merge(MergePolicies.exactly(group)));
      try (DirectoryReader reader = DirectoryReader.open(writer)) {
        for (SegmentReader made : LuceneSegments.of(reader)) {
          String id = LuceneSegments.id(made);
          if (!before.contains(id) && LuceneSegments.hasVectors(made)) {
            graphs.put(id, UnreachableVectors.find(made, metric, checkCancelled));
          }
        }
      }
    }
  }

  private void merge(MergePolicy policy) throws IOException {
    MergePolicy usual = writer.getConfig().getMergePolicy();
    writer.getConfig().setMergePolicy(policy);
    try {
      writer.maybeMerge();
    } finally {
      writer.getConfig().setMergePolicy(usual);
    }
  }

  /** Flushes what has been added and removed, so the segments hold all of it. */
  private <T> T withSegments(IOFunction<List<SegmentReader>, T> work) throws IOException {
    try (DirectoryReader reader = DirectoryReader.open(writer)) {
      return work.apply(LuceneSegments.of(reader));
    }
  }

  Set<String> segmentIds() throws IOException {
    return withSegments(all -> all.stream().map(LuceneSegments::id).collect(Collectors.toSet()));
  }
}
