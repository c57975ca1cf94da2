package dev.reelhouse.cli.export;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Sets;
import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.cloud.GetTableSchemaRequest;
import dev.reelhouse.proto.common.Compression;
import dev.reelhouse.proto.flight.FlightInfo;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.logmsg.Encoding;
import dev.reelhouse.rrd.Curation;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.SpanTable;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The segments that an export reads, all at one revision, and a curation's spans of them. */
final class ExportSource {
  static final String SEGMENT = "rerun_segment_id";

  /** Both ends are included. */
  record TimeSpan(long start, long end) {
    static final TimeSpan ALL = new TimeSpan(Long.MIN_VALUE + 1, Long.MAX_VALUE);

    List<Long> ends() {
      return List.of(start, end);
    }
  }

  interface ChunkVisitor {
    void visit(ArrowMsg chunk) throws IOException;
  }

  final String dataset;
  final String datasetId;
  final long revision;
  final List<String> segments = new ArrayList<>();
  final boolean hasLiveParts;

  /** The timeline of the spans, if there is a curation. */
  final @Nullable String curationIndex;

  private final Client client;
  private final Map<String, List<TimeSpan>> spans = new TreeMap<>();

  ExportSource(Client client, Map<String, @Nullable Object> choice, @Nullable String curation) {
    this.client = client;
    dataset = String.valueOf(choice.get("dataset"));
    choice.put("op", "stats");
    FlightInfo info = FlightCalls.info(client, choice);
    JsonNode pin = JsonMapper.shared().readTree(info.getAppMetadata().newInput());
    datasetId = pin.path("dataset_id").asString();
    revision = pin.path("revision").asLong();
    hasLiveParts = pin.has("live_version");
    if (hasLiveParts) {
      // A segment that so far has only the parts of a live stream is in no revision.
      choice.put("revision", revision);
      info = FlightCalls.info(client, choice);
    }
    for (var endpoint : info.getEndpointList()) {
      JsonNode ticket = JsonMapper.shared().readTree(endpoint.getTicket().getTicket().newInput());
      ticket.path("segments").forEach(id -> segments.add(id.asString()));
    }
    if (choice.get("segments") instanceof List<?> named && choice.get("where") == null) {
      for (Object id : Sets.difference(Set.copyOf(named), Set.copyOf(segments))) {
        throw ReelhouseException.notFound("'%s' has no segment '%s'".formatted(dataset, id));
      }
    }
    curationIndex = curation == null ? null : readCuration(curation);
    if (segments.isEmpty()) {
      throw ReelhouseException.notFound("No segment of '" + dataset + "' is chosen");
    }
  }

  private String readCuration(String tag) {
    String table = new Curation(Tuid.parse(datasetId), tag).tableName();
    GetTableSchemaRequest request;
    try {
      request = GetTableSchemaRequest.newBuilder().setTableId(client.entry(table).getId()).build();
    } catch (StatusRuntimeException | ReelhouseException e) {
      if (e instanceof StatusRuntimeException call
          && call.getStatus().getCode() != io.grpc.Status.Code.NOT_FOUND) {
        throw e;
      }
      throw ReelhouseException.notFound("'%s' has no curation '%s'".formatted(dataset, tag));
    }
    Schema schema = Dataframes.decode(client.cloud().getTableSchema(request).getSchema());
    FlightCalls.get(client, Output.row("table", table))
        .forEachRow(
            row -> {
              if (!(row.apply("segment_id") instanceof String segment
                  && row.apply("start") instanceof Long start
                  && row.apply("end") instanceof Long end
                  && start <= end)) {
                throw ReelhouseException.damaged(
                    "Curation '" + tag + "' has a row that is no span");
              }
              spans.computeIfAbsent(segment, _ -> new ArrayList<>()).add(new TimeSpan(start, end));
            });
    // The SDK makes the table first, and a save that was cut off leaves it short.
    String rows = Integer.toString(spans.values().stream().mapToInt(List::size).sum());
    String stated = schema.getCustomMetadata().getOrDefault("rerun:curation:num_rows", rows);
    if (!stated.equals(rows)) {
      throw ReelhouseException.damaged(
          "Curation '%s' has %s spans, and was saved with %s".formatted(tag, rows, stated));
    }
    spans.values().forEach(list -> list.sort(Comparator.comparingLong(TimeSpan::start)));
    segments.removeIf(segment -> !spans.containsKey(segment));
    return schema.getCustomMetadata().getOrDefault("index_name", "");
  }

  List<TimeSpan> spans(String segment) {
    return spans.getOrDefault(segment, List.of(TimeSpan.ALL));
  }

  /** The table that the SDK's {@code SpanTable} opens by default, as it is now, if there is one. */
  FlightCalls.@Nullable Answer spanTable() {
    try {
      return FlightCalls.get(
          client, Output.row("table", SpanTable.defaultName(Tuid.parse(datasetId))));
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() == io.grpc.Status.Code.NOT_FOUND) {
        return null;
      }
      throw e;
    }
  }

  String selectionDigest() {
    byte[] selection = JsonMapper.shared().writeValueAsBytes(List.of(segments, spans));
    return Hashing.sha256().hashBytes(selection).toString();
  }

  /** Queries some segments, with more keys given as name, value, name, value. */
  FlightCalls.Answer query(List<String> ids, @Nullable Object... keys) {
    Map<String, @Nullable Object> query = Output.row(keys);
    query.putAll(
        Output.row(
            "dataset", dataset, "dataset_id", datasetId, "revision", revision, "segments", ids));
    return FlightCalls.get(client, query);
  }

  /** The dataset's timelines and components at the revision. */
  List<Field> fields() {
    FlightCalls.Answer answer = query(List.of(segments.getFirst()), "op", "schema");
    answer.messages().forEachRemaining(_ -> {}); // Lets the call end.
    return answer.schema().getFields();
  }

  void forEachChunk(String segment, ChunkVisitor visitor) throws IOException {
    List<List<Long>> cuts =
        curationIndex == null ? null : spans(segment).stream().map(TimeSpan::ends).toList();
    forEachChunk(
        query(List.of(segment), "op", "chunks", "index", curationIndex, "spans", cuts), visitor);
  }

  /** Visits the answer of the op {@code chunks}. */
  static void forEachChunk(FlightCalls.Answer chunks, ChunkVisitor visitor) throws IOException {
    Iterator<Batch> batches = chunks.batches();
    while (batches.hasNext()) {
      Batch batch = batches.next();
      Column payloads = batch.require("payload", Fields.BINARY);
      Column sizes = requireNonNull(batch.find("uncompressed_size"));
      for (int row = 0; row < batch.rows(); row++) {
        ByteString payload = UnsafeByteOperations.unsafeWrap(payloads.getBytes(row));
        boolean isPlain = sizes.isNull(row);
        visitor.visit(
            ArrowMsg.newBuilder()
                .setEncoding(Encoding.ENCODING_ARROW_IPC)
                .setCompression(
                    isPlain ? Compression.COMPRESSION_NONE : Compression.COMPRESSION_LZ4)
                .setUncompressedSize(isPlain ? payload.size() : sizes.getLong(row))
                .setPayload(payload)
                .build());
      }
    }
  }
}
