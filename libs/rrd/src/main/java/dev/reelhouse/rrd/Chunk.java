package dev.reelhouse.rrd;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.logmsg.Encoding;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.SorbetMigrations;
import dev.reelhouse.rrd.schema.StoreSchemaBuilder;
import dev.reelhouse.rrd.schema.Timeline;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/**
 * Rows of one entity, as a client sees them after migration.
 *
 * @param rowIds 16 big-endian bytes per row
 * @param components lists, where a null cell means that the row did not log the component
 */
public record Chunk(
    Tuid id,
    String entityPath,
    Column rowIds,
    Map<Timeline, Column> times,
    Map<Descriptor, Column> components) {

  /** Decodes a stored chunk, or fails with {@code DAMAGED_DATA}. */
  public static Chunk decode(ArrowMsg message) {
    return of(Ipc.read(payload(message)));
  }

  /** A stored chunk's IPC stream, decompressed. */
  public static ByteBuffer payload(ArrowMsg message) {
    if (message.getEncoding() != Encoding.ENCODING_ARROW_IPC || message.getPayload().isEmpty()) {
      throw ReelhouseException.damaged(
          "a chunk holds no Arrow data that Rerun 0.23 or later reads");
    }
    return Payloads.decode(
        message.getPayload(), message.getCompression(), message.getUncompressedSize());
  }

  public static Chunk of(Batch batch) {
    return Ipc.checked(() -> interpret(batch));
  }

  private static Chunk interpret(Batch batch) {
    SorbetMigrations migrations = SorbetMigrations.of(batch.schema().getCustomMetadata());
    Map<String, String> metadata = migrations.keys(batch.schema().getCustomMetadata());
    Column rowIds = null;
    Map<Timeline, Column> times = new LinkedHashMap<>();
    Map<Descriptor, Column> components = new LinkedHashMap<>();
    for (Column column : batch.columns()) {
      Field field = migrations.field(column.field());
      switch (Sorbet.kind(field)) {
        case ROW_ID -> rowIds = toRowIds(column);
        case TIME -> {
          if (times.put(Timeline.of(field), column) != null || column.nullCount() > 0) {
            throw ReelhouseException.damaged(
                "timeline '" + field.getName() + "' has a null, or occurs twice in a chunk");
          }
        }
        case COMPONENT -> {
          Descriptor descriptor = migrations.descriptor(column.field());
          if (descriptor != null) {
            components.put(descriptor, toLists(column));
          }
        }
      }
    }
    String id = metadata.get(Sorbet.ID);
    String path = metadata.get(Sorbet.ENTITY_PATH);
    if (id == null || path == null || rowIds == null) {
      throw ReelhouseException.damaged("a chunk lacks its id, its entity path or its row ids");
    }
    return new Chunk(
        Tuid.parse(id.startsWith("chunk_") ? id.substring("chunk_".length()) : id),
        migrations.entityPath(EntityPaths.canonical(path)),
        rowIds,
        times,
        components);
  }

  /** The earliest chunks hold each row id as a struct of two integers. */
  private static Column toRowIds(Column column) {
    if (column.field().getType().equals(Fields.TUID) && column.field().getDictionary() == null) {
      return column;
    }
    ColumnBuilder ids = new ColumnBuilder(Sorbet.ROW_ID);
    List<Column> halves = column.children();
    for (int row = 0; row < column.length(); row++) {
      ids.addBytes(new Tuid(halves.get(0).getLong(row), halves.get(1).getLong(row)).toBytes());
    }
    return ids.build();
  }

  /** A component column, where one that is not a list holds one instance in each row. */
  public static Column toLists(Column column) {
    if (column.field().getType() instanceof ArrowType.List) {
      return column;
    }
    Field item = StoreSchemaBuilder.item(column.field());
    ColumnBuilder lists = new ColumnBuilder(Fields.list(column.field().getName(), item));
    for (int row = 0; row < column.length(); row++) {
      if (column.isNull(row)) {
        lists.addNull();
      } else {
        lists.items().append(column, row, row + 1);
        lists.endList();
      }
    }
    return lists.build();
  }

  public int rows() {
    return rowIds.length();
  }

  public boolean isStatic() {
    return times.isEmpty();
  }

  public Tuid rowId(int row) {
    return Tuid.read(rowIds.getBytes(row), 0);
  }
}
