package dev.reelhouse.cli.catalog;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.proto.browse.ListTasksRequest;
import dev.reelhouse.proto.browse.TaskList;
import dev.reelhouse.proto.browse.TaskRow;
import dev.reelhouse.service.Protos;
import java.time.Instant;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Lists tasks. */
@Command(
    name = "tasks",
    description = "List a dataset's registrations and other tasks, the newest first.",
    footer = {"  reelhouse tasks droid", "  reelhouse tasks droid --problems --limit 1000"})
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class TasksCommand implements Runnable {
  @Parameters(paramLabel = "DATASET", description = "The dataset.")
  String dataset;

  @Option(names = "--problems", description = "Only tasks that failed or have a warning.")
  boolean problems;

  @Option(
      names = "--limit",
      paramLabel = "N",
      description = "Show at most this many (default: ${DEFAULT-VALUE}).")
  int limit = 50;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    var request = ListTasksRequest.newBuilder().setProblemsOnly(problems).setLimit(limit).build();
    try (Client client = options.connect()) {
      TaskList list = client.browse(dataset).listTasks(request);
      Output output = options.output();
      output.table(list.getTasksList().stream().map(TasksCommand::describe).toList());
      StringJoiner counts = new StringJoiner(", ", "In all: ", "").setEmptyValue("No tasks");
      new TreeMap<>(list.getCountsMap())
          .forEach((status, count) -> counts.add(count + " " + status));
      output.note(counts.toString());
    }
  }

  private static Map<String, @Nullable Object> describe(TaskRow task) {
    return Output.row(
        "id", task.getId(),
        "kind", task.getKind(),
        "status", task.getStatus(),
        "updated", Instant.EPOCH.plusNanos(Protos.nanos(task.getUpdatedAt())),
        "subject", task.getSubject(),
        "message", task.getMessage());
  }
}
