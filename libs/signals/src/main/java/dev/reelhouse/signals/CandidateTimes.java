package dev.reelhouse.signals;

import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.proto.signals.BlockSummary;
import dev.reelhouse.proto.signals.FieldSummary;
import dev.reelhouse.proto.signals.TimeSummary;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import org.apache.arrow.vector.types.pojo.Field;

/**
 * Works out from summaries when a condition may hold in a segment. Each gap between the ranges
 * starts at the time of a row, so no span reaches across a gap.
 */
final class CandidateTimes {
  private static final RangeSet<Long> ALWAYS = ImmutableRangeSet.of(Range.all());
  private static final RangeSet<Long> NEVER = ImmutableRangeSet.of();

  private final SummarizedSegment segment;
  private final String timeline;
  private final Map<Operand.ValuePath, Field> summarized;

  /** {@code summarized} has the paths that summaries know about, each with its column. */
  CandidateTimes(
      SummarizedSegment segment, String timeline, Map<Operand.ValuePath, Field> summarized) {
    this.segment = segment;
    this.timeline = timeline;
    this.summarized = summarized;
  }

  /** Ranges that include their start, and not their end. */
  RangeSet<Long> of(Filter condition) {
    RangeSet<Long> times = of(condition, true);
    // A static Clear takes rows away, so that a gap might hold none.
    return segment.hasClears() && !times.isEmpty() ? ALWAYS : times;
  }

  private RangeSet<Long> of(Filter filter, boolean wanted) {
    return switch (filter) {
      case Filter.And(var parts) -> combine(parts, wanted, wanted);
      case Filter.Or(var parts) -> combine(parts, wanted, !wanted);
      case Filter.Not(var part) -> of(part, !wanted);
      case Filter.NotTrue _ -> ALWAYS;
      case Filter.Computed(var operand, var test) -> of(operand, test, wanted);
      case Filter.Leaf leaf -> of(Operand.ValuePath.of(leaf.column()), leaf, wanted);
    };
  }

  private RangeSet<Long> combine(List<Filter> parts, boolean wanted, boolean intersect) {
    RangeSet<Long> times = TreeRangeSet.create(intersect ? ALWAYS : NEVER);
    for (Filter part : parts) {
      if (intersect) {
        times.removeAll(of(part, wanted).complement());
      } else {
        times.addAll(of(part, wanted));
      }
    }
    return times;
  }

  /** Looks at the first path's column block by block, and at the others as a whole. */
  private RangeSet<Long> of(Operand operand, Filter test, boolean wanted) {
    Map<Operand.ValuePath, Bounds> whole = new HashMap<>();
    Function<Operand.ValuePath, Bounds> overall =
        path -> whole.computeIfAbsent(path, _ -> bounds(path, segment.blocks(path.column())));
    if (!Bounds.of(operand, overall).allows(test, wanted)) {
      return NEVER;
    }
    List<Operand> inputs = operand.inputs();
    if (inputs.isEmpty()
        || !(inputs.getFirst() instanceof Operand.ValuePath first)
        || !summarized.containsKey(first)
        || Bounds.NONE.allows(test, wanted)) {
      return ALWAYS;
    }
    List<BlockSummary> blocks = segment.blocks(first.column());
    if (SummarizedSegment.timeline(blocks, timeline) == null) {
      return ALWAYS;
    }
    NavigableSet<Long> starts = new TreeSet<>();
    List<TimeSummary> allowed = new ArrayList<>();
    for (BlockSummary block : blocks) {
      TimeSummary times = SummarizedSegment.times(block, timeline);
      if (times != null) {
        starts.add(times.getStart());
        Bounds own =
            Bounds.of(
                operand,
                path ->
                    path.column().equals(first.column())
                        ? bounds(path, List.of(block))
                        : overall.apply(path));
        if (own.allows(test, wanted)) {
          allowed.add(times);
        }
      }
    }
    RangeSet<Long> candidates = TreeRangeSet.create();
    for (TimeSummary times : allowed) {
      // A block's last cell stays the latest at most until another block starts.
      Long next = starts.higher(times.getEnd());
      candidates.add(
          next == null
              ? Range.atLeast(times.getStart())
              : Range.closedOpen(times.getStart(), next));
    }
    return candidates;
  }

  private Bounds bounds(Operand.ValuePath path, List<BlockSummary> blocks) {
    Field column = summarized.get(path);
    if (column == null) {
      return Bounds.ANY;
    }
    Set<Integer> positions = segment.positions(path, column);
    Bounds bounds = Bounds.NONE;
    for (BlockSummary block : blocks) {
      FieldSummary field = SummarizedSegment.field(block, NumericFields.name(path.fields()));
      if (field.getTooWide()) {
        return Bounds.ANY;
      }
      for (int position : positions) {
        if (position < field.getPositionsCount()) {
          bounds =
              bounds.union(
                  field.getPositions(position).getMin(), field.getPositions(position).getMax());
        }
      }
    }
    return bounds;
  }
}
