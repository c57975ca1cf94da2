package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Batch;
import java.util.Iterator;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.Schema;

/** A query that is ready to run. */
public interface PreparedQuery {
  Schema schema();

  /** Reads segments in their order. A batch is valid only until {@code batches} returns. */
  void read(Iterator<QuerySegment> segments, QueryMemory reserved, Consumer<Batch> batches);
}
