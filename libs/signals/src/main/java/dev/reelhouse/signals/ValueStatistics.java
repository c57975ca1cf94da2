package dev.reelhouse.signals;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.signals.BlockSummary;
import dev.reelhouse.proto.signals.ColumnSummary;
import dev.reelhouse.proto.signals.FieldSummary;
import dev.reelhouse.proto.signals.LayerSummary;
import dev.reelhouse.proto.signals.PositionSummary;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import org.apache.datasketches.kll.KllDoublesSketch;
import org.jspecify.annotations.Nullable;

/**
 * The moments and quantiles of numeric columns over many segments.
 *
 * <p>A block's sample misplaces a value's rank by less than the stride, and by nothing on average,
 * so the errors of many blocks cancel. Where there are too few for that, a second pass reads the
 * values themselves. Either way a KLL sketch merges them. Threads may add segments at the same
 * time.
 */
public final class ValueStatistics {
  /** Such a sketch errs by under 0.07% in rank, and holds about three times this many values. */
  private static final int SKETCH_SIZE = 4096;

  /** What four standard deviations of the samples' error may come to, in rank. */
  private static final double SAMPLE_ERROR = 0.0017;

  /** The numbers at one position of one field. */
  public static final class Distribution {
    private final Moments moments = new Moments();
    private KllDoublesSketch sketch = KllDoublesSketch.newHeapInstance(SKETCH_SIZE);
    private long blocks;

    public Moments moments() {
      return moments;
    }

    /** The least value that this share of the values does not exceed. NaN if there are none. */
    public double quantile(double share) {
      return sketch.isEmpty() ? moments.min() : sketch.getQuantile(share);
    }

    private boolean needsValues() {
      double deviation = Summarizer.STRIDE / 2.0 * Math.sqrt((double) blocks);
      return moments.min() < moments.max() && 4 * deviation > SAMPLE_ERROR * moments.count();
    }

    private void addSample(PositionSummary summary) {
      for (int i = 0; i < summary.getSampleCount(); i++) {
        sketch.update(summary.getSample(i));
      }
      for (int i = 0; i < summary.getFloatSampleCount(); i++) {
        sketch.update(summary.getFloatSample(i));
      }
    }
  }

  /** Takes the distributions of a struct field of a column, by position. */
  public interface Results {
    void accept(String column, String field, List<Distribution> positions);
  }

  private static final class ColumnTotals {
    final Map<String, List<Distribution>> fields = new LinkedHashMap<>();
    final Set<String> tooWide = new HashSet<>();
    boolean readsValues;

    synchronized void add(BlockSummary block) {
      for (FieldSummary field : block.getFieldsList()) {
        if (field.getTooWide()) {
          tooWide.add(field.getPath());
        }
        List<Distribution> positions =
            fields.computeIfAbsent(field.getPath(), _ -> new ArrayList<>());
        for (int i = 0; i < field.getPositionsCount(); i++) {
          if (i == positions.size()) {
            positions.add(new Distribution());
          }
          positions.get(i).addSample(field.getPositions(i));
          if (!readsValues) {
            positions.get(i).moments.add(field.getPositions(i));
            positions.get(i).blocks++;
          }
        }
      }
    }

    synchronized List<Distribution> all() {
      return fields.entrySet().stream()
          .filter(field -> !tooWide.contains(field.getKey()))
          .flatMap(field -> field.getValue().stream())
          .toList();
    }
  }

  private final SignalRows rows;
  private final @Nullable String timeline;
  private final Map<String, ColumnTotals> columns = new TreeMap<>();

  /** Without a timeline, each column of each segment is read on the best one that it has. */
  public ValueStatistics(SignalRows rows, List<String> columnNames, @Nullable String timeline) {
    this.rows = rows;
    this.timeline = timeline;
    for (String name : columnNames) {
      List<List<String>> paths = NumericFields.of(rows.field(name));
      if (paths.isEmpty()) {
        throw ReelhouseException.invalid("Column '" + name + "' holds no numeric signal");
      }
      ColumnTotals totals = new ColumnTotals();
      paths.forEach(path -> totals.fields.put(NumericFields.name(path), new ArrayList<>()));
      columns.put(name, totals);
    }
  }

  /** The first pass. */
  public void add(SegmentSignals segment) {
    forEachColumn(
        segment,
        (name, totals) -> rows.visibleBlocks(segment, name, timeline).forEach(totals::add));
  }

  /** Ends the first pass, and says whether every segment must be given to {@link #addValues}. */
  public boolean startSecondPass() {
    for (ColumnTotals totals : columns.values()) {
      totals.readsValues = totals.all().stream().anyMatch(Distribution::needsValues);
      if (totals.readsValues) {
        totals.all().forEach(one -> one.sketch = KllDoublesSketch.newHeapInstance(SKETCH_SIZE));
      }
    }
    return columns.values().stream().anyMatch(totals -> totals.readsValues);
  }

  public void addValues(SegmentSignals segment) {
    forEachColumn(
        segment,
        (name, totals) -> {
          if (totals.readsValues) {
            rows.summarize(
                segment,
                name,
                SegmentSignals.timeline(segment.blocks(name), timeline),
                1,
                totals::add);
          }
        });
  }

  private void forEachColumn(SegmentSignals segment, BiConsumer<String, ColumnTotals> visitor) {
    Set<String> seen = new HashSet<>();
    for (LayerSummary layer : segment.summaries()) {
      for (ColumnSummary column : layer.getColumnsList()) {
        ColumnTotals totals = columns.get(column.getName());
        if (totals != null && seen.add(column.getName())) {
          visitor.accept(column.getName(), totals);
        }
      }
    }
  }

  /** About what the sketches take on the heap. */
  public long heapBytes() {
    return columns.values().stream()
        .flatMap(totals -> totals.all().stream())
        .mapToLong(one -> 8L * Math.clamp(one.moments.count(), SKETCH_SIZE, 3 * SKETCH_SIZE))
        .sum();
  }

  /** By column. Fields without values, and those whose cells are too wide, are left out. */
  public void forEach(Results results) {
    columns.forEach(
        (name, totals) ->
            totals.fields.forEach(
                (field, positions) -> {
                  if (!positions.isEmpty() && !totals.tooWide.contains(field)) {
                    results.accept(name, field, positions);
                  }
                }));
  }
}
