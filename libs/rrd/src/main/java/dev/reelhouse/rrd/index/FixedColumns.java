package dev.reelhouse.rrd.index;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.storage.ByteRange;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.List;
import org.apache.arrow.vector.types.pojo.Field;

/** The columns that every manifest starts with, for a known number of rows. */
final class FixedColumns {
  static final List<Field> FIELDS =
      List.of(
          Fields.required("chunk_entity_path", Fields.UTF8),
          Fields.required("chunk_id", Fields.TUID),
          Fields.required("chunk_is_static", Fields.BOOL),
          Fields.required("chunk_num_rows", Fields.UINT64),
          Fields.required("chunk_byte_offset", Fields.UINT64),
          Fields.required("chunk_byte_size", Fields.UINT64),
          Fields.required("chunk_byte_size_uncompressed", Fields.UINT64));

  private static final int USUAL_PATH_BYTES = 16;

  private final ColumnBuilder paths = new ColumnBuilder(FIELDS.get(0));
  private final ColumnBuilder ids = new ColumnBuilder(FIELDS.get(1));
  private final BitSet statics = new BitSet();
  private final ByteBuffer counts;
  private final ByteBuffer offsets;
  private final ByteBuffer sizes;
  private final ByteBuffer plainSizes;

  FixedColumns(int rows) {
    paths.reserve(rows, (long) rows * USUAL_PATH_BYTES);
    ids.reserve(rows);
    counts = longs(rows);
    offsets = longs(rows);
    sizes = longs(rows);
    plainSizes = longs(rows);
  }

  int rows() {
    return ids.length();
  }

  void add(ChunkRows layer) {
    ChunkIndex index = layer.index();
    int row = rows();
    for (int chunk : layer.chunks()) {
      ByteRange frame = index.frame(chunk);
      if (index.isStatic(chunk)) {
        statics.set(row);
      }
      counts.putLong(8 * row, index.rows(chunk));
      offsets.putLong(8 * row, frame.offset() + ChunkIndex.FRAME_HEADER_BYTES);
      sizes.putLong(8 * row, frame.length() - ChunkIndex.FRAME_HEADER_BYTES);
      plainSizes.putLong(8 * row, index.plainBytes(chunk));
      row++;
    }
    for (int chunk : layer.chunks()) {
      index.copyEntityPath(index.entity(chunk), paths);
      index.copyChunkId(chunk, ids);
    }
  }

  List<Column> build() {
    return List.of(
        paths.build(),
        ids.build(),
        Column.ofBooleans(FIELDS.get(2), rows(), statics),
        Column.ofLongs(FIELDS.get(3), counts, null),
        Column.ofLongs(FIELDS.get(4), offsets, null),
        Column.ofLongs(FIELDS.get(5), sizes, null),
        Column.ofLongs(FIELDS.get(6), plainSizes, null));
  }

  private static ByteBuffer longs(int count) {
    return ByteBuffer.allocate(8 * count).order(LITTLE_ENDIAN);
  }
}
