package dev.reelhouse.catalog.tables.worker;

import com.google.common.collect.Iterables;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.tables.layout.Schemas;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.BitVectorHelper;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.message.ArrowDictionaryBatch;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Schema;

/** Batches for Lance to read, copied one at a time from the heap into native memory. */
final class BatchStream extends ArrowStreamReader {
  /** Lance needs this much for decimals, and IPC gives only 8. */
  private static final int DECIMAL_ALIGNMENT = 16;

  private final boolean hasDecimals;

  BatchStream(Schema schema, List<Batch> batches, BufferAllocator allocator) {
    super(new Pieces(schema, batches), allocator);
    hasDecimals =
        Schemas.anyField(schema.getFields(), field -> field.getType() instanceof ArrowType.Decimal);
  }

  @Override
  protected void loadRecordBatch(ArrowRecordBatch batch) {
    if (hasDecimals) {
      // The batch releases whatever is in this list when it is closed.
      batch.getBuffers().replaceAll(this::aligned);
    }
    super.loadRecordBatch(batch);
  }

  /** Lance fails on a dictionary without values, so such a one gets a value that no row uses. */
  @Override
  protected void loadDictionary(ArrowDictionaryBatch batch) {
    FieldVector values =
        Objects.requireNonNull(dictionaries.get(batch.getDictionaryId())).getVector();
    super.loadDictionary(batch);
    if (values.getValueCount() == 0) {
      values.allocateNew();
      BitVectorHelper.setBit(values.getValidityBuffer(), 0);
      values.setValueCount(1);
    }
  }

  private ArrowBuf aligned(ArrowBuf buffer) {
    if (buffer.memoryAddress() % DECIMAL_ALIGNMENT == 0 || buffer.capacity() == 0) {
      return buffer;
    }
    try (buffer) {
      ArrowBuf copy = allocator.buffer(buffer.capacity());
      copy.setBytes(0, buffer, 0, buffer.capacity());
      return copy.writerIndex(buffer.writerIndex());
    }
  }

  /** An IPC stream that is read straight out of the columns' own buffers. */
  private static final class Pieces implements ReadableByteChannel, MemoryChannel {
    private final Iterator<ByteBuffer> rest;
    private ByteBuffer current;

    Pieces(Schema schema, List<Batch> batches) {
      current = ByteBuffer.wrap(Ipc.header(schema));
      rest = Iterables.concat(Iterables.transform(batches, Ipc::pieces)).iterator();
    }

    @Override
    public int read(ByteBuffer target) {
      while (!current.hasRemaining()) {
        if (!rest.hasNext()) {
          return -1;
        }
        current = rest.next();
      }
      int count = Math.min(current.remaining(), target.remaining());
      target.put(current.slice(current.position(), count));
      current.position(current.position() + count);
      return count;
    }
  }
}
