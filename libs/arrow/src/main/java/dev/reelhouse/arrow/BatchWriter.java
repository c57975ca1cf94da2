package dev.reelhouse.arrow;

import com.google.flatbuffers.FlatBufferBuilder;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.arrow.flatbuf.Buffer;
import org.apache.arrow.flatbuf.DictionaryBatch;
import org.apache.arrow.flatbuf.FieldNode;
import org.apache.arrow.flatbuf.MessageHeader;
import org.apache.arrow.flatbuf.RecordBatch;

/** Turns columns into the pieces of their IPC messages, without copying them. */
final class BatchWriter {
  private final List<Column> nodes = new ArrayList<>();
  private final List<ByteBuffer> buffers = new ArrayList<>();
  private final List<Long> viewBuffers = new ArrayList<>();
  private final List<ByteBuffer> pieces;
  private final int[] dictionaries;

  private BatchWriter(List<ByteBuffer> pieces, int[] dictionaries) {
    this.pieces = pieces;
    this.dictionaries = dictionaries;
  }

  /** Adds the dictionary messages and the batch. Each piece is to be padded to the alignment. */
  static void write(Batch batch, List<ByteBuffer> pieces) {
    BatchWriter writer = new BatchWriter(pieces, new int[1]);
    batch.columns().forEach(writer::add);
    writer.finish(batch.rows(), -1);
  }

  private void add(Column column) {
    nodes.add(column);
    if (column.layout.kind().hasValidity) {
      buffers.add(column.nullCount() == 0 ? GrowableBuffer.NONE : column.validity);
    }
    Collections.addAll(buffers, column.buffers);
    if (column.layout.kind() == BufferLayout.Kind.VIEW) {
      viewBuffers.add(column.buffers.length - 1L);
    }
    column.children().forEach(this::add);
    if (column.dictionary != null) {
      BatchWriter values = new BatchWriter(pieces, dictionaries);
      values.add(column.dictionary);
      values.finish(column.dictionary.length(), dictionaries[0]++);
    }
  }

  private void finish(int rows, long dictionaryId) {
    var out = new FlatBufferBuilder(160 + 16 * (nodes.size() + buffers.size()));
    RecordBatch.startNodesVector(out, nodes.size());
    for (Column node : nodes.reversed()) {
      FieldNode.createFieldNode(out, node.length(), node.nullCount());
    }
    int nodeVector = out.endVector();

    long bodyBytes = 0;
    for (ByteBuffer buffer : buffers) {
      bodyBytes += IpcMessage.align(buffer.limit());
    }
    long offset = bodyBytes;
    RecordBatch.startBuffersVector(out, buffers.size());
    for (ByteBuffer buffer : buffers.reversed()) {
      offset -= IpcMessage.align(buffer.limit());
      Buffer.createBuffer(out, offset, buffer.limit());
    }
    int bufferVector = out.endVector();

    int viewVector =
        viewBuffers.isEmpty()
            ? 0
            : RecordBatch.createVariadicBufferCountsVector(
                out, com.google.common.primitives.Longs.toArray(viewBuffers));
    int table = RecordBatch.createRecordBatch(out, rows, nodeVector, bufferVector, 0, viewVector);
    byte type = MessageHeader.RecordBatch;
    if (dictionaryId >= 0) {
      table = DictionaryBatch.createDictionaryBatch(out, dictionaryId, table, false);
      type = MessageHeader.DictionaryBatch;
    }
    pieces.add(ByteBuffer.wrap(IpcMessage.frame(out, type, table, bodyBytes)));
    pieces.addAll(buffers);
  }
}
