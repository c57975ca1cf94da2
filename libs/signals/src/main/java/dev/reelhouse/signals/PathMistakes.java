package dev.reelhouse.signals;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.proto.signals.BlockSummary;
import dev.reelhouse.proto.signals.FieldSummary;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The mistakes in a condition that only the data shows, and that would pass for finding nothing: a
 * series that no segment has, and a position that was left out. Threads may share it.
 */
final class PathMistakes {
  private final SignalRows rows;

  /** The paths that have had no value so far. */
  private final Set<Operand.ValuePath> doubted = ConcurrentHashMap.newKeySet();

  /** Those without a position that have met cells of several values. */
  private final Set<Operand.ValuePath> wide = ConcurrentHashMap.newKeySet();

  PathMistakes(SignalRows rows, Filter condition) {
    this.rows = rows;
    doubt(condition);
  }

  private void doubt(Filter filter) {
    switch (filter) {
      case Filter.And(var parts) -> parts.forEach(this::doubt);
      case Filter.Or(var parts) -> parts.forEach(this::doubt);
      case Filter.Not(var part) -> doubt(part);
      case Filter.NotTrue(var part) -> doubt(part);
      case Filter.IsNull _, Filter.Has _ -> {}
      case Filter.Leaf leaf -> {
        for (Operand input : leaf.inputs()) {
          if (input instanceof Operand.ValuePath path && !(path.position() instanceof Integer)) {
            doubted.add(path);
          }
        }
      }
    }
  }

  void add(SummarizedSegment segment) {
    doubted.removeIf(
        path ->
            path.position() == null
                ? mayHaveOneValue(segment, path)
                : !segment.positions(path, rows.field(path.column())).isEmpty());
  }

  private boolean mayHaveOneValue(SummarizedSegment segment, Operand.ValuePath path) {
    for (BlockSummary block : segment.blocks(path.column())) {
      FieldSummary field = SummarizedSegment.field(block, NumericFields.name(path.fields()));
      if (field.getPositionsCount() < 2
          || field.getPositions(1).getCount() + field.getPositions(1).getNans()
              < block.getCells()) {
        return true;
      }
      wide.add(path);
    }
    return false;
  }

  /** Fails if the segments so far show a mistake. */
  void check() {
    for (Operand.ValuePath path : doubted) {
      if (path.position() != null) {
        throw ReelhouseException.invalid("No segment has the series " + path);
      } else if (wide.contains(path)) {
        throw ReelhouseException.invalid(
            "Each cell of %s has several values, so give a position such as [0]".formatted(path));
      }
    }
  }
}
