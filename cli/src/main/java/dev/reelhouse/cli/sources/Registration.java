package dev.reelhouse.cli.sources;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.util.Durations;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.proto.cloud.QueryTasksOnCompletionRequest;
import dev.reelhouse.proto.cloud.QueryTasksOnCompletionResponse;
import dev.reelhouse.proto.cloud.RegisterWithDatasetResponse;
import dev.reelhouse.rrd.Dataframes;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.IntConsumer;

/** The answer to a registration, and what becomes of its tasks. */
public final class Registration {
  private static final int MAX_PROBLEMS_SHOWN = 20;

  /** A file that failed, or that registered with a warning. */
  record Problem(String url, boolean failed, String message) {}

  /** One URL for each recording. Recordings with nothing to report share a task. */
  private final Map<String, List<String>> urlsByTask = new LinkedHashMap<>();

  private final List<Problem> problems = new ArrayList<>();
  private final int recordings;
  private final int skipped;
  private int succeeded;

  public Registration(RegisterWithDatasetResponse answer, int skipped) {
    this.skipped = skipped;
    Batch rows = Dataframes.decode(answer.getData());
    recordings = rows.rows();
    for (int row = 0; row < recordings; row++) {
      urlsByTask
          .computeIfAbsent(text(rows, "rerun_task_id", row), _ -> new ArrayList<>())
          .add(text(rows, "rerun_storage_url", row));
    }
  }

  public int recordings() {
    return recordings;
  }

  int registered() {
    return succeeded - skipped;
  }

  int skipped() {
    return skipped;
  }

  int failed() {
    return recordings - succeeded;
  }

  boolean hasDuplicates() {
    return problems.stream().anyMatch(problem -> problem.message.contains(": already exists: "));
  }

  List<Problem> problems() {
    return problems;
  }

  /** Waits for every task. {@code progress} gets the number of recordings of each that ends. */
  public void await(
      Function<QueryTasksOnCompletionRequest, Iterator<QueryTasksOnCompletionResponse>> call,
      IntConsumer progress) {
    var request = QueryTasksOnCompletionRequest.newBuilder().setTimeout(Durations.fromDays(1));
    urlsByTask.keySet().forEach(task -> request.addIdsBuilder().setId(task));
    for (var replies = call.apply(request.build()); replies.hasNext(); ) {
      Batch ended = Dataframes.decode(replies.next().getData());
      for (int row = 0; row < ended.rows(); row++) {
        List<String> urls = requireNonNull(urlsByTask.get(text(ended, "task_id", row)));
        String status = text(ended, "exec_status", row);
        String message = text(ended, "msgs", row);
        boolean failed = !status.equals("success");
        if (failed || !message.isEmpty()) {
          problems.add(new Problem(urls.getFirst(), failed, message.isEmpty() ? status : message));
        }
        succeeded += failed ? 0 : urls.size();
        progress.accept(urls.size());
      }
    }
    problems.sort(
        Comparator.comparing((Problem problem) -> !problem.failed).thenComparing(Problem::url));
  }

  /** A line of totals, then the first problems. */
  public void summarize(String dataset, Output output) {
    output.note(
        "Dataset %s: registered %s%s%s"
            .formatted(
                dataset,
                Output.count(registered(), "recording"),
                skipped == 0 ? "" : ", skipped " + skipped + " that it had",
                failed() == 0 ? "" : ", " + failed() + " failed"));
    for (Problem problem : problems.subList(0, Math.min(problems.size(), MAX_PROBLEMS_SHOWN))) {
      String message = problem.message.replaceAll("\\s*\\R\\s*", " ");
      output.note(
          (problem.failed ? "  failed: " : "  warning: ")
              + (message.contains(problem.url) ? message : message + ": " + problem.url));
    }
    if (problems.size() > MAX_PROBLEMS_SHOWN) {
      output.note(
          "  and %d more, which `reelhouse tasks --problems` lists"
              .formatted(problems.size() - MAX_PROBLEMS_SHOWN));
    }
  }

  private static String text(Batch batch, String name, int row) {
    return Objects.toString(requireNonNull(batch.find(name)).value(row), "");
  }
}
