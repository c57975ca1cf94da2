package dev.reelhouse.gateway.flight;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.flight.FlightData;
import dev.reelhouse.proto.signals.SignalsCall;
import dev.reelhouse.proto.signals.SignalsServiceGrpc;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Replies;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;
import tools.jackson.databind.node.ObjectNode;

/** The queries about a dataset's values, which the registry answers from its summaries. */
@Component
final class SignalQueries {
  static final Set<String> OPS = Set.of("find", "values", "groups", "totals", "check");

  private static final String KEYS = "dataset dataset_id op revision segments where ";

  private final Entries entries;
  private final SignalsServiceGrpc.SignalsServiceBlockingStub registry;

  SignalQueries(Entries entries, InternalChannels channels) {
    this.entries = entries;
    registry = SignalsServiceGrpc.newBlockingStub(channels.registry());
  }

  /** Has the registry check the question, and pins the revision and the timeline that it chose. */
  Question open(Command command) {
    SignalsCall.Builder call = parse(command);
    Schema schema =
        entries.withDataset(
            command.dataset(),
            dataset -> {
              var parts = registry.askSignals(call.setEntry(dataset).setSchemaOnly(true).build());
              return Dataframes.decode(Iterators.getOnlyElement(parts)).schema();
            });
    Map<String, String> chosen = schema.getCustomMetadata();
    call.setSchemaOnly(false)
        .setRevision(Long.parseLong(requireNonNull(chosen.get("revision"))))
        .setTimeline(chosen.getOrDefault("index", ""));
    return new Question(command, call.build(), schema);
  }

  final class Question implements RowSource {
    private final Command command;
    private final SignalsCall call;
    private final Schema schema;

    private Question(Command command, SignalsCall call, Schema schema) {
      this.command = command;
      this.call = call;
      this.schema = schema;
    }

    long revision() {
      return call.getRevision();
    }

    Iterator<Batch> batches() {
      return Iterators.transform(registry.askSignals(call), Dataframes::decode);
    }

    @Override
    public Schema schema() {
      return schema;
    }

    @Override
    public List<ObjectNode> endpoints() {
      return List.of(command.copy().put("revision", revision()));
    }

    @Override
    public void read(Replies<FlightData> replies) {
      batches().forEachRemaining(batch -> RowSource.send(batch, replies));
    }
  }

  private static SignalsCall.Builder parse(Command command) {
    String op = command.text("op");
    String what = "A query with op '" + op + "'";
    SignalsCall.Builder call = SignalsCall.newBuilder();
    switch (op) {
      case "find" -> {
        command.allow(what, KEYS + "index condition for");
        String atLeast =
            command.get("for").isNumber()
                ? Long.toString(command.count("for", 0))
                : command.text("for", "");
        call.getFindBuilder().setCondition(command.text("condition")).setAtLeast(atLeast);
      }
      case "values" -> {
        command.allow(what, KEYS + "index entities columns group_by");
        command.allowOneOf("entities", "columns");
        call.getValuesBuilder()
            .addAllColumns(Objects.requireNonNullElse(command.texts("columns"), List.of()))
            .setGroupBy(command.text("group_by", ""));
      }
      case "groups" -> {
        command.allow(what, KEYS + "index group_by success");
        call.getGroupsBuilder()
            .setGroupBy(command.text("group_by"))
            .setSuccess(command.text("success", ""));
      }
      case "check" -> {
        command.allow(what, KEYS + "index checks thresholds");
        SignalsCall.Check.Builder check =
            call.getCheckBuilder()
                .addAllChecks(Objects.requireNonNullElse(command.texts("checks"), List.of()));
        Command.check(
            !command.has("thresholds") || command.get("thresholds").isObject(),
            "thresholds",
            "an object such as {\"gap\": 3}");
        for (var threshold : command.get("thresholds").properties()) {
          Command.check(threshold.getValue().isNumber(), threshold.getKey(), "a number");
          check.putThresholds(threshold.getKey(), threshold.getValue().doubleValue(-1));
        }
      }
      default -> {
        command.allow(what, KEYS + "entities");
        call.setTotals(SignalsCall.Totals.getDefaultInstance());
      }
    }
    if (command.has("revision")) {
      call.setRevision(command.count("revision", 0));
    }
    return call.setSegments(command.segments())
        .setTimeline(command.text("index", ""))
        .addAllEntities(Objects.requireNonNullElse(command.texts("entities"), List.of("/**")));
  }
}
