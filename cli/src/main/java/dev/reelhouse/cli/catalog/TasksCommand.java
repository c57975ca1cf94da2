package dev.reelhouse.cli.catalog;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.browse.ListTasksRequest;
import dev.reelhouse.proto.browse.TaskList;
import dev.reelhouse.proto.browse.TaskRow;
import dev.reelhouse.proto.tasks.CancelPendingTasksRequest;
import dev.reelhouse.proto.tasks.EntryTask;
import dev.reelhouse.proto.tasks.ListPendingTasksRequest;
import dev.reelhouse.service.Protos;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Lists and cancels tasks. */
@Command(
    name = "tasks",
    description =
        "Show the progress of the server's tasks or the history of a dataset's, or cancel one.",
    footer = {
      "  reelhouse tasks",
      "  reelhouse tasks droid --problems --limit 1000",
      "  reelhouse tasks --cancel task_5f0c1d2e3a4b6978"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class TasksCommand implements Runnable {
  @Parameters(
      arity = "0..1",
      paramLabel = "DATASET",
      description = "List its tasks, the newest first. Leave it out to see all that wait or run.")
  @Nullable String dataset;

  @Option(names = "--problems", description = "Only DATASET's tasks that failed or have a warning.")
  boolean problems;

  @Option(
      names = "--system",
      description = "Without DATASET: also the work that the server does by itself.")
  boolean system;

  @Option(names = "--cancel", paramLabel = "ID", description = "Cancel this task. May be repeated.")
  List<String> cancel = new ArrayList<>();

  @Option(
      names = "--limit",
      paramLabel = "N",
      description = "Show at most this many (default: ${DEFAULT-VALUE}).")
  int limit = 50;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    if (dataset == null ? problems : system || !cancel.isEmpty()) {
      throw ReelhouseException.invalid(
          "--problems needs a DATASET, and --system and --cancel take none");
    }
    try (Client client = options.connect()) {
      if (dataset != null) {
        listHistory(client, dataset);
      } else if (cancel.isEmpty()) {
        listPending(client);
      } else {
        cancel(client);
      }
    }
  }

  private void listHistory(Client client, String name) {
    var request = ListTasksRequest.newBuilder().setProblemsOnly(problems).setLimit(limit).build();
    TaskList list = client.browse(name).listTasks(request);
    Output output = options.output();
    output.table(list.getTasksList().stream().map(task -> describe(task, null)).toList());
    StringJoiner counts = new StringJoiner(", ", "In all: ", "").setEmptyValue("No tasks");
    new TreeMap<>(list.getCountsMap()).forEach((status, count) -> counts.add(count + " " + status));
    output.note(counts.toString());
  }

  private void listPending(Client client) {
    var request = ListPendingTasksRequest.newBuilder().setSystem(system).build();
    List<EntryTask> tasks = client.tasks().listPendingTasks(request).getTasksList();
    print(tasks.subList(0, Math.clamp(limit, 0, tasks.size())));
    if (tasks.isEmpty()) {
      options.output().note("No task waits or runs");
    } else if (tasks.size() > limit) {
      options.output().note("There are more, which a higher --limit shows");
    }
  }

  private void cancel(Client client) {
    var request = CancelPendingTasksRequest.newBuilder().addAllIds(cancel).build();
    List<EntryTask> tasks = client.tasks().cancelPendingTasks(request).getTasksList();
    print(tasks);
    for (String id : cancel) {
      TaskRow task =
          tasks.stream()
              .map(EntryTask::getTask)
              .filter(found -> found.getId().equals(id))
              .findFirst()
              .orElseThrow(() -> ReelhouseException.notFound("There is no task " + id));
      if (!task.getStatus().equals("cancelled")) {
        String why = task.getStatus().equals("pending") ? "is the server's own" : "had ended";
        throw new ReelhouseException(
            ErrorCode.FAILED_PRECONDITION, "Task " + id + " " + why + ", and was not cancelled");
      }
    }
  }

  private void print(List<EntryTask> tasks) {
    options
        .output()
        .table(tasks.stream().map(task -> describe(task.getTask(), task.getEntry())).toList());
  }

  private Map<String, @Nullable Object> describe(TaskRow task, @Nullable String entry) {
    Map<String, @Nullable Object> row =
        Output.row("id", task.getId(), "kind", task.getKind(), "status", task.getStatus());
    if (options.json) {
      row.putAll(
          Output.row(
              "running", task.getRunning(), "done", task.getDone(), "total", task.getTotal()));
    } else {
      row.put("progress", progress(task));
    }
    row.put("updated", Instant.EPOCH.plusNanos(Protos.nanos(task.getUpdatedAt())));
    if (entry != null) {
      row.put("entry", entry);
    }
    row.put("subject", task.getSubject());
    row.put("message", task.getMessage());
    return row;
  }

  private static @Nullable String progress(TaskRow task) {
    if (!task.getStatus().equals("pending")) {
      return null;
    }
    if (!task.getRunning()) {
      return "waiting";
    }
    return task.getTotal() == 0
        ? "running"
        : (int) (100.0 * task.getDone() / task.getTotal()) + "%";
  }
}
