package dev.reelhouse.collections;

import java.io.IOException;
import org.apache.lucene.codecs.KnnVectorsFormat;
import org.apache.lucene.codecs.KnnVectorsReader;
import org.apache.lucene.codecs.KnnVectorsWriter;
import org.apache.lucene.codecs.lucene104.Lucene104Codec;
import org.apache.lucene.codecs.lucene99.Lucene99HnswVectorsFormat;
import org.apache.lucene.index.SegmentReadState;
import org.apache.lucene.index.SegmentWriteState;
import org.apache.lucene.util.IORunnable;

/** Lucene's own formats. It writes vectors flat, unless it is told to build their graph. */
final class VectorCodec extends Lucene104Codec {
  /** The threads that work on one graph. */
  static final int THREADS = Math.min(8, Runtime.getRuntime().availableProcessors());

  private final IndexSettings settings;
  private volatile boolean buildsGraphs;

  VectorCodec(IndexSettings settings) {
    this.settings = settings;
  }

  /** Gives a graph to each segment that is written during the work. */
  void withGraphs(IORunnable work) throws IOException {
    buildsGraphs = true;
    try {
      work.run();
    } finally {
      buildsGraphs = false;
    }
  }

  @Override
  public KnnVectorsFormat getKnnVectorsFormatForField(String field) {
    int leastForAGraph = buildsGraphs ? 0 : Integer.MAX_VALUE;
    // Lucene takes a setting of one neighbor, and then fails to build the graph.
    int neighbors = Math.max(2, settings.neighbors());
    return new WideVectors(
        new Lucene99HnswVectorsFormat(
            neighbors, settings.buildBeam(), THREADS, null, leastForAGraph));
  }

  /** The same format, under the same name, with a higher limit than Lucene's 1,024 dimensions. */
  private static final class WideVectors extends KnnVectorsFormat {
    private final KnnVectorsFormat format;

    WideVectors(KnnVectorsFormat format) {
      super(format.getName());
      this.format = format;
    }

    @Override
    public KnnVectorsWriter fieldsWriter(SegmentWriteState state) throws IOException {
      return format.fieldsWriter(state);
    }

    @Override
    public KnnVectorsReader fieldsReader(SegmentReadState state) throws IOException {
      return format.fieldsReader(state);
    }

    @Override
    public int getMaxDimensions(String field) {
      return Metric.MAX_DIMENSIONS;
    }
  }
}
