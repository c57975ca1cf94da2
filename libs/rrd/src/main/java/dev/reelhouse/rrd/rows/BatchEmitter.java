package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.Schema;

/** Collects rows, and passes them on in batches of about one size. */
final class BatchEmitter {
  BatchBuilder batch;
  private final Schema schema;
  private final QueryMemory reserved;
  private final long batchBytes;
  private final Consumer<Batch> batches;
  private long bytes;

  BatchEmitter(Schema schema, long batchBytes, QueryMemory reserved, Consumer<Batch> batches) {
    this.schema = schema;
    this.reserved = reserved;
    batch = new BatchBuilder(schema);
    // Each column costs a batch some bytes and time, so wide batches are larger.
    this.batchBytes = batchBytes * Math.clamp(schema.getFields().size() / 64, 1, 16);
    this.batches = batches;
  }

  long room() {
    return batchBytes - bytes;
  }

  /** Waits for room for rows of this size, which are about to be added. */
  void expect(long size) {
    reserved.useBatch(bytes + size);
  }

  /** Notes the size of rows that are now complete. */
  void added(long size) {
    bytes += size;
    if (room() <= 0) {
      flush();
    }
  }

  void flush() {
    if (batch.rows() > 0) {
      batches.accept(batch.build());
      if (bytes > 4 * batchBytes) {
        // A builder keeps its buffers.
        batch = new BatchBuilder(schema);
      } else {
        batch.clear();
      }
    }
    bytes = 0;
    reserved.batchSent();
  }
}
