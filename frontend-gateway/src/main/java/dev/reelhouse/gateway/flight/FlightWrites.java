package dev.reelhouse.gateway.flight;

import com.google.common.collect.Iterators;
import com.google.common.collect.PeekingIterator;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.flight.Action;
import dev.reelhouse.proto.flight.ActionType;
import dev.reelhouse.proto.flight.FlightData;
import dev.reelhouse.proto.flight.FlightDescriptor;
import dev.reelhouse.proto.flight.PutResult;
import dev.reelhouse.proto.flight.Result;
import dev.reelhouse.proto.labels.LabelsServiceGrpc;
import dev.reelhouse.proto.labels.SetLabelsReport;
import dev.reelhouse.proto.rows.CollectRowsCall;
import dev.reelhouse.proto.rows.OptimizeCall;
import dev.reelhouse.proto.rows.PutRowsCall;
import dev.reelhouse.proto.rows.PutRowsReport;
import dev.reelhouse.proto.rows.RewriteReport;
import dev.reelhouse.proto.rows.RowsServiceGrpc;
import dev.reelhouse.proto.rows.RowsServiceGrpc.RowsServiceBlockingStub;
import dev.reelhouse.service.ClientStreams;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Replies;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.util.Iterator;
import java.util.Optional;
import org.springframework.stereotype.Component;
import tools.jackson.databind.node.ObjectNode;

/** Passes uploads of rows, and the actions that rewrite layers, on to the registry. */
@Component
final class FlightWrites {
  private static final String SEGMENT_KEYS = "dataset dataset_id segments where";

  private final Entries entries;
  private final RowsServiceBlockingStub registry;
  private final LabelsServiceGrpc.LabelsServiceBlockingStub labels;
  private final SpanActions spans;

  FlightWrites(Entries entries, InternalChannels channels, SpanActions spans) {
    this.spans = spans;
    this.entries = entries;
    registry = RowsServiceGrpc.newBlockingStub(channels.registry());
    labels = LabelsServiceGrpc.newBlockingStub(channels.registry());
  }

  PutResult put(Iterator<FlightData> upload) {
    PeekingIterator<FlightData> messages = Iterators.peekingIterator(upload);
    Command command =
        Command.of(
            messages.hasNext()
                ? messages.peek().getFlightDescriptor()
                : FlightDescriptor.getDefaultInstance());
    command.allow("An upload", "dataset dataset_id segment layer index replace create rows");
    PutRowsCall.Builder first =
        PutRowsCall.newBuilder()
            .setSegmentId(command.text("segment"))
            .setReplace(command.flag("replace"))
            .setCreateSegment(command.flag("create"))
            .setEntry(dataset(command));
    AuditLog.note("segment", first.getSegmentId());
    Optional.ofNullable(command.optionalText("layer")).ifPresent(first::setLayer);
    Optional.ofNullable(command.texts("index")).ifPresent(first::addAllIndexes);
    PutRowsReport report =
        ClientStreams.send(
            registry.getChannel(),
            RowsServiceGrpc.getPutRowsMethod(),
            Iterators.transform(
                new UploadStream(messages, command),
                bytes -> {
                  PutRowsCall call =
                      first.setMessages(UnsafeByteOperations.unsafeWrap(bytes)).build();
                  first.clear();
                  return call;
                }));
    AuditLog.note("revision", report.getRevision());
    ObjectNode json =
        Command.JSON
            .createObjectNode()
            .put("revision", report.getRevision())
            .put("layer", report.getLayer())
            .put("rows", report.getRows());
    return PutResult.newBuilder().setAppMetadata(Command.encode(json)).build();
  }

  void listActions(Replies<ActionType> replies) {
    ActionType.Builder type = ActionType.newBuilder();
    replies.send(
        type.setType("optimize").setDescription("Merges a dataset's small chunks").build());
    replies.send(type.setType("gc").setDescription("Drops a dataset's oldest rows").build());
    replies.send(type.setType("label").setDescription("Sets properties, or names spans").build());
    replies.send(
        type.setType("save").setDescription("Saves the spans that a search finds").build());
  }

  Result act(Action action) {
    AuditLog.note("type", action.getType());
    if (action.getType().equals("label")) {
      return label(Command.parse(action.getBody()));
    }
    if (action.getType().equals("save")) {
      return result(spans.saveFound(Command.parse(action.getBody())));
    }
    RewriteReport report =
        switch (action.getType()) {
          case "optimize" -> optimize(Command.parse(action.getBody()));
          case "gc" -> collect(Command.parse(action.getBody()));
          default ->
              throw ReelhouseException.invalid(
                  "The actions are 'optimize', 'gc', 'label' and 'save'");
        };
    AuditLog.note("revision", report.getRevision());
    ObjectNode json =
        Command.JSON
            .createObjectNode()
            .put("revision", report.getRevision())
            .put("base_revision", report.getBaseRevision())
            .put("layers_rewritten", report.getLayersRewritten())
            .put("segments_skipped", report.getSegmentsSkipped());
    describe(report.getBefore(), json.putObject("before"));
    describe(report.getAfter(), json.putObject("after"));
    return result(json);
  }

  private Result label(Command command) {
    if (command.has("spans")) {
      return result(spans.saveNamed(command));
    }
    SetLabelsReport report =
        labels.setLabels(LabelAction.parse(command).setEntry(dataset(command)).build());
    AuditLog.note("revision", report.getRevision());
    ObjectNode json =
        Command.JSON
            .createObjectNode()
            .put("revision", report.getRevision())
            .put("segments_changed", report.getSegmentsChanged());
    return result(json);
  }

  private static Result result(ObjectNode json) {
    return Result.newBuilder().setBody(Command.encode(json)).build();
  }

  private static void describe(RewriteReport.Totals totals, ObjectNode json) {
    json.put("chunks", totals.getChunks())
        .put("rows", totals.getRows())
        .put("bytes", totals.getBytes());
  }

  private RewriteReport optimize(Command command) {
    command.allow("The action 'optimize'", SEGMENT_KEYS);
    return registry.optimize(
        OptimizeCall.newBuilder()
            .setSegments(command.segments())
            .setEntry(dataset(command))
            .build());
  }

  private RewriteReport collect(Command command) {
    command.allow(
        "The action 'gc'",
        SEGMENT_KEYS + " max_bytes fraction before timeline by_row_id protect_latest dry_run");
    command.allowOneOf("max_bytes", "fraction", "before");
    Command.check(
        !command.has("timeline") || !command.flag("by_row_id"),
        "gc",
        "at most one of 'timeline' and 'by_row_id'");
    long protect = command.has("protect_latest") ? command.count("protect_latest", 0) : 1;
    CollectRowsCall.Builder call =
        CollectRowsCall.newBuilder()
            .setSegments(command.segments())
            .setProtectLatest(Math.clamp(protect, 0, Integer.MAX_VALUE))
            .setByRowId(command.flag("by_row_id"))
            .setDryRun(command.flag("dry_run"));
    Optional.ofNullable(command.optionalText("timeline")).ifPresent(call::setTimeline);
    if (command.has("max_bytes")) {
      call.setMaxBytes(command.count("max_bytes", 0));
    } else if (command.has("before")) {
      call.setBeforeNanos(Command.time("before", command.get("before")));
    } else {
      Command.check(command.has("fraction"), "gc", "one of 'max_bytes', 'fraction' and 'before'");
      double fraction = command.get("fraction").doubleValue(-1);
      Command.check(fraction >= 0 && fraction <= 1, "fraction", "a number from 0 to 1");
      call.setFraction(fraction);
    }
    call.setEntry(dataset(command));
    try {
      return registry.collectRows(call.build());
    } catch (StatusRuntimeException e) {
      if (call.getDryRun() || e.getStatus().getCode() != Status.Code.UNAVAILABLE) {
        throw e;
      }
      // The job outlives the call, and a caller that just tried again would drop twice as much.
      throw new ReelhouseException(
          ErrorCode.COMMIT_OUTCOME_UNKNOWN,
          "The gc may have dropped rows, or may still run. Look at the dataset's tasks before you repeat it. "
              + e.getStatus().getDescription(),
          e);
    }
  }

  private DatasetHandle dataset(Command command) {
    AuditLog.note("entry", command.text(command.has("dataset_id") ? "dataset_id" : "dataset"));
    return entries.resolveDataset(command.dataset()).getHandle();
  }
}
