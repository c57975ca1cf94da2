package dev.reelhouse.catalog.tables;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.tables.layout.Schemas;
import dev.reelhouse.catalog.tables.worker.CommitIds;
import dev.reelhouse.catalog.tables.worker.LanceCall;
import dev.reelhouse.catalog.tables.worker.TableRef;
import dev.reelhouse.common.ReelhouseException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.FileSystemUtils;

/**
 * Takes a new worker through an append, an upsert and a scan, on a table in its private folder. It
 * loads their classes once, with its start, and not in the first call of each kind.
 */
final class LanceWarmUp {
  private static final Logger LOG = LoggerFactory.getLogger(LanceWarmUp.class);
  private static final Schema SCHEMA =
      new Schema(
          List.of(
              Fields.withMetadata(
                  Fields.optional("id", Fields.INT64), Map.of(Schemas.KEY_MARK, "true")),
              Fields.optional("score", new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE)),
              Fields.optional("label", Fields.UTF8)));

  private final LanceProcess worker;
  private final String uri;
  private final byte[] schema = Ipc.writeSchema(SCHEMA);

  private LanceWarmUp(LanceProcess worker, Path table) {
    this.worker = worker;
    uri = table.toUri().toString();
  }

  /** A worker that fails at this is only slower, so it is kept. */
  static void run(LanceProcess worker) {
    Path table = worker.folder().resolve("warm-up.lance");
    try {
      new LanceWarmUp(worker, table).exercise();
    } catch (ReelhouseException e) {
      LOG.warn("The Lance worker was not warmed up: {}", e.getMessage());
    } finally {
      FileSystemUtils.deleteRecursively(table.toFile());
    }
  }

  private void exercise() {
    long version = call(new LanceCall.Create(new TableRef(uri, Map.of(), 0, 0, null), schema));
    var append = new LanceCall.Insert(at(version), CommitIds.next(), schema, false, List.of());
    version = call(append, rows(5000));
    version = call(new LanceCall.Merge(at(version), CommitIds.next(), schema, true), rows(1000));
    var _ = call(new LanceCall.Scan(at(version), 0, 0, true));
  }

  private <R> R call(LanceCall<R> call, Batch... rows) {
    return worker.call(call, List.of(rows), _ -> {});
  }

  private TableRef at(long version) {
    return new TableRef(
        uri, Map.of(), version, version, new TableRef.PublishedHead(version, schema));
  }

  private static Batch rows(int count) {
    BatchBuilder batch = new BatchBuilder(SCHEMA);
    for (int row = 0; row < count; row++) {
      batch.column(0).addLong(row);
      batch.column(1).addDouble(Math.sin(row));
      batch.column(2).addString("label " + row % 97);
    }
    return batch.build();
  }
}
