package dev.reelhouse.cli.rows;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.rrd.schema.Descriptor;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.apache.arrow.vector.types.pojo.ArrowType;

/** Keeps a large static cell in the first row of its segment, and makes it null in the others. */
final class StaticBlobs {
  private static final int LARGE_BYTES = 4096;
  private static final int END_MARKER_BYTES = 8;

  private record SegmentCell(String segment, String column) {}

  private final Set<SegmentCell> statics = new HashSet<>();
  private final Set<SegmentCell> written = new HashSet<>();
  private final Set<String> thinned = new TreeSet<>();

  /** {@code stats} is the answer of that op for the same segments. */
  StaticBlobs(FlightCalls.Answer stats) {
    stats.forEachRow(
        row -> {
          if (Boolean.TRUE.equals(row.apply("is_static"))
              && row.apply("components") instanceof List<?> components) {
            String segment = String.valueOf(row.apply("rerun_segment_id"));
            String entity = String.valueOf(row.apply("entity_path"));
            for (Object component : components) {
              String column = new Descriptor("", component.toString(), "").columnName(entity);
              statics.add(new SegmentCell(segment, column));
            }
          }
        });
  }

  /** The columns in which a cell was left out so far. */
  Set<String> thinned() {
    return thinned;
  }

  FlightCalls.Answer once(FlightCalls.Answer rows) {
    return statics.isEmpty()
        ? rows
        : new FlightCalls.Answer(
            rows.header(), Iterators.transform(rows.batches(), batch -> messages(once(batch))));
  }

  private static byte[] messages(Batch batch) {
    byte[] stream = Ipc.write(new byte[0], batch);
    return Arrays.copyOf(stream, stream.length - END_MARKER_BYTES);
  }

  private Batch once(Batch batch) {
    Column segments = requireNonNull(batch.find("rerun_segment_id"));
    List<Column> columns = batch.columns().stream().map(cells -> once(segments, cells)).toList();
    return new Batch(batch.schema(), batch.rows(), columns);
  }

  private Column once(Column segments, Column cells) {
    if (!(cells.field().getType() instanceof ArrowType.List)) {
      return cells;
    }
    ColumnBuilder kept = new ColumnBuilder(cells.field());
    int from = 0;
    for (int row = 0; row < cells.length(); row++) {
      if (cells.byteSize(row, row + 1) > LARGE_BYTES) {
        var cell = new SegmentCell(segments.getString(row), cells.field().getName());
        if (statics.contains(cell) && !written.add(cell)) {
          kept.append(cells, from, row);
          kept.addNull();
          from = row + 1;
          thinned.add(cell.column);
        }
      }
    }
    if (from == 0) {
      return cells;
    }
    kept.append(cells, from, cells.length());
    return kept.build();
  }
}
