package dev.reelhouse.cli.warmup;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.proto.cloud.CreateTableEntryRequest;
import dev.reelhouse.proto.cloud.DeleteEntryRequest;
import dev.reelhouse.proto.cloud.GetTableSchemaRequest;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc;
import dev.reelhouse.proto.cloud.ScanTableRequest;
import dev.reelhouse.proto.cloud.TableInsertMode;
import dev.reelhouse.proto.cloud.WriteTableRequest;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.rrd.Dataframes;
import io.grpc.StatusException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Schema;

/** The calls that the SDK makes on one table. */
final class TableCalls implements AutoCloseable {
  private static final Schema SCHEMA =
      new Schema(
          List.of(
              Fields.withMetadata(
                  Fields.optional("id", Fields.INT64), Map.of("rerun:is_table_index", "true")),
              Fields.optional("score", new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE)),
              Fields.optional("label", Fields.UTF8)));

  private final Client client;
  private final String name;
  private final EntryId id;
  private int rows;

  /** Creates the table. */
  TableCalls(Client client, String name) {
    this.client = client;
    this.name = name;
    var create =
        CreateTableEntryRequest.newBuilder().setName(name).setSchema(Dataframes.encode(SCHEMA));
    id = client.cloud().createTableEntry(create.build()).getTable().getDetails().getId();
  }

  void append(int count) {
    write(TableInsertMode.TABLE_INSERT_MODE_APPEND, rows, count);
    rows += count;
  }

  void upsert(int count) {
    write(TableInsertMode.TABLE_INSERT_MODE_REPLACE, 0, count);
  }

  void scan() {
    var _ =
        client.cloud().getTableSchema(GetTableSchemaRequest.newBuilder().setTableId(id).build());
    var scan = ScanTableRequest.newBuilder().setTableId(id).build();
    client.cloud().scanTable(scan).forEachRemaining(_ -> {});
  }

  @Override
  public void close() {
    var _ = client.cloud().deleteEntry(DeleteEntryRequest.newBuilder().setId(id).build());
  }

  private void write(TableInsertMode mode, int firstId, int count) {
    BatchBuilder batch = new BatchBuilder(SCHEMA);
    for (int row = firstId; row < firstId + count; row++) {
      batch.column(0).addLong(row);
      batch.column(1).addDouble(Math.sin(row));
      batch.column(2).addString("label " + row % 97);
    }
    var request =
        WriteTableRequest.newBuilder()
            .setInsertMode(mode)
            .setDataframePart(Dataframes.encode(batch.build()));
    var call = RerunCloudServiceGrpc.newBlockingV2Stub(client.channel(name)).writeTable();
    try {
      call.write(request.build());
      call.halfClose();
      var _ = call.read();
    } catch (StatusException e) {
      throw e.getStatus().asRuntimeException();
    } catch (InterruptedException e) {
      throw new CancellationException();
    }
  }
}
