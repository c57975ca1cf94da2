package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Batch;
import java.util.Iterator;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.Schema;

/** An answer that has a schema and no rows. */
public record SchemaOnly(Schema schema) implements PreparedQuery {
  @Override
  public void read(
      Iterator<QuerySegment> segments, QueryMemory reserved, Consumer<Batch> batches) {}
}
