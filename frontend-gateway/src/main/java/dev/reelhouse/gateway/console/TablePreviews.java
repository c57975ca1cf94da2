package dev.reelhouse.gateway.console;

import com.google.protobuf.ListValue;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.proto.browse.PreviewTableRequest;
import dev.reelhouse.proto.browse.TablePreview;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.cloud.GetTableSchemaRequest;
import dev.reelhouse.proto.cloud.ScanTableRequest;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.JsonCells;
import dev.reelhouse.service.InternalChannels;
import io.grpc.Context;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.stereotype.Component;

/** Takes a table's columns and first rows out of Arrow. */
@Component
final class TablePreviews {
  private static final int MAX_BYTES = 2_000_000;

  private final CatalogServiceGrpc.CatalogServiceBlockingStub catalog;

  TablePreviews(InternalChannels channels) {
    catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
  }

  TablePreview read(EntryId table, PreviewTableRequest request) {
    int limit = RowLimit.of(request.getLimit());
    var schema =
        catalog.getTableSchema(GetTableSchemaRequest.newBuilder().setTableId(table).build());
    TablePreview.Builder reply = TablePreview.newBuilder();
    for (Field field : Dataframes.decode(schema.getSchema()).getFields()) {
      reply.addColumnsBuilder().setName(field.getName()).setType(field.getType().toString());
    }
    // Closing the context ends the scan.
    try (Context.CancellableContext scan = Context.current().withCancellation()) {
      scan.run(() -> addRows(table, limit, reply));
    }
    return reply.build();
  }

  private void addRows(EntryId table, int limit, TablePreview.Builder reply) {
    var parts = catalog.scanTable(ScanTableRequest.newBuilder().setTableId(table).build());
    long bytes = 0;
    while (parts.hasNext()) {
      Batch batch = Dataframes.decode(parts.next().getDataframePart());
      for (int row = 0; row < batch.rows(); row++) {
        ListValue.Builder cells = ListValue.newBuilder();
        for (Column column : batch.columns()) {
          cells.addValues(JsonCells.of(column, row));
        }
        ListValue values = cells.build();
        bytes += values.getSerializedSize();
        if (reply.addRows(values).getRowsCount() == limit || bytes > MAX_BYTES) {
          return;
        }
      }
    }
  }
}
