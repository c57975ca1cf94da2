package dev.reelhouse.signals;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.signals.BlockSummary;
import dev.reelhouse.proto.signals.ColumnSummary;
import dev.reelhouse.proto.signals.FieldSummary;
import dev.reelhouse.proto.signals.LayerSummary;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The moments and quantiles of numeric columns over many segments.
 *
 * <p>They come from summaries. Where there are too few samples for the quantiles, a second pass
 * reads the values themselves. Threads may add segments at the same time.
 */
public final class ValueStatistics {
  /** Takes the distributions of a struct field of a column, by position. */
  public interface Results {
    void accept(String column, String field, List<Distribution> positions);
  }

  private static final class ColumnTotals {
    final Map<String, List<Distribution>> fields = new LinkedHashMap<>();
    final Set<String> tooWide = new HashSet<>();
    boolean readsValues;

    void add(BlockSummary block) {
      for (FieldSummary field : block.getFieldsList()) {
        Distribution[] positions = positions(field);
        for (int i = 0; i < field.getPositionsCount(); i++) {
          if (readsValues) {
            positions[i].addSample(field.getPositions(i));
          } else {
            positions[i].add(field.getPositions(i));
          }
        }
      }
    }

    private synchronized Distribution[] positions(FieldSummary field) {
      if (field.getTooWide()) {
        tooWide.add(field.getPath());
      }
      List<Distribution> positions =
          fields.computeIfAbsent(field.getPath(), _ -> new ArrayList<>());
      while (positions.size() < field.getPositionsCount()) {
        positions.add(new Distribution());
      }
      return positions.toArray(Distribution[]::new);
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
  public void add(SummarizedSegment segment) {
    forEachColumn(
        segment,
        (name, totals) -> rows.visibleBlocks(segment, name, timeline).forEach(totals::add));
  }

  /** Ends the first pass, and says whether every segment must be given to {@link #addValues}. */
  public boolean startSecondPass() {
    for (ColumnTotals totals : columns.values()) {
      totals.readsValues = totals.all().stream().anyMatch(Distribution::needsValues);
      if (totals.readsValues) {
        totals.all().forEach(Distribution::dropSamples);
      }
    }
    return columns.values().stream().anyMatch(totals -> totals.readsValues);
  }

  public void addValues(SummarizedSegment segment) {
    forEachColumn(
        segment,
        (name, totals) -> {
          if (totals.readsValues) {
            rows.summarize(
                segment,
                name,
                SummarizedSegment.timeline(segment.blocks(name), timeline),
                null,
                totals::add);
          }
        });
  }

  private void forEachColumn(SummarizedSegment segment, BiConsumer<String, ColumnTotals> visitor) {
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
        .mapToLong(Distribution::heapBytes)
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
