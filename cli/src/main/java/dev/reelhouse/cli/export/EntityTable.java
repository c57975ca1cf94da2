package dev.reelhouse.cli.export;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Timeline;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** The rows of one entity on their way to a file, as they were logged. */
final class EntityTable {
  private static final Field ROW_ID = Fields.required("rerun_row_id", Fields.UTF8);
  private static final int LEADING = 2;

  final Schema schema;

  /** An Arrow IPC stream of the rows that were flushed. */
  final Path stream;

  private final List<Timeline> timelines;
  private final List<Field> components;
  private @Nullable BatchBuilder rows;

  EntityTable(List<Timeline> timelines, List<Field> components, Path stream) {
    this.timelines = timelines;
    this.components = components;
    this.stream = stream;
    List<Field> fields = new ArrayList<>();
    fields.add(Fields.required(ExportSource.SEGMENT, Fields.UTF8));
    fields.add(ROW_ID);
    timelines.forEach(timeline -> fields.add(timeline.field()));
    for (Field component : components) {
      Field item =
          isBlob(component)
              ? Fields.optional("item", Fields.BINARY)
              : component.getChildren().getFirst();
      // Readers refuse two columns of one name, as for a value that is called like a timeline.
      String name = Descriptor.of(component).component();
      boolean isTaken = fields.stream().anyMatch(field -> field.getName().equals(name));
      fields.add(Fields.list(isTaken ? component.getName() : name, item));
    }
    schema = new Schema(fields);
  }

  /** Rerun has a blob as a list of numbers, which Parquet would encode one by one. */
  private static boolean isBlob(Field component) {
    Field item = component.getChildren().getFirst();
    return item.getType() instanceof ArrowType.List
        && !item.getChildren().getFirst().isNullable()
        && item.getChildren().getFirst().getType().equals(new ArrowType.Int(8, false));
  }

  /** The bytes of one instance of a blob component. */
  static ByteBuffer blob(Column instances, int index) {
    int start = instances.offset(index);
    ByteBuffer bytes = instances.items().values();
    return bytes.slice(bytes.position() + start, instances.offset(index + 1) - start);
  }

  /** Returns about how much more memory the rows now take. */
  long add(String segment, Chunk chunk) {
    long before = rows == null ? 0 : rows.byteSize();
    if (rows == null) {
      rows = new BatchBuilder(schema);
    }
    rows.column(0).addRepeated(segment, chunk.rows());
    for (int row = 0; row < chunk.rows(); row++) {
      rows.column(1).addString(chunk.rowId(row).toString());
    }
    int place = LEADING;
    for (Timeline timeline : timelines) {
      append(chunk.times().get(timeline), chunk.rows(), false, rows.column(place++));
    }
    Map<String, Column> byName = new HashMap<>();
    chunk.components().forEach((descriptor, cells) -> byName.put(descriptor.component(), cells));
    for (Field component : components) {
      Column cells = byName.get(Descriptor.of(component).component());
      append(cells, chunk.rows(), isBlob(component), rows.column(place++));
    }
    return rows.byteSize() - before;
  }

  private static void append(@Nullable Column cells, int count, boolean isBlob, ColumnBuilder to) {
    if (cells == null) {
      to.addNulls(count);
    } else if (!isBlob) {
      to.append(cells, 0, count);
    } else {
      for (int row = 0; row < count; row++) {
        if (cells.isNull(row)) {
          to.addNull();
          continue;
        }
        for (int item = cells.offset(row); item < cells.offset(row + 1); item++) {
          if (cells.items().isNull(item)) {
            to.items().addNull();
          } else {
            ByteBuffer bytes = blob(cells.items(), item);
            to.items().addBytes(bytes, 0, bytes.limit());
          }
        }
        to.endList();
      }
    }
  }

  void flush() throws IOException {
    if (rows != null && rows.rows() > 0) {
      append(stream, rows.build());
    }
    rows = null;
  }

  /** Adds a batch to a file with an Arrow IPC stream, which it starts if need be. */
  static void append(Path stream, Batch batch) throws IOException {
    boolean isNew = !Files.exists(stream);
    try (FileChannel out =
        FileChannel.open(stream, StandardOpenOption.CREATE, StandardOpenOption.APPEND)) {
      List<ByteBuffer> pieces = new ArrayList<>(Ipc.pieces(batch));
      if (isNew) {
        pieces.addFirst(ByteBuffer.wrap(Ipc.header(batch.schema())));
      }
      for (ByteBuffer piece : pieces) {
        for (ByteBuffer rest = piece.duplicate(); rest.hasRemaining(); ) {
          out.write(rest);
        }
      }
    }
  }
}
