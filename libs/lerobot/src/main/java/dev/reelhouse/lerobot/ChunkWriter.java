package dev.reelhouse.lerobot;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** Gathers the rows of one entity into chunks. */
final class ChunkWriter {
  private static final String SORBET_VERSION = "0.1.3";
  private static final int CHUNK_BYTES = 1 << 20;

  private final EpisodeOutput output;
  private final String entityPath;
  private final ColumnBuilder rowIds = new ColumnBuilder(Sorbet.ROW_ID);
  private final @Nullable ColumnBuilder times;
  private final List<ColumnBuilder> cells = new ArrayList<>();
  private final Tuid firstRowId = Tuid.next();
  private long rowsSoFar;

  /** Without a timeline, the rows are static. */
  ChunkWriter(
      EpisodeOutput output,
      String entityPath,
      @Nullable Timeline timeline,
      Component... components) {
    this.output = output;
    this.entityPath = entityPath;
    times = timeline == null ? null : new ColumnBuilder(timeline.field());
    for (Component component : components) {
      cells.add(new ColumnBuilder(component.field(entityPath)));
    }
  }

  /** Where the next row's instances of the first component go. */
  ColumnBuilder instances() {
    return instances(0);
  }

  ColumnBuilder instances(int component) {
    return cells.get(component).items();
  }

  /** Adds an instance that is a list of bytes. */
  void addBlob(ByteBuffer bytes) {
    instances().items().addValues(bytes);
    instances().endList();
  }

  /** Ends a row, and writes the chunk if that has filled it. */
  void endRow(long time) {
    addRow(time);
    if (bytes() >= CHUNK_BYTES) {
      flush();
    }
  }

  /** Ends a row, and leaves it to the caller to end the chunk. */
  void addRow(long time) {
    // A row id is big-endian. Its counter starts in the lower half, so that it cannot wrap.
    rowIds.addLongs(
        Long.reverseBytes(firstRowId.timeNanos()),
        Long.reverseBytes((firstRowId.counter() >>> 1) + rowsSoFar++));
    if (times != null) {
      times.addLong(time);
    }
    cells.forEach(ColumnBuilder::endList);
  }

  /** Writes the instances so far as a chunk of one static row. */
  void writeStatic() {
    addRow(0);
    flush();
  }

  long bytes() {
    return 24L * rowIds.length() + cells.getFirst().byteSize();
  }

  void flush() {
    if (rowIds.length() == 0) {
      return;
    }
    List<ColumnBuilder> builders = new ArrayList<>(List.of(rowIds));
    if (times != null) {
      builders.add(times);
    }
    builders.addAll(cells);
    List<Column> columns = builders.stream().map(ColumnBuilder::build).toList();
    var metadata =
        Map.of(
            Sorbet.VERSION, SORBET_VERSION,
            Sorbet.ENTITY_PATH, entityPath,
            Sorbet.ID, Tuid.next().toString());
    var schema = new Schema(columns.stream().map(Column::field).toList(), metadata);
    output.write(Ipc.write(new Batch(schema, rowIds.length(), columns)));
    builders.forEach(ColumnBuilder::clear);
  }
}
