package dev.reelhouse.arrow;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.reelhouse.common.ReelhouseException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.apache.arrow.flatbuf.BodyCompression;
import org.apache.arrow.flatbuf.Buffer;
import org.apache.arrow.flatbuf.FieldNode;
import org.apache.arrow.flatbuf.RecordBatch;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Lays columns over the body of one record batch, checking that their buffers are long enough. */
final class BatchReader {
  private static final ByteBuffer[] NO_BUFFERS = {};

  /** Some types take no bytes per row, so only this bounds the work that their length can cause. */
  private static final long MAX_WEIGHTLESS_ROWS = 1 << 22;

  private final RecordBatch batch;
  private final ByteBuffer body;
  private final long plainBytes;
  private final Function<Field, Column> dictionaries;
  private final FieldNode node = new FieldNode();
  private final Buffer buffer = new Buffer();
  private int nodes;
  private int buffers;
  private int views;

  /** A reader of a batch in one of Rerun's messages. */
  static BatchReader uncompressed(
      RecordBatch batch, ByteBuffer body, Function<Field, Column> dictionaries) {
    if (batch.compression() != null) {
      throw ReelhouseException.damaged("the Arrow buffers are compressed, which Rerun never does");
    }
    return new BatchReader(batch, body, body.limit(), dictionaries);
  }

  /** The caller has made room for the {@link BufferCodec#plainBytes} of the body. */
  BatchReader(
      RecordBatch batch, ByteBuffer body, long plainBytes, Function<Field, Column> dictionaries) {
    this.plainBytes = plainBytes;
    this.batch = batch;
    this.body = body;
    this.dictionaries = dictionaries;
  }

  Batch read(Schema schema) {
    int rows = length(batch.length());
    List<Column> columns = new ArrayList<>(schema.getFields().size());
    for (Field field : schema.getFields()) {
      Column column = column(field);
      check(column.length() == rows, field);
      columns.add(column);
    }
    return new Batch(schema, rows, columns);
  }

  Column column(Field field) {
    batch.nodes(node, Objects.checkIndex(nodes++, batch.nodesLength()));
    BufferLayout layout = BufferLayout.of(field);
    BufferLayout.Kind kind = layout.kind();
    int length = length(node.length());
    long nulls = kind.hasValidity ? node.nullCount() : kind == BufferLayout.Kind.NULL ? length : 0;
    ByteBuffer validity = kind.hasValidity ? nextBuffer() : GrowableBuffer.NONE;
    check(nulls >= 0 && nulls <= length, field);
    check(!kind.hasValidity || nulls == 0 || validity.limit() * 8L >= length, field);

    long count =
        kind.buffers + (kind == BufferLayout.Kind.VIEW ? batch.variadicBufferCounts(views++) : 0);
    check(
        count >= kind.buffers && count <= batch.buffersLength() && count <= plainBytes + 2L, field);
    ByteBuffer[] data = count == 0 ? NO_BUFFERS : new ByteBuffer[(int) count];
    for (int i = 0; i < count; i++) {
      data[i] = nextBuffer();
    }
    check(count == 0 || data[0].limit() >= layout.bytesFor(length), field);

    boolean encoded = field.getDictionary() != null;
    List<Column> children = List.of();
    if (!encoded && !field.getChildren().isEmpty()) {
      children = new ArrayList<>(field.getChildren().size());
      for (Field child : field.getChildren()) {
        children.add(column(child));
      }
    }
    Column dictionary = encoded ? dictionaries.apply(field) : null;
    var column =
        new Column(field, layout, length, (int) nulls, validity, data, children, dictionary);
    if (kind == BufferLayout.Kind.DENSE_UNION) {
      checkRowsAreNotShared(column);
    }
    return column;
  }

  /** Arrow requires it, and without it a small union could stand for a huge one. */
  private static void checkRowsAreNotShared(Column union) {
    int[] next = new int[union.children().size()];
    for (int row = 0; row < union.length(); row++) {
      int variant = union.variant(row);
      boolean weightless = union.children().get(variant).layout.kind() == BufferLayout.Kind.NULL;
      check(weightless || union.variantRow(row) >= next[variant], union.field());
      next[variant] = union.variantRow(row) + 1;
    }
  }

  private ByteBuffer nextBuffer() {
    batch.buffers(buffer, Objects.checkIndex(buffers++, batch.buffersLength()));
    ByteBuffer stored =
        body.slice(Math.toIntExact(buffer.offset()), Math.toIntExact(buffer.length()))
            .order(LITTLE_ENDIAN);
    BodyCompression compression = batch.compression();
    return compression == null ? stored : BufferCodec.decompress(compression.codec(), stored);
  }

  private int length(long rows) {
    if (rows < 0 || rows > Math.max(MAX_WEIGHTLESS_ROWS, 8 * plainBytes)) {
      throw ReelhouseException.damaged("an Arrow array claims " + rows + " rows");
    }
    return Math.toIntExact(rows);
  }

  private static void check(boolean condition, Field field) {
    if (!condition) {
      throw ReelhouseException.damaged("the Arrow array '" + field.getName() + "' is malformed");
    }
  }
}
