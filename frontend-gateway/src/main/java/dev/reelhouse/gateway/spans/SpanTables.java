package dev.reelhouse.gateway.spans;

import com.google.common.collect.Iterators;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.catalog.WriteTableCall;
import dev.reelhouse.proto.cloud.CreateTableEntryRequest;
import dev.reelhouse.proto.cloud.GetTableSchemaRequest;
import dev.reelhouse.proto.cloud.TableInsertMode;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.rrd.Curation;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.SpanTable;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.ClientStreams;
import dev.reelhouse.service.InternalChannels;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Writes spans of a dataset as the tables that the SDK's SpanTable and Curation open. */
@Component
public final class SpanTables {
  /** A span of a segment. Both ends are included. */
  public record LabeledSpan(String segment, long start, long end, String label) {}

  private static final int BATCH_ROWS = 10_000;

  private final Entries entries;
  private final CatalogServiceGrpc.CatalogServiceBlockingStub catalog;

  SpanTables(Entries entries, InternalChannels channels) {
    this.entries = entries;
    catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
  }

  /**
   * Adds spans, which must differ, to a span table that is made if need be. A span that is saved
   * again with the same label replaces itself.
   */
  public void add(SpanTable table, Iterator<LabeledSpan> spans) {
    AuditLog.note("name", table.name());
    EntryId id = find(table.name()).orElseGet(() -> createShared(table));
    Schema stored = schema(id);
    table.check(stored);
    write(
        id,
        stored,
        TableInsertMode.TABLE_INSERT_MODE_REPLACE,
        spans,
        span -> table.row(stored, span.segment, span.start, span.end, span.label));
  }

  /** Saves a new curation of {@code count} spans. A tag is used once, as in the SDK. */
  public void save(Curation curation, Timeline timeline, long count, Iterator<LabeledSpan> spans) {
    AuditLog.note("name", curation.tableName());
    Schema schema = curation.schema(timeline, count);
    EntryId id;
    try {
      id = create(curation.tableName(), schema);
    } catch (StatusRuntimeException e) {
      throw e.getStatus().getCode() == Status.Code.ALREADY_EXISTS
          ? e.getStatus()
              .withDescription(
                  "The dataset has a curation '%s'. Use another tag, or remove table %s"
                      .formatted(curation.tag(), curation.tableName()))
              .asRuntimeException()
          : e;
    }
    write(
        id,
        schema,
        TableInsertMode.TABLE_INSERT_MODE_APPEND,
        spans,
        span -> new Object[] {span.segment, span.start, span.end});
  }

  public Optional<EntryId> find(String table) {
    try {
      var entry = entries.resolve(EntryRef.newBuilder().setName(table).build());
      if (entry.hasHandle()) {
        throw ReelhouseException.invalid("'" + table + "' is a dataset, not a span table");
      }
      return Optional.of(entry.getDetails().getId());
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.NOT_FOUND) {
        throw e;
      }
      return Optional.empty();
    }
  }

  public Schema schema(EntryId table) {
    var request = GetTableSchemaRequest.newBuilder().setTableId(table).build();
    return Dataframes.decode(catalog.getTableSchema(request).getSchema());
  }

  private EntryId createShared(SpanTable table) {
    try {
      return create(table.name(), table.schema());
    } catch (StatusRuntimeException e) {
      // Somebody else may have saved the first span at the same time.
      return find(table.name()).orElseThrow(() -> e);
    }
  }

  private EntryId create(String name, Schema schema) {
    var request =
        CreateTableEntryRequest.newBuilder().setName(name).setSchema(Dataframes.encode(schema));
    return catalog.createTableEntry(request.build()).getTable().getDetails().getId();
  }

  /** One stream is one commit. */
  private void write(
      EntryId table,
      Schema schema,
      TableInsertMode mode,
      Iterator<LabeledSpan> spans,
      Function<LabeledSpan, Object[]> row) {
    if (!spans.hasNext()) {
      return;
    }
    Iterator<WriteTableCall> rows =
        Iterators.transform(
            Iterators.partition(spans, BATCH_ROWS),
            part -> {
              BatchBuilder batch = new BatchBuilder(schema);
              part.forEach(span -> batch.addRow(row.apply(span)));
              WriteTableCall.Builder call = WriteTableCall.newBuilder();
              call.getRequestBuilder()
                  .setInsertMode(mode)
                  .setDataframePart(Dataframes.encode(batch.build()));
              return call.build();
            });
    WriteTableCall first = WriteTableCall.newBuilder().setTableId(table).build();
    var _ =
        ClientStreams.send(
            catalog.getChannel(),
            CatalogServiceGrpc.getWriteTableMethod(),
            Iterators.concat(List.of(first).iterator(), rows));
  }
}
