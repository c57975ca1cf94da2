package dev.reelhouse.signals;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Range;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.rrd.rows.RowQuery;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.Predicate;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/**
 * Finds the spans in which a condition holds. The rows are those that the row engine gives for the
 * condition's columns, filled by latest-at. Summaries only say which times need not be read.
 */
public final class SpanFinder {
  /** The times of the first and the last of a run of rows. */
  record FoundSpan(long start, long end) {}

  private final SignalRows rows;
  private final Filter condition;
  private final String timeline;
  private final long leastLength;
  private final List<String> columns;
  private final Map<Operand.ValuePath, Field> summarized = new HashMap<>();
  private final PathMistakes mistakes;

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
    }
    mistakes = new PathMistakes(rows, condition);
  }

  /**
   * Offers a segment's spans in order, until one is refused, and then returns that one's start.
   * Threads may call it at the same time.
   *
   * @param from {@link RowQuery#EARLIEST}, or the start of a span
   */
  OptionalLong find(SummarizedSegment segment, long from, Predicate<FoundSpan> spans) {
    mistakes.add(segment);
    try {
      for (Range<Long> range :
          new CandidateTimes(segment, timeline, summarized).of(condition).asRanges()) {
        long start = range.hasLowerBound() ? Math.max(from, range.lowerEndpoint()) : from;
        long end = range.hasUpperBound() ? range.upperEndpoint() - 1 : Long.MAX_VALUE;
        if (start <= end) {
          Runs runs = new Runs(spans);
          rows.readFilled(segment, columns, timeline, start, end, runs::add);
          runs.end();
        }
      }
      return OptionalLong.empty();
    } catch (Refused refused) {
      return OptionalLong.of(refused.start);
    }
  }

  /** Fails if the segments so far show that a path in the condition can never have a value. */
  public void checkPaths() {
    mistakes.check();
  }

  /** Ends the row engine's read. */
  private static final class Refused extends RuntimeException {
    final long start;

    Refused(long start) {
      super(null, null, false, false);
      this.start = start;
    }
  }

  private final class Runs {
    private final Predicate<FoundSpan> spans;
    private @Nullable FoundSpan open;

    Runs(Predicate<FoundSpan> spans) {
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
      if (open != null
          && Long.compareUnsigned(open.end - open.start, leastLength) >= 0
          && !spans.test(open)) {
        throw new Refused(open.start);
      }
      open = null;
    }
  }
}
