package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.Function;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.arrow.vector.types.pojo.Schema;

/** Moves batches between the heap and the native memory in which Lance takes and gives them. */
final class NativeRows {
  static final BufferAllocator ALLOCATOR = new RootAllocator();

  private NativeRows() {}

  /** Lends batches to Lance as a stream. */
  static <T> T lend(Schema schema, List<Batch> batches, Function<ArrowArrayStream, T> work)
      throws IOException {
    try (ArrowReader reader = new BatchStream(schema, batches, ALLOCATOR);
        ArrowArrayStream stream = ArrowArrayStream.allocateNew(ALLOCATOR)) {
      Data.exportArrayStream(ALLOCATOR, reader, stream);
      return work.apply(stream);
    }
  }

  /** A copy of the reader's current batch. */
  static Batch copy(ArrowReader reader) throws IOException {
    var bytes =
        new ByteArrayOutputStream(Math.toIntExact(bufferBytes(reader) + 4096)) {
          ByteBuffer view() {
            return ByteBuffer.wrap(buf, 0, count);
          }
        };
    try (var writer = new ArrowStreamWriter(reader.getVectorSchemaRoot(), reader, bytes)) {
      writer.writeBatch();
    }
    return Ipc.read(bytes.view());
  }

  /** The size of the reader's current batch, without dictionaries. */
  static long bufferBytes(ArrowReader reader) throws IOException {
    return reader.getVectorSchemaRoot().getFieldVectors().stream()
        .mapToLong(FieldVector::getBufferSize)
        .sum();
  }
}
