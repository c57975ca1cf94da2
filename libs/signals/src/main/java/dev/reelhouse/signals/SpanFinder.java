package dev.reelhouse.signals;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Range;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.rrd.rows.RowQuery;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/**
 * Finds the spans in which a condition holds. The rows are those that the row engine gives for the
 * condition's columns, filled by latest-at. Summaries only say which times need not be read.
 */
public final class SpanFinder {
  /** The times of the first and the last of a run of rows. */
  public record FoundSpan(long start, long end) {}

  private final SignalRows rows;
  private final Filter condition;
  private final String timeline;
  private final long leastLength;
  private final List<String> columns;
  private final Map<Operand.ValuePath, Field> summarized = new HashMap<>();
  private final Set<Operand.ValuePath> unseenSeries = ConcurrentHashMap.newKeySet();

  /** Fails if the condition does not suit the columns. */
  public SpanFinder(SignalRows rows, Filter condition, String timeline, long leastLength) {
    this.rows = rows;
    this.condition = condition;
    this.timeline = timeline;
    this.leastLength = leastLength;
    columns = rows.columns(condition.inputs());
    BitSet _ = condition.matches(rows.empty(columns));
    for (Operand input : condition.inputs()) {
      Operand.ValuePath path = (Operand.ValuePath) input;
      Field field = rows.field(path.column());
      // Bounds do not allow for a literal that is rounded to 16 bits.
      if (NumericFields.of(field).contains(path.fields())
          && !Fields.describeType(field).contains("Float16")) {
        summarized.put(path, field);
      }
      if (path.position() instanceof String) {
        unseenSeries.add(path);
      }
    }
  }

  /** The spans of a segment, in order. Threads may call it at the same time. */
  public List<FoundSpan> find(SegmentSignals segment) {
    unseenSeries.removeIf(path -> !segment.positions(path, rows.field(path.column())).isEmpty());
    List<FoundSpan> spans = new ArrayList<>();
    for (Range<Long> range :
        new CandidateTimes(segment, timeline, summarized).of(condition).asRanges()) {
      Runs runs = new Runs(spans);
      rows.readFilled(
          segment,
          columns,
          timeline,
          range.hasLowerBound() ? range.lowerEndpoint() : RowQuery.EARLIEST,
          range.hasUpperBound() ? range.upperEndpoint() - 1 : Long.MAX_VALUE,
          runs::add);
      runs.end();
    }
    return spans;
  }

  /**
   * Fails if no segment so far had a series of a name in the condition, which is then a mistake.
   */
  public void checkSeriesNames() {
    if (!unseenSeries.isEmpty()) {
      throw ReelhouseException.invalid(
          "No segment has the series " + unseenSeries.iterator().next());
    }
  }

  private final class Runs {
    private final List<FoundSpan> spans;
    private @Nullable FoundSpan open;

    Runs(List<FoundSpan> spans) {
      this.spans = spans;
    }

    void add(Batch batch) {
      Column times = requireNonNull(batch.find(timeline));
      BitSet matches = condition.matches(batch);
      for (int from = 0, to; from < batch.rows(); from = to) {
        if (matches.get(from)) {
          to = matches.nextClearBit(from);
          open =
              new FoundSpan(open == null ? times.getLong(from) : open.start, times.getLong(to - 1));
        } else {
          end();
          to = matches.nextSetBit(from) < 0 ? batch.rows() : matches.nextSetBit(from);
        }
      }
    }

    void end() {
      if (open != null && Long.compareUnsigned(open.end - open.start, leastLength) >= 0) {
        spans.add(open);
      }
      open = null;
    }
  }
}
