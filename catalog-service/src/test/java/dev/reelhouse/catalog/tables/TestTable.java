package dev.reelhouse.catalog.tables;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.Any;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.TestCatalog;
import dev.reelhouse.catalog.entries.EntryFinder;
import dev.reelhouse.catalog.tables.layout.Schemas;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.MaintainTablesCall;
import dev.reelhouse.proto.catalog.WriteTableCall;
import dev.reelhouse.proto.cloud.CreateTableEntryRequest;
import dev.reelhouse.proto.cloud.GetTableSchemaRequest;
import dev.reelhouse.proto.cloud.LanceTable;
import dev.reelhouse.proto.cloud.RegisterTableRequest;
import dev.reelhouse.proto.cloud.ScanTableRequest;
import dev.reelhouse.proto.cloud.TableEntry;
import dev.reelhouse.proto.cloud.TableInsertMode;
import dev.reelhouse.proto.cloud.WriteTableRequest;
import dev.reelhouse.proto.cloud.WriteTableResponse;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.versions.MaintainRequest;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.storage.Location;
import dev.reelhouse.testing.TestS3;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Named;

/** A table, as the gateway would use it. */
record TestTable(TestCatalog catalog, TableEntry entry) {
  static final Field KEY =
      Fields.withMetadata(Fields.required("Key", Fields.INT64), Map.of(Schemas.KEY_MARK, "True"));
  static final Field TEXT = Fields.optional("some text", Fields.UTF8);
  static final Field SCORE = Fields.optional("score", Fields.INT64);
  static final Schema SCHEMA = new Schema(List.of(KEY, TEXT, SCORE));

  static TestTable managed(TestCatalog catalog, Schema schema) {
    return new TestTable(
        catalog, catalog.stub.createTableEntry(creation(schema).build()).getTable());
  }

  static TestTable at(TestCatalog catalog, String url, Schema schema) {
    var request = creation(schema).setProviderDetails(provider(url)).build();
    return new TestTable(catalog, catalog.stub.createTableEntry(request).getTable());
  }

  static TestTable register(TestCatalog catalog, String url) {
    var request =
        RegisterTableRequest.newBuilder()
            .setName(TestCatalog.newName())
            .setProviderDetails(provider(url));
    return new TestTable(catalog, catalog.stub.registerTable(request.build()).getTableEntry());
  }

  static CreateTableEntryRequest.Builder creation(Schema schema) {
    return CreateTableEntryRequest.newBuilder()
        .setName(TestCatalog.newName())
        .setSchema(Dataframes.encode(schema));
  }

  static Any provider(String url) {
    return Any.pack(LanceTable.newBuilder().setTableUrl(url).build(), "");
  }

  static String newLocalUrl() {
    return new Location.File(TestCatalog.ALLOWED.resolve(TestCatalog.newName() + " é%41"))
        .toString();
  }

  /** One table of each kind in each kind of storage. */
  static Stream<Named<TestTable>> ofEveryKind() {
    return Stream.of(
        Named.of("managed on disk", managed(TestCatalog.onDisk(), SCHEMA)),
        Named.of("managed on S3", managed(TestCatalog.onS3(), SCHEMA)),
        Named.of("foreign on disk", at(TestCatalog.onDisk(), newLocalUrl(), SCHEMA)),
        Named.of(
            "foreign on S3",
            at(TestCatalog.onS3(), TestS3.get().newPrefix() + "year=2026+a", SCHEMA)));
  }

  static List<Object> row(Object... values) {
    return Arrays.asList(values);
  }

  static Batch batch(List<Field> fields, List<List<Object>> rows) {
    BatchBuilder batch = new BatchBuilder(new Schema(fields));
    for (List<Object> row : rows) {
      for (int i = 0; i < fields.size(); i++) {
        switch (row.get(i)) {
          case null -> batch.column(i).addNull();
          case Long number -> batch.column(i).addLong(number);
          case byte[] bytes -> batch.column(i).addBytes(bytes);
          case Object text -> batch.column(i).addString((String) text);
        }
      }
    }
    return batch.build();
  }

  /** Rows of {@link #SCHEMA} with these keys. */
  static Batch keys(long... keys) {
    return batch(
        SCHEMA.getFields(),
        LongStream.of(keys).mapToObj(key -> row(key, "row " + key, key)).toList());
  }

  static List<List<Object>> rowsOf(Batch batch) {
    return IntStream.range(0, batch.rows())
        .mapToObj(row -> row(batch.columns().stream().map(column -> column.value(row)).toArray()))
        .toList();
  }

  static WriteTableCall message(TableInsertMode mode, Batch batch) {
    var request =
        WriteTableRequest.newBuilder()
            .setInsertMode(mode)
            .setDataframePart(Dataframes.compress(Ipc.write(batch)));
    return WriteTableCall.newBuilder().setRequest(request).build();
  }

  EntryId id() {
    return entry.getDetails().getId();
  }

  StoredTable stored() {
    return catalog
        .bean(TableStore.class)
        .get(catalog.bean(EntryFinder.class).table(EntryFinder.id(id())).storageId());
  }

  BlockingClientCall<WriteTableCall, WriteTableResponse> startWrite()
      throws InterruptedException, StatusException {
    var call = CatalogServiceGrpc.newBlockingV2Stub(catalog.stub.getChannel()).writeTable();
    call.write(WriteTableCall.newBuilder().setTableId(id()).build());
    return call;
  }

  void write(TableInsertMode mode, Batch... batches) {
    try {
      var call = startWrite();
      for (Batch batch : batches) {
        call.write(message(mode, batch));
      }
      call.halfClose();
      call.read();
    } catch (StatusException e) {
      throw e.getStatus().asRuntimeException();
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  void compact() {
    var call =
        MaintainTablesCall.newBuilder()
            .setTableId(id())
            .setRequest(MaintainRequest.newBuilder().setCompact(true));
    assertThat(catalog.stub.maintainTables(call.build()).getReport().getFailuresList()).isEmpty();
  }

  Schema schema() {
    return Dataframes.decode(
        catalog
            .stub
            .getTableSchema(GetTableSchemaRequest.newBuilder().setTableId(id()).build())
            .getSchema());
  }

  List<Batch> batches() {
    List<Batch> batches = new ArrayList<>();
    catalog
        .stub
        .scanTable(ScanTableRequest.newBuilder().setTableId(id()).build())
        .forEachRemaining(reply -> batches.add(Dataframes.decode(reply.getDataframePart())));
    return batches;
  }

  List<List<Object>> rows() {
    return batches().stream().flatMap(batch -> rowsOf(batch).stream()).toList();
  }

  List<Object> firstColumn() {
    return rows().stream().map(List::getFirst).toList();
  }
}
