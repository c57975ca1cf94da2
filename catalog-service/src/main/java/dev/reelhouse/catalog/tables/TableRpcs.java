package dev.reelhouse.catalog.tables;

import com.google.common.collect.Iterators;
import com.google.common.collect.PeekingIterator;
import com.google.protobuf.Any;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.catalog.CatalogEndpoints;
import dev.reelhouse.catalog.entries.Catalog;
import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.catalog.entries.EntryFinder;
import dev.reelhouse.catalog.entries.Kind;
import dev.reelhouse.catalog.tables.layout.Schemas;
import dev.reelhouse.catalog.tables.worker.LanceCall;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.RestoreTableCall;
import dev.reelhouse.proto.catalog.TableHistoryCall;
import dev.reelhouse.proto.catalog.WriteTableCall;
import dev.reelhouse.proto.cloud.CreateTableEntryRequest;
import dev.reelhouse.proto.cloud.CreateTableEntryResponse;
import dev.reelhouse.proto.cloud.GetTableSchemaRequest;
import dev.reelhouse.proto.cloud.GetTableSchemaResponse;
import dev.reelhouse.proto.cloud.LanceTable;
import dev.reelhouse.proto.cloud.ReadTableEntryRequest;
import dev.reelhouse.proto.cloud.ReadTableEntryResponse;
import dev.reelhouse.proto.cloud.RegisterTableRequest;
import dev.reelhouse.proto.cloud.RegisterTableResponse;
import dev.reelhouse.proto.cloud.ScanTableRequest;
import dev.reelhouse.proto.cloud.ScanTableResponse;
import dev.reelhouse.proto.cloud.SystemTable;
import dev.reelhouse.proto.cloud.SystemTableKind;
import dev.reelhouse.proto.cloud.TableEntry;
import dev.reelhouse.proto.cloud.TableInsertMode;
import dev.reelhouse.proto.cloud.UpdateTableEntryRequest;
import dev.reelhouse.proto.cloud.UpdateTableEntryResponse;
import dev.reelhouse.proto.cloud.WriteTableRequest;
import dev.reelhouse.proto.cloud.WriteTableResponse;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.versions.DatasetHistory;
import dev.reelhouse.proto.versions.GetHistoryRequest;
import dev.reelhouse.proto.versions.RevisionSummary;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.Location;
import java.util.Iterator;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** The calls about tables. */
@Component
final class TableRpcs implements CatalogEndpoints {
  /** The one alias that the gateway's {@code GetStorageLocations} gives out. */
  private static final String STORAGE_ALIAS = "default";

  private final EntryFinder entries;
  private final Catalog catalog;
  private final Tables tables;
  private final TableStore store;
  private final LanceSessions lance;
  private final TableHistory history;
  private final LabelOrders labelOrders;
  private final TableWrites writes;
  private final EntriesTable entriesTable;

  TableRpcs(
      EntryFinder entries,
      Catalog catalog,
      Tables tables,
      TableStore store,
      LanceSessions lance,
      TableHistory history,
      LabelOrders labelOrders,
      TableWrites writes,
      EntriesTable entriesTable) {
    this.entries = entries;
    this.catalog = catalog;
    this.tables = tables;
    this.store = store;
    this.lance = lance;
    this.history = history;
    this.labelOrders = labelOrders;
    this.writes = writes;
    this.entriesTable = entriesTable;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs
        .unary(CatalogServiceGrpc.getCreateTableEntryMethod(), this::create)
        .unary(CatalogServiceGrpc.getRegisterTableMethod(), this::register)
        .unary(CatalogServiceGrpc.getReadTableEntryMethod(), this::read)
        .unary(CatalogServiceGrpc.getUpdateTableEntryMethod(), this::update)
        .unary(CatalogServiceGrpc.getGetTableSchemaMethod(), this::schema)
        .unary(CatalogServiceGrpc.getGetTableHistoryMethod(), this::history)
        .unary(CatalogServiceGrpc.getRestoreTableMethod(), this::restore)
        .stream(CatalogServiceGrpc.getScanTableMethod(), this::scan)
        .upload(CatalogServiceGrpc.getWriteTableMethod(), this::write);
  }

  private CreateTableEntryResponse create(CreateTableEntryRequest request) {
    if (!request.getSchema().hasArrowSchema()) {
      throw ReelhouseException.invalid("schema is missing");
    }
    if (request.hasStorageLocation() && request.hasProviderDetails()) {
      throw ReelhouseException.invalid("Give storage_location or provider_details, not both");
    }
    if (request.hasStorageLocation() && !request.getStorageLocation().equals(STORAGE_ALIAS)) {
      throw ReelhouseException.invalid(
          "The only storage location is '%s', not '%s'"
              .formatted(STORAGE_ALIAS, request.getStorageLocation()));
    }
    Schema schema = Dataframes.decode(request.getSchema());
    Entry table =
        request.hasProviderDetails()
            ? tables.createAt(request.getName(), schema, location(request.getProviderDetails()))
            : tables.createManaged(request.getName(), schema);
    return CreateTableEntryResponse.newBuilder().setTable(describe(table)).build();
  }

  private RegisterTableResponse register(RegisterTableRequest request) {
    Entry table = tables.register(request.getName(), location(request.getProviderDetails()));
    return RegisterTableResponse.newBuilder().setTableEntry(describe(table)).build();
  }

  private ReadTableEntryResponse read(ReadTableEntryRequest request) {
    return ReadTableEntryResponse.newBuilder().setTable(describe(table(request.getId()))).build();
  }

  private UpdateTableEntryResponse update(UpdateTableEntryRequest request) {
    if (!request.hasTableDetails()) {
      throw ReelhouseException.invalid("table_details is missing");
    }
    Entry table = catalog.updateTable(EntryFinder.id(request.getId()), request.getTableDetails());
    return UpdateTableEntryResponse.newBuilder().setTable(describe(table)).build();
  }

  private GetTableSchemaResponse schema(GetTableSchemaRequest request) {
    Entry table = table(request.getTableId());
    Schema schema =
        table.kind() == Kind.SYSTEM_TABLE
            ? EntriesTable.SCHEMA
            : Schemas.forClients(named(table, () -> open(table).schema()));
    return GetTableSchemaResponse.newBuilder().setSchema(Dataframes.encode(schema)).build();
  }

  private void scan(ScanTableRequest request, Replies<ScanTableResponse> replies) {
    Entry table = table(request.getTableId());
    Consumer<DataframePart> sink =
        part -> replies.send(ScanTableResponse.newBuilder().setDataframePart(part).build());
    if (table.kind() == Kind.SYSTEM_TABLE) {
      entriesTable.scan(sink);
    } else {
      runNamed(
          table,
          () -> {
            LanceSession session = open(table);
            session.scan(
                labelOrders.applying(
                    table.storageId(),
                    session.schema(),
                    stream -> sink.accept(Dataframes.wrap(stream))));
          });
    }
  }

  private WriteTableResponse write(Iterator<WriteTableCall> stream) {
    PeekingIterator<WriteTableCall> calls = Iterators.peekingIterator(stream);
    Entry table = lanceTable(calls.peek().getTableId());
    table.checkNotFrozen();
    if (!calls.peek().hasRequest()) {
      calls.next();
    }
    if (calls.hasNext()) {
      TableInsertMode mode = calls.peek().getRequest().getInsertMode();
      PeekingIterator<Batch> batches =
          Iterators.peekingIterator(
              Iterators.transform(calls, call -> batch(call.getRequest(), mode)));
      runNamed(table, () -> writes.write(table, mode(mode), batches.peek().schema(), batches));
    }
    return WriteTableResponse.getDefaultInstance();
  }

  private DatasetHistory history(TableHistoryCall call) {
    Entry table = lanceTable(call.getTableId());
    GetHistoryRequest request = call.getRequest();
    long before =
        request.hasBefore() && request.getBefore() >= 0 ? request.getBefore() : Long.MAX_VALUE;
    TableHistory.Page page =
        named(table, () -> history.list(table.storageId(), before, request.getLimit()));
    DatasetHistory.Builder reply =
        DatasetHistory.newBuilder().setHead(page.head()).setOldest(page.oldest());
    for (LanceCall.KeptVersion version : page.versions()) {
      reply
          .addRevisionsBuilder()
          .setRevision(version.version())
          .setTime(Protos.timestamp(Nanos.of(version.time())))
          .setChange(page.changes().getOrDefault(version.version(), ""))
          .setRows(version.rows());
    }
    return reply.build();
  }

  private RevisionSummary restore(RestoreTableCall call) {
    Entry table = lanceTable(call.getTableId());
    table.checkNotFrozen();
    TableHistory.Restored restored = named(table, () -> history.restore(table, call.getVersion()));
    return RevisionSummary.newBuilder()
        .setRevision(restored.version())
        .setRows(restored.rows())
        .build();
  }

  private static TableWrites.Mode mode(TableInsertMode mode) {
    return switch (mode) {
      case TABLE_INSERT_MODE_UNSPECIFIED, TABLE_INSERT_MODE_APPEND -> TableWrites.Mode.APPEND;
      case TABLE_INSERT_MODE_OVERWRITE -> TableWrites.Mode.OVERWRITE;
      case TABLE_INSERT_MODE_REPLACE -> TableWrites.Mode.UPSERT;
      case TABLE_INSERT_MODE_UPDATE -> TableWrites.Mode.UPDATE;
      case UNRECOGNIZED -> throw ReelhouseException.invalid("The insert mode is unknown");
    };
  }

  /** Puts the table's name in front of a failure. */
  private static <T> T named(Entry table, Supplier<T> work) {
    try {
      return work.get();
    } catch (ReelhouseException e) {
      throw new ReelhouseException(e.code(), "Table '" + table.name() + "': " + e.getMessage(), e);
    }
  }

  private static void runNamed(Entry table, Runnable work) {
    named(
        table,
        () -> {
          work.run();
          return table;
        });
  }

  private LanceSession open(Entry table) {
    return lance.open(store.get(table.storageId()));
  }

  private Entry lanceTable(EntryId id) {
    Entry table = table(id);
    if (table.kind() == Kind.SYSTEM_TABLE) {
      throw ReelhouseException.invalid(
          "'" + table.name() + "' cannot be written to, and has no versions");
    }
    return table;
  }

  private static Batch batch(WriteTableRequest request, TableInsertMode mode) {
    if (request.getInsertMode() != mode) {
      throw ReelhouseException.invalid("Every message of a write must have the same insert mode");
    }
    return Dataframes.decode(request.getDataframePart());
  }

  private Entry table(EntryId id) {
    return entries.table(EntryFinder.id(id));
  }

  /** Clients compare type URLs exactly, and theirs have no host. */
  private TableEntry describe(Entry table) {
    com.google.protobuf.Message provider =
        table.kind() == Kind.SYSTEM_TABLE
            ? SystemTable.newBuilder().setKind(SystemTableKind.SYSTEM_TABLE_KIND_ENTRIES).build()
            : LanceTable.newBuilder()
                .setTableUrl(store.get(table.storageId()).location() + "/")
                .build();
    return TableEntry.newBuilder()
        .setDetails(table.details())
        .setTableDetails(table.tableDetails())
        .setProviderDetails(Any.pack(provider, ""))
        .build();
  }

  private static Location location(Any provider) {
    try {
      return Location.parse(
          provider.unpack(LanceTable.class).getTableUrl().replaceFirst("(?<=[^/])/$", ""));
    } catch (InvalidProtocolBufferException e) {
      throw new ReelhouseException(
          ErrorCode.INVALID_ARGUMENT, "provider_details must be a LanceTable", e);
    }
  }
}
