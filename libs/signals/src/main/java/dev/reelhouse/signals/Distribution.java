package dev.reelhouse.signals;

import dev.reelhouse.proto.signals.PositionSummary;
import java.util.HashMap;
import java.util.Map;
import org.apache.datasketches.kll.KllDoublesSketch;

/**
 * The numbers at one position of one field, over many blocks. Threads may add at the same time.
 *
 * <p>A block's sample misplaces a value's rank by less than its stride, and by nothing on average,
 * so the errors of many blocks cancel. A KLL sketch merges the samples of each stride.
 */
public final class Distribution {
  /** Such a sketch errs by under 0.07% in rank, and holds about three times this many values. */
  private static final int SKETCH_SIZE = 4096;

  /** What four standard deviations of the samples' error may come to, in rank. */
  private static final double SAMPLE_ERROR = 0.0017;

  private final Moments moments = new Moments();
  private final Map<Integer, KllDoublesSketch> byStride = new HashMap<>();
  private double rankVariance;

  public Moments moments() {
    return moments;
  }

  /** The least value that this share of the values does not exceed. NaN if there are none. */
  public double quantile(double share) {
    double wanted = share * weightUpTo(Double.POSITIVE_INFINITY);
    double best = moments.max();
    for (KllDoublesSketch sketch : byStride.values()) {
      double[] sorted = sketch.getSortedView().getQuantiles();
      int low = 0;
      for (int high = sorted.length; low < high; ) {
        int middle = (low + high) >>> 1;
        if (weightUpTo(sorted[middle]) < wanted) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      best = low < sorted.length ? Math.min(best, sorted[low]) : best;
    }
    return best;
  }

  /** About how many values do not exceed this one. */
  private long weightUpTo(double value) {
    long weight = 0;
    for (var entry : byStride.entrySet()) {
      KllDoublesSketch sketch = entry.getValue();
      weight += entry.getKey() * Math.round(sketch.getRank(value) * sketch.getN());
    }
    return weight;
  }

  synchronized void add(PositionSummary summary) {
    moments.add(summary);
    rankVariance += summary.getStride() > 1 ? summary.getStride() * summary.getStride() / 4.0 : 0;
    addSample(summary);
  }

  synchronized void addSample(PositionSummary summary) {
    double[] sample = Samples.read(summary);
    if (sample.length > 0) {
      byStride
          .computeIfAbsent(summary.getStride(), _ -> KllDoublesSketch.newHeapInstance(SKETCH_SIZE))
          .update(sample, 0, sample.length);
    }
  }

  /** Whether there are too few blocks for the errors of their samples to cancel. */
  boolean needsValues() {
    return moments.min() < moments.max()
        && 4 * Math.sqrt(rankVariance) > SAMPLE_ERROR * moments.count();
  }

  void dropSamples() {
    byStride.clear();
  }

  /** About what a sketch of its values takes. */
  long heapBytes() {
    return 8L
        * Math.clamp(moments.count(), SKETCH_SIZE, 3 * SKETCH_SIZE)
        * Math.max(1, byStride.size());
  }
}
