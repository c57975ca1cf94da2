package dev.reelhouse.cli.export;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.output.ParquetOutput;
import dev.reelhouse.rrd.SpanTable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.Set;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Writes the rows that the dataset's span table has for the exported segments, if there are any.
 */
record SpanExport(ExportSource source, ExportFolder folder) {
  void write() throws IOException {
    FlightCalls.Answer table = source.spanTable();
    if (table == null) {
      return;
    }
    Set<String> segments = Set.copyOf(source.segments);
    Schema schema = table.schema();
    Path stream = folder.scratch.resolve("spans.arrows");
    for (Iterator<Batch> batches = table.batches(); batches.hasNext(); ) {
      Batch batch = batches.next();
      Column ids = batch.find(SpanTable.SEGMENT);
      BatchBuilder kept = new BatchBuilder(schema);
      for (int row = 0; ids != null && row < batch.rows(); row++) {
        if (ids.value(row) instanceof String id && segments.contains(id)) {
          kept.append(batch, row, row + 1);
        }
      }
      if (kept.rows() > 0) {
        EntityTable.append(stream, kept.build());
      }
    }
    if (!Files.exists(stream)) {
      return;
    }
    try (ParquetOutput parquet = new ParquetOutput(folder.scratch)) {
      var _ = folder.publishTable(parquet, stream, schema, "spans");
    }
  }
}
