package dev.reelhouse.cli.search;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.DatasetColumns;
import dev.reelhouse.cli.client.ServerUrl;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.cloud.CreateTableEntryRequest;
import dev.reelhouse.proto.cloud.DeleteEntryRequest;
import dev.reelhouse.proto.cloud.IndexConfig;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc.RerunCloudServiceBlockingStub;
import dev.reelhouse.proto.cloud.SearchDatasetRequest;
import dev.reelhouse.proto.cloud.SearchDatasetResponse;
import dev.reelhouse.proto.cloud.TableInsertMode;
import dev.reelhouse.proto.cloud.WriteTableRequest;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.common.ScanParameters;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Protos;
import io.grpc.StatusException;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ArgGroup;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Searches an index, and links each hit to its moment. */
@Command(
    name = "search",
    description = "Find moments in a dataset by text, vector or value.",
    footer = {
      "  reelhouse search droid /log:TextLog:text --text 'gripper slipped'",
      "  reelhouse search droid /camera:embedding --vector - --where 'property:run:score < 3' < query.json",
      "  reelhouse search droid /arm:mode --equals fault --limit 5000 --save faults"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class SearchCommand implements Runnable {
  private static final String URL = "url";

  @Parameters(index = "0", paramLabel = "DATASET", description = "The dataset.")
  String dataset;

  @Parameters(index = "1", paramLabel = "COLUMN", description = "A column that has an index.")
  String column;

  @ArgGroup(multiplicity = "1")
  SearchQuery query;

  @Option(
      names = "--where",
      paramLabel = "FILTER",
      description = "Search only the segments that pass, as in SQL.")
  String where = "";

  @Option(
      names = "--limit",
      paramLabel = "N",
      description = "How many hits (default: ${DEFAULT-VALUE}).")
  int limit = 10;

  @Option(
      names = "--save",
      paramLabel = "TABLE",
      description = "Store the hits as a new table, and do not print them.")
  @Nullable String table;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    if (limit < 0) {
      throw ReelhouseException.invalid("--limit must not be negative");
    }
    try (Client client = options.connect()) {
      RerunCloudServiceBlockingStub server = client.cloud(dataset);
      IndexConfig index = IndexCommand.find(server, column);
      SearchDatasetRequest request =
          query
              .toRequest(limit, () -> DatasetColumns.of(server).component(column))
              .setColumn(index.getColumn())
              .setSegmentFilter(where)
              .setScanParameters(ScanParameters.newBuilder().setLimitLen(limit))
              .build();
      Tuid id = Protos.tuid(client.entry(dataset).getId().getId());
      List<Batch> hits = new ArrayList<>();
      String warning = "";
      for (var replies = server.searchDataset(request); replies.hasNext(); ) {
        SearchDatasetResponse reply = replies.next();
        hits.add(withLinks(Dataframes.decode(reply.getData()), client.url(), id, index));
        warning = reply.getWarning();
      }
      if (!warning.isEmpty()) {
        // On standard error, so that it also shows with --json and behind a pipe.
        System.err.println("reelhouse: " + Output.harmless(warning));
      }
      if (table == null) {
        print(hits);
      } else {
        save(client, table, hits);
      }
    }
  }

  private static Batch withLinks(Batch hits, ServerUrl server, Tuid datasetId, IndexConfig index) {
    String timeline = index.getTimeIndex().getTimeline().getName();
    ColumnBuilder links = new ColumnBuilder(Fields.required(URL, Fields.UTF8));
    for (int row = 0; row < hits.rows(); row++) {
      String segment = column(hits, "rerun_segment_id").getString(row);
      Object time = time(column(hits, "timepoint"), row);
      links.addString(server.momentLink(datasetId, segment, timeline, time));
    }
    List<Column> columns = new ArrayList<>(hits.columns());
    columns.add(links.build());
    return Batch.of(hits.rows(), columns);
  }

  /** A time as the viewer reads it: a count, seconds with an {@code s}, or ISO 8601. */
  private static Object time(Column times, int row) {
    long time = times.getLong(row);
    return switch (times.field().getType()) {
      case ArrowType.Timestamp _ -> Nanos.toInstant(time).toString();
      case ArrowType.Duration _ ->
          BigDecimal.valueOf(time, 9).stripTrailingZeros().toPlainString() + "s";
      default -> time;
    };
  }

  private void print(List<Batch> hits) {
    List<Map<String, @Nullable Object>> rows = new ArrayList<>();
    String score = query.vector == null ? "score" : "distance";
    for (Batch batch : hits) {
      for (int row = 0; row < batch.rows(); row++) {
        Map<String, @Nullable Object> hit =
            Output.row(
                "segment",
                column(batch, "rerun_segment_id").getString(row),
                "time",
                time(column(batch, "timepoint"), row),
                "instance",
                column(batch, "instance_id").getLong(row),
                score,
                (float) column(batch, "_" + score).getDouble(row));
        if (query.vector == null) {
          hit.put("value", column(batch, "instance").value(row));
        }
        hit.put(URL, column(batch, URL).getString(row));
        rows.add(hit);
      }
    }
    options.output().table(rows);
    if (rows.isEmpty()) {
      options.output().note("No hits");
    }
  }

  private void save(Client client, String name, List<Batch> hits) {
    var create =
        CreateTableEntryRequest.newBuilder()
            .setName(name)
            .setSchema(Dataframes.encode(hits.getFirst().schema()));
    EntryId id = client.cloud().createTableEntry(create.build()).getTable().getDetails().getId();
    try {
      var write = RerunCloudServiceGrpc.newBlockingV2Stub(client.channel(name)).writeTable();
      for (Batch batch : hits) {
        write.write(
            WriteTableRequest.newBuilder()
                .setInsertMode(TableInsertMode.TABLE_INSERT_MODE_APPEND)
                .setDataframePart(Dataframes.encode(batch))
                .build());
      }
      write.halfClose();
      write.read();
    } catch (StatusException e) {
      client.cloud().deleteEntry(DeleteEntryRequest.newBuilder().setId(id).build());
      throw e.getStatus().asRuntimeException();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new ReelhouseException(ErrorCode.CANCELLED, "Interrupted while saving the hits", e);
    }
    long count = hits.stream().mapToLong(Batch::rows).sum();
    String link = client.url().entryLink(Protos.tuid(id.getId()));
    options
        .output()
        .result(
            "Saved " + Output.count(count, "hit") + " as table " + name + ": " + link,
            Output.row("table", name, "hits", count, URL, link));
  }

  private static Column column(Batch batch, String name) {
    return requireNonNull(batch.find(name));
  }
}
