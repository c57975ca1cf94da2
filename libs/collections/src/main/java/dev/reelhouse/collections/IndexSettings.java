package dev.reelhouse.collections;

import dev.reelhouse.common.ReelhouseException;

/**
 * What is fixed when an index is made.
 *
 * @param neighbors the links that a vector has in the graph, HNSW's M
 * @param buildBeam the candidates that are weighed for those links, HNSW's efConstruction
 * @param positions whether the places of terms are kept, which phrases need
 */
public record IndexSettings(
    Metric metric, int neighbors, int buildBeam, Tokenizer tokenizer, boolean positions) {
  public static final int DEFAULT_NEIGHBORS = 16;
  public static final int DEFAULT_BEAM = 100;

  public IndexSettings {
    if (neighbors < 1 || neighbors > 512 || buildBeam < 1 || buildBeam > 3_200) {
      throw ReelhouseException.invalid(
          "max_neighbors must be 1 to 512, and ef_construction 1 to 3200");
    }
  }

  /** A graph is built on the heap, with an id and a score for twice as many links as neighbors. */
  public long graphBytesPerVector() {
    return 16L * neighbors + 100;
  }

  public static IndexSettings forText(Tokenizer tokenizer, boolean positions) {
    return new IndexSettings(Metric.L2, DEFAULT_NEIGHBORS, DEFAULT_BEAM, tokenizer, positions);
  }
}
