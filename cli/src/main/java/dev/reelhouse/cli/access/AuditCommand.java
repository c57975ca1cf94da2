package dev.reelhouse.cli.access;

import com.google.protobuf.Timestamp;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.access.AccessServiceGrpc;
import dev.reelhouse.proto.access.SearchAuditRequest;
import dev.reelhouse.service.Protos;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.convert.DurationStyle;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Searches the audit log. */
@Command(
    name = "audit",
    description = "Show who read or changed what.",
    footer = {
      "  reelhouse audit --dataset fleet --action read --since 7d",
      "  reelhouse audit --user partner --json"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class AuditCommand implements Runnable {
  @Mixin ClientOptions options;

  @Option(names = "--user", paramLabel = "NAME", description = "Only this user's lines.")
  @Nullable String user;

  @Option(
      names = "--dataset",
      paramLabel = "NAME",
      description = "Only the lines about this dataset or table.")
  @Nullable String dataset;

  @Option(
      names = "--action",
      paramLabel = "TEXT",
      description = "Only the actions that contain this, such as read or delete.")
  String action = "";

  @Option(
      names = "--since",
      paramLabel = "TIME",
      description = "A date, a time in ISO 8601, or an age such as 90m or 7d.")
  @Nullable String since;

  @Option(
      names = "--until",
      paramLabel = "TIME",
      description = "As --since. That moment is left out.")
  @Nullable String until;

  @Option(
      names = "--limit",
      paramLabel = "N",
      description = "Show the newest N lines (default: ${DEFAULT-VALUE}).")
  int limit = 1000;

  @Override
  public void run() {
    var request = SearchAuditRequest.newBuilder().setAction(action).setLimit(limit);
    if (user != null) {
      request.setUser(user);
    }
    if (since != null) {
      request.setSince(time("--since", since));
    }
    if (until != null) {
      request.setUntil(time("--until", until));
    }
    Output output = options.output();
    List<Map<String, @Nullable Object>> rows = new ArrayList<>();
    try (Client client = options.connect()) {
      if (dataset != null) {
        request.addAllEntry(nameAndId(client, dataset));
      }
      AccessServiceGrpc.newBlockingStub(client.channel())
          .searchAudit(request.build())
          .forEachRemaining(
              reply ->
                  reply.getLinesList().forEach(line -> rows.add(describe(line, output.isJson()))));
    }
    output.table(rows);
    if (rows.isEmpty()) {
      output.note("No line matches");
    } else if (rows.size() == limit) {
      output.note("These are the newest " + limit + " lines. --limit shows more");
    }
  }

  /** The SDK names an entry by its id, so lines have either. A deleted entry has only its name. */
  private static List<String> nameAndId(Client client, String name) {
    try {
      return List.of(name, Protos.tuid(client.entry(name).getId().getId()).toString());
    } catch (ReelhouseException | StatusRuntimeException e) {
      if (e instanceof ReelhouseException
          || Status.fromThrowable(e).getCode() == Status.Code.NOT_FOUND) {
        return List.of(name);
      }
      throw e;
    }
  }

  private static Timestamp time(String flag, String text) {
    try {
      Instant time =
          text.matches("\\d{1,5}[smhd]")
              ? Instant.now().minus(DurationStyle.SIMPLE.parse(text))
              : OffsetDateTime.parse(text.contains("T") ? text : text + "T00:00Z").toInstant();
      return Timestamp.newBuilder().setSeconds(time.getEpochSecond()).build();
    } catch (DateTimeParseException _) {
      throw ReelhouseException.invalid(
          flag + " must be like 2027-01-31, 2027-01-31T09:00Z or 7d, not '" + text + "'");
    }
  }

  private static Map<String, @Nullable Object> describe(String line, boolean inFull) {
    JsonNode fields = JsonMapper.shared().readTree(line);
    if (inFull) {
      Map<String, @Nullable Object> all = new LinkedHashMap<>();
      fields.forEachEntry(all::put);
      return all;
    }
    return Output.row(
        "time", Instant.parse(fields.path("time").asString()),
        "user", fields.path("user").asString(),
        "action", fields.path("action").asString().replaceFirst("^POST /[\\w.]+/(\\w+)$", "$1"),
        "entry", fields.path(fields.has("name") ? "name" : "entry").asString(),
        "outcome", fields.path("outcome").asString(),
        "client", fields.path("client").asString());
  }
}
