package dev.reelhouse.gateway.flight;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.gateway.spans.SpanTables;
import dev.reelhouse.gateway.spans.SpanTables.LabeledSpan;
import dev.reelhouse.proto.catalog.ResolvedEntry;
import dev.reelhouse.proto.labels.LabelsServiceGrpc;
import dev.reelhouse.proto.labels.ReadSpansCall;
import dev.reelhouse.proto.labels.SpanTime;
import dev.reelhouse.rrd.Curation;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.SpanTable;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Protos;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** The actions that save spans: those that a search finds, and those that the caller names. */
@Component
final class SpanActions {
  private final Entries entries;
  private final SignalQueries signals;
  private final SpanTables tables;
  private final LabelsServiceGrpc.LabelsServiceBlockingStub registry;
  private final MemoryAccount held;

  SpanActions(
      Entries entries,
      SignalQueries signals,
      SpanTables tables,
      InternalChannels channels,
      MemoryBudget budget) {
    this.entries = entries;
    this.signals = signals;
    this.tables = tables;
    registry = LabelsServiceGrpc.newBlockingStub(channels.registry());
    held = budget.account("spans to save", budget.workBytes() / 4);
  }

  /** The action {@code save}, which takes a query with op {@code find}. */
  ObjectNode saveFound(Command command) {
    command.allow(
        "The action 'save'",
        "dataset dataset_id revision segments where index condition for table curation label");
    command.allowOneOf("curation", "label");
    Tuid dataset = Protos.tuid(resolve(command).getDetails().getId().getId());
    ObjectNode query = command.copy().put("op", "find").put("dataset_id", dataset.toString());
    query.remove(List.of("table", "curation", "label"));
    SignalQueries.Question search = signals.open(new Command(query));
    String label = command.text("label", command.text("condition"));
    try (Reservation memory = held.empty()) {
      return save(command, dataset, search.schema(), hold(search.batches(), memory), label)
          .put("revision", search.revision());
    }
  }

  /** The action {@code label} with the key {@code spans}. */
  ObjectNode saveNamed(Command command) {
    command.allow(
        "The action 'label' with 'spans'", "dataset dataset_id spans index table curation");
    JsonNode spans = command.get("spans");
    Command.check(spans.isArray() && !spans.isEmpty(), "spans", "a list of spans");
    ReadSpansCall.Builder call = ReadSpansCall.newBuilder().setTimeline(command.text("index", ""));
    for (JsonNode each : spans) {
      Command.check(each.isObject(), "spans", "objects with 'segment', 'start', 'end' and 'label'");
      Command span = new Command((ObjectNode) each);
      span.allow("A span", "segment start end label");
      call.addSpansBuilder()
          .setSegmentId(span.text("segment"))
          .setStart(time(span, "start"))
          .setEnd(time(span, "end"))
          .setLabel(command.has("curation") ? "" : span.text("label"));
    }
    ResolvedEntry dataset = resolve(command);
    call.setEntry(dataset.getHandle()).setNeedsLabels(!command.has("curation"));
    Batch read = Dataframes.decode(registry.readSpans(call.build()));
    Tuid id = Protos.tuid(dataset.getDetails().getId().getId());
    return save(command, id, read.schema(), List.of(read), "");
  }

  private static SpanTime.Builder time(Command span, String key) {
    return span.get(key).isString()
        ? SpanTime.newBuilder().setText(span.text(key))
        : SpanTime.newBuilder().setCount(Command.time(key, span.get(key)));
  }

  private ResolvedEntry resolve(Command command) {
    command.allowOneOf("table", "curation");
    AuditLog.note("entry", command.text(command.has("dataset_id") ? "dataset_id" : "dataset"));
    return entries.resolveDataset(command.dataset());
  }

  /** A curation states its size before its rows, and a search that fails must save nothing. */
  private static List<Batch> hold(Iterator<Batch> found, Reservation memory) {
    List<Batch> batches = new ArrayList<>();
    found.forEachRemaining(
        batch -> {
          long bytes = batch.columns().stream().mapToLong(c -> c.byteSize(0, c.length())).sum();
          memory.resize(memory.bytes() + bytes);
          batches.add(batch);
        });
    return batches;
  }

  /** {@code label} is for batches that have no such column. */
  private ObjectNode save(
      Command command, Tuid dataset, Schema schema, List<Batch> batches, String label) {
    Timeline timeline =
        Timeline.of(
            requireNonNull(schema.getCustomMetadata().get("index")), schema.findField("start"));
    long count = batches.stream().mapToLong(Batch::rows).sum();
    Iterator<LabeledSpan> spans =
        Iterators.concat(Iterators.transform(batches.iterator(), batch -> spans(batch, label)));
    String table;
    if (command.has("curation")) {
      Curation curation = new Curation(dataset, command.text("curation"));
      table = curation.tableName();
      tables.save(curation, timeline, count, spans);
    } else {
      table = command.text("table", SpanTable.defaultName(dataset));
      tables.add(new SpanTable(table, timeline), spans);
    }
    return Command.JSON
        .createObjectNode()
        .put("table", table)
        .put("spans", count)
        .put("index", timeline.name());
  }

  private static Iterator<LabeledSpan> spans(Batch batch, String label) {
    List<Column> columns = batch.columns();
    Column labels = batch.find("label");
    return IntStream.range(0, batch.rows())
        .mapToObj(
            row ->
                new LabeledSpan(
                    columns.get(0).getString(row),
                    columns.get(1).getLong(row),
                    columns.get(2).getLong(row),
                    labels == null ? label : labels.getString(row)))
        .iterator();
  }
}
