package dev.reelhouse.signals;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.filter.OperandValues;
import dev.reelhouse.proto.signals.BlockSummary;
import dev.reelhouse.proto.signals.FieldSummary;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** A call such as {@code max("/joints:Scalars:scalars"[4])}, which has one value for a segment. */
public final class SegmentAggregate {
  private static final Map<String, ToDoubleFunction<Moments>> FUNCTIONS =
      Map.of(
          "min", Moments::min,
          "max", Moments::max,
          "mean", Moments::mean,
          "std", Moments::std,
          "count", moments -> (double) moments.count(),
          "nans", moments -> (double) moments.nans());

  private final SignalRows rows;
  private final Operand.Call call;
  private final Operand argument;
  private final Operand.ValuePath path;
  private final List<String> columns;

  public static boolean isAggregate(Operand.Call call) {
    return FUNCTIONS.containsKey(call.function());
  }

  /** Fails unless the call's argument is a number from one column. */
  public SegmentAggregate(SignalRows rows, Operand.Call call) {
    this.rows = rows;
    this.call = call;
    List<Operand> inputs =
        call.arguments().size() == 1 ? call.arguments().getFirst().inputs() : List.of();
    if (inputs.isEmpty()
        || !(inputs.getFirst() instanceof Operand.ValuePath first)
        || !inputs.stream()
            .allMatch(
                input ->
                    input instanceof Operand.ValuePath other
                        && other.column().equals(first.column()))) {
      throw ReelhouseException.invalid(
          call.function() + " takes one value, from one column, unlike " + call);
    }
    argument = call.arguments().getFirst();
    path = first;
    columns = rows.columns(inputs);
    double[] _ = OperandValues.numbers(argument, rows.empty(columns));
    if (!NumericFields.of(rows.field(path.column())).contains(path.fields())) {
      throw ReelhouseException.invalid(path + " is not a numeric signal");
    }
  }

  /** NaN if the segment has no such value. Threads may call it at the same time. */
  public double of(SummarizedSegment segment) {
    boolean isPeak = call.function().equals("max") && argument.equals(new Operand.Abs(path));
    Moments moments = isPeak || argument.equals(path) ? fromSummaries(segment) : null;
    if (moments != null && isPeak) {
      return Math.max(-moments.min(), moments.max());
    }
    return requireNonNull(FUNCTIONS.get(call.function()))
        .applyAsDouble(moments == null ? fromRows(segment) : moments);
  }

  /** Without a position, all of a cell's values count. Null if the rows must be read. */
  private @Nullable Moments fromSummaries(SummarizedSegment segment) {
    Set<Integer> positions = segment.positions(path, rows.field(path.column()));
    if (positions.size() > 1) {
      return null;
    }
    Moments moments = new Moments();
    for (BlockSummary block : rows.visibleBlocks(segment, path.column(), null)) {
      FieldSummary field = SummarizedSegment.field(block, NumericFields.name(path.fields()));
      if (field.getTooWide() && path.position() == null) {
        throw ReelhouseException.invalid(
            "%s needs a position, as cells have more than %d values"
                .formatted(call, PositionValues.MAX_POSITIONS));
      } else if (field.getTooWide()) {
        return null;
      }
      for (int position = 0; position < field.getPositionsCount(); position++) {
        if (path.position() == null || positions.contains(position)) {
          moments.add(field.getPositions(position));
        }
      }
    }
    return moments;
  }

  private Moments fromRows(SummarizedSegment segment) {
    Moments moments = new Moments();
    List<BlockSummary> blocks = segment.blocks(path.column());
    if (!blocks.isEmpty()) {
      rows.readCells(
          segment,
          columns,
          SummarizedSegment.timeline(blocks, null),
          batch ->
              moments.add(
                  Moments.of(OperandValues.numbers(argument, batch), batch.rows()).build()));
    }
    return moments;
  }
}
