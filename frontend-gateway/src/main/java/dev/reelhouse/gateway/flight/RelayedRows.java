package dev.reelhouse.gateway.flight;

import com.google.common.collect.Iterators;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc.CatalogServiceBlockingStub;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.catalog.ResolvedEntry;
import dev.reelhouse.proto.cloud.GetTableSchemaRequest;
import dev.reelhouse.proto.cloud.ScanTableRequest;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.flight.FlightData;
import dev.reelhouse.proto.rows.ReadChangesCall;
import dev.reelhouse.proto.rows.RowsServiceGrpc;
import dev.reelhouse.proto.rows.RowsServiceGrpc.RowsServiceBlockingStub;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Replies;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Iterator;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;
import tools.jackson.databind.node.ObjectNode;

/** The rows that another service makes: those of a table, and a dataset's changes. */
@Component
final class RelayedRows {
  private final Entries entries;
  private final CatalogServiceBlockingStub catalog;
  private final RowsServiceBlockingStub registry;

  RelayedRows(Entries entries, InternalChannels channels) {
    this.entries = entries;
    catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
    registry = RowsServiceGrpc.newBlockingStub(channels.registry());
  }

  private record Relay(Command command, Schema schema, Supplier<Iterator<Batch>> batches)
      implements RowSource {
    @Override
    public List<ObjectNode> endpoints() {
      return List.of(command.copy());
    }

    @Override
    public void read(Replies<FlightData> replies) {
      batches.get().forEachRemaining(batch -> RowSource.send(batch, replies));
    }
  }

  RowSource changes(Command command) {
    command.allow("A query with op 'changes'", "dataset dataset_id op after revision follow");
    command.allowOneOf("after", "revision");
    ReadChangesCall.Builder call = ReadChangesCall.newBuilder().setFollow(command.flag("follow"));
    if (command.has("after")) {
      call.setEventId(command.count("after", 0));
    } else if (command.has("revision")) {
      call.setRevision(command.count("revision", 0));
    }
    call.setEntry(entries.resolveDataset(command.dataset()).getHandle());
    Iterator<Batch> batches =
        Iterators.transform(registry.readChanges(call.build()), Dataframes::decode);
    return new Relay(command, batches.next().schema(), () -> batches);
  }

  RowSource table(Command command) {
    command.allow("A query of a table", "table columns where");
    Filter filter = Filter.parse(command.text("where", ""));
    String table = command.text("table");
    ResolvedEntry entry = entries.resolve(EntryRef.newBuilder().setName(table).build());
    if (entry.hasHandle()) {
      throw ReelhouseException.notFound("'" + table + "' is a dataset, not a table");
    }
    EntryId id = entry.getDetails().getId();
    Schema stored =
        Dataframes.decode(
            catalog
                .getTableSchema(GetTableSchemaRequest.newBuilder().setTableId(id).build())
                .getSchema());
    BitSet _ = filter.matches(new BatchBuilder(stored).build());
    List<String> names = command.texts("columns");
    Schema schema =
        names == null
            ? stored
            : new Schema(names.stream().map(name -> field(stored, name)).toList());
    var scan = ScanTableRequest.newBuilder().setTableId(id).build();
    return new Relay(
        command,
        schema,
        () ->
            Iterators.transform(
                catalog.scanTable(scan),
                part -> select(Dataframes.decode(part.getDataframePart()), filter, schema)));
  }

  private static Field field(Schema table, String name) {
    return table.getFields().stream()
        .filter(field -> field.getName().equals(name))
        .findFirst()
        .orElseThrow(() -> ReelhouseException.invalid("The table has no column '" + name + "'"));
  }

  private static Batch select(Batch batch, Filter filter, Schema schema) {
    int[] rows = filter.matches(batch).stream().toArray();
    List<Column> columns = new ArrayList<>();
    for (Field field : schema.getFields()) {
      Column column = batch.find(field.getName());
      if (column == null
          || !Fields.describeType(column.field()).equals(Fields.describeType(field))) {
        throw new ReelhouseException(ErrorCode.CONFLICT, "The table's columns changed. Try again");
      }
      if (rows.length < batch.rows()) {
        ColumnBuilder kept = new ColumnBuilder(field);
        if (column.dictionary() instanceof Column labels) {
          IntStream.range(0, labels.length()).forEach(label -> kept.addLabel(labels, label));
        }
        kept.take(column, rows, 0, rows.length);
        column = kept.build();
      }
      columns.add(column);
    }
    return new Batch(schema, rows.length, columns);
  }
}
