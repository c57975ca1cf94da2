package dev.reelhouse.collections;

import java.io.IOException;
import java.util.HexFormat;
import java.util.List;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.SegmentCommitInfo;
import org.apache.lucene.index.SegmentReader;

/** Lucene's segments, known by their random ids. */
final class LuceneSegments {
  private LuceneSegments() {}

  static List<SegmentReader> of(DirectoryReader reader) {
    return reader.leaves().stream().map(leaf -> (SegmentReader) leaf.reader()).toList();
  }

  static boolean hasVectors(SegmentReader segment) throws IOException {
    return segment.getFloatVectorValues(Documents.VECTOR) != null;
  }

  static String id(SegmentReader segment) {
    return id(segment.getSegmentInfo());
  }

  static String id(SegmentCommitInfo segment) {
    return HexFormat.of().formatHex(segment.info.getId());
  }
}
