package dev.reelhouse.cli.signals;

import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import com.google.common.hash.Hashing;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.cloud.CreateTableEntryRequest;
import dev.reelhouse.proto.cloud.GetTableSchemaRequest;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc;
import dev.reelhouse.proto.cloud.TableInsertMode;
import dev.reelhouse.proto.cloud.WriteTableRequest;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.SpanTable;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.ClientStreams;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** Writes spans of a dataset as the tables that the SDK's SpanTable and Curation open. */
public final class SpanTables {
  /** A span of a segment. Both ends are included. */
  public record LabeledSpan(String segment, long start, long end, String label) {}

  private static final int BATCH_ROWS = 10_000;

  private final Client client;
  private final Tuid dataset;
  private final Timeline timeline;

  public SpanTables(Client client, Tuid dataset, Timeline timeline) {
    this.client = client;
    this.dataset = dataset;
    this.timeline = timeline;
  }

  /**
   * Adds spans to a span table, which is made if need be, and returns its name. A span that is
   * saved again with the same label replaces itself.
   *
   * @param table null for the one that the SDK opens by default
   */
  public String addSpans(@Nullable String table, List<LabeledSpan> spans) {
    String name = table == null ? SpanTable.defaultName(dataset) : table;
    SpanTable layout = new SpanTable(name, timeline);
    EntryId id;
    try {
      id = create(name, layout.schema());
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.ALREADY_EXISTS) {
        throw e;
      }
      id = client.entry(name).getId();
    }
    var request = GetTableSchemaRequest.newBuilder().setTableId(id).build();
    Schema stored = Dataframes.decode(client.cloud().getTableSchema(request).getSchema());
    layout.check(stored);
    write(
        name,
        stored,
        TableInsertMode.TABLE_INSERT_MODE_REPLACE,
        spans.stream().distinct().toList(),
        span -> layout.row(stored, span.segment, span.start, span.end, span.label));
    return name;
  }

  /** Saves a new curation, and returns its table's name. A tag is used once, as in the SDK. */
  public String saveCuration(String tag, List<LabeledSpan> spans) {
    if (tag.isBlank()) {
      throw ReelhouseException.invalid("A curation's tag must not be empty");
    }
    String name = curationTable(dataset, tag);
    ObjectNode type = JsonMapper.shared().createObjectNode().put("kind", timeline.kind().label());
    if (timeline.kind() == Timeline.Kind.TIMESTAMP) {
      type.putNull("timezone");
    }
    Schema schema =
        new Schema(
            List.of(
                Fields.optional("segment_id", Fields.UTF8),
                Fields.optional("start", timeline.kind().type()),
                Fields.optional("end", timeline.kind().type())),
            Map.of(
                "manifest_format_version", "3",
                "dataset_id", dataset.toString(),
                "index_name", timeline.name(),
                "index_type", type.toString(),
                "rerun:curation:tag", tag,
                "rerun:curation:num_rows", Integer.toString(spans.size())));
    try {
      create(name, schema);
    } catch (StatusRuntimeException e) {
      throw e.getStatus().getCode() == Status.Code.ALREADY_EXISTS
          ? e.getStatus()
              .withDescription(
                  "The dataset has a curation '%s'. Use another tag, or remove table %s"
                      .formatted(tag, name))
              .asRuntimeException()
          : e;
    }
    write(
        name,
        schema,
        TableInsertMode.TABLE_INSERT_MODE_APPEND,
        spans,
        span -> new Object[] {span.segment, span.start, span.end});
    return name;
  }

  /** The name of the table in which the SDK keeps a curation. */
  public static String curationTable(Tuid dataset, String tag) {
    return ("curation_" + dataset + "_" + sha256(tag)).toLowerCase(Locale.ROOT);
  }

  private static String sha256(String text) {
    return Hashing.sha256().hashString(text, StandardCharsets.UTF_8).toString();
  }

  private EntryId create(String name, Schema schema) {
    var request =
        CreateTableEntryRequest.newBuilder().setName(name).setSchema(Dataframes.encode(schema));
    return client.cloud().createTableEntry(request.build()).getTable().getDetails().getId();
  }

  /** One stream is one commit. */
  private void write(
      String table,
      Schema schema,
      TableInsertMode mode,
      List<LabeledSpan> spans,
      Function<LabeledSpan, Object[]> row) {
    if (spans.isEmpty()) {
      return;
    }
    ClientStreams.send(
        client.channel(table),
        RerunCloudServiceGrpc.getWriteTableMethod(),
        Iterators.transform(
            Lists.partition(spans, BATCH_ROWS).iterator(),
            part -> {
              BatchBuilder batch = new BatchBuilder(schema);
              part.forEach(span -> batch.addRow(row.apply(span)));
              return WriteTableRequest.newBuilder()
                  .setInsertMode(mode)
                  .setDataframePart(Dataframes.encode(batch.build()))
                  .build();
            }));
  }
}
