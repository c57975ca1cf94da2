package dev.reelhouse.gateway.flight;

import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc.CatalogServiceBlockingStub;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.cloud.EntryKind;
import dev.reelhouse.proto.cloud.FindEntriesRequest;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.service.InternalChannels;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;
import tools.jackson.databind.node.ObjectNode;

/** The queries that read a whole table, a dataset's static data or one of its timelines. */
@Component
final class FlightListing {
  private final CatalogServiceBlockingStub catalog;
  private final DatasetReads datasets;
  private final RelayedRows feeds;

  FlightListing(InternalChannels channels, DatasetReads datasets, RelayedRows feeds) {
    this.catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
    this.datasets = datasets;
    this.feeds = feeds;
  }

  /** Gives each query on the caller's entries, with the schema of its result. */
  void forEach(BiConsumer<ObjectNode, Schema> queries) {
    FindEntriesRequest.Builder request = FindEntriesRequest.newBuilder();
    request
        .getFilterBuilder()
        .addEntryKinds(EntryKind.ENTRY_KIND_DATASET)
        .addEntryKinds(EntryKind.ENTRY_KIND_TABLE);
    for (EntryDetails entry : catalog.findEntries(request.build()).getEntriesList()) {
      try {
        if (entry.getEntryKind() == EntryKind.ENTRY_KIND_TABLE) {
          ObjectNode query = Command.JSON.createObjectNode().put("table", entry.getName());
          queries.accept(query, tableSchema(query));
        } else {
          addDataset(entry.getName(), queries);
        }
      } catch (StatusRuntimeException e) {
        // An entry may be deleted or renamed meanwhile.
        if (e.getStatus().getCode() != Status.Code.NOT_FOUND) {
          throw e;
        }
      }
    }
  }

  /** A table that cannot be read is listed without columns, and its metadata says why. */
  private Schema tableSchema(ObjectNode query) {
    try {
      return feeds.table(new Command(query)).schema();
    } catch (StatusRuntimeException e) {
      Status status = e.getStatus();
      if (status.getCode() == Status.Code.NOT_FOUND || status.getCode() == Status.Code.CANCELLED) {
        throw e;
      }
      return new Schema(
          List.of(), Map.of("reelhouse:error", String.valueOf(status.getDescription())));
    }
  }

  private void addDataset(String name, BiConsumer<ObjectNode, Schema> queries) {
    ObjectNode statics = Command.JSON.createObjectNode().put("dataset", name);
    RowSource rows = plan(statics);
    queries.accept(statics, rows.schema());
    for (Field field : rows.schema().getFields()) {
      if (Sorbet.kind(field) == Sorbet.Kind.TIME) {
        ObjectNode query = statics.deepCopy().put("index", field.getName());
        queries.accept(query, plan(query.deepCopy().setAll(rows.metadata())).schema());
      }
    }
  }

  /** A schema is the same for any segments, so none is planned. */
  private RowSource plan(ObjectNode query) {
    return datasets.open(new Command(query.deepCopy().set("segments", query.arrayNode())));
  }
}
