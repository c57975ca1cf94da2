package dev.reelhouse.cli.sources;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterables;
import com.google.protobuf.util.Durations;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.cli.output.ExitCodes;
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
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The answer to a registration, and what becomes of its tasks. */
public final class Registration {
  private static final int MAX_PROBLEMS_SHOWN = 20;

  /** How a failed task says that it registered the rest of its segments. */
  private static final Pattern SOME_FAILED = Pattern.compile("(\\d+) of \\d+ segments failed");

  /** A file that failed, or that registered with a warning. */
  record Problem(String url, boolean failed, String message) {}

  /** One URL for each recording. Recordings with nothing to report share a task. */
  private final Map<String, List<String>> urlsByTask = new LinkedHashMap<>();

  private final List<Problem> problems = new ArrayList<>();
  private final List<String> notes = new ArrayList<>();
  private int recordings;
  private final int skipped;
  private int succeeded;

  /** One that had nothing to register. */
  public Registration() {
    skipped = 0;
  }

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

  private int registered() {
    return succeeded - skipped;
  }

  int failed() {
    return recordings - succeeded;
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
        Matcher some = SOME_FAILED.matcher(message);
        int lost =
            some.lookingAt() ? Math.min(Integer.parseInt(some.group(1)), urls.size()) : urls.size();
        succeeded += urls.size() - (failed ? lost : 0);
        progress.accept(urls.size());
      }
    }
  }

  /** Adds a sentence about files that were passed over. */
  public void addNote(String sentence) {
    notes.add(sentence);
  }

  /** Adds a source that never reached the server. */
  public void addFailure(String path, String message) {
    recordings++;
    problems.add(new Problem(path, true, message));
  }

  /** Makes the problems name files as the user knows them. Each key is the start of a URL. */
  public void replaceInProblems(Map<String, String> replacements) {
    problems.replaceAll(
        problem -> {
          String url = problem.url;
          String message = problem.message;
          for (Map.Entry<String, String> replacement : replacements.entrySet()) {
            url = url.replace(replacement.getKey(), replacement.getValue());
            message = message.replace(replacement.getKey(), replacement.getValue());
          }
          return new Problem(url, problem.failed, message);
        });
  }

  /** Prints what came of it, and returns the exit code. JSON gets {@code facts} too. */
  public int report(String dataset, Output output, Map<String, @Nullable Object> facts) {
    if (output.isJson()) {
      Map<String, @Nullable Object> fields =
          Output.row(
              "dataset",
              dataset,
              "registered",
              registered(),
              "skipped",
              skipped,
              "failed",
              failed(),
              "problems",
              sortedProblems(),
              "notes",
              notes);
      fields.putAll(facts);
      output.fields(fields);
    } else {
      summarize(dataset, output);
      notes.forEach(output::note);
      if (problems.stream().anyMatch(problem -> problem.message.contains(": already exists: "))) {
        output.note("For what the dataset has already, add --on-duplicate skip or overwrite");
      }
    }
    return failed() == 0 ? 0 : ExitCodes.FAILED;
  }

  private List<Problem> sortedProblems() {
    return problems.stream()
        .sorted(
            Comparator.comparing((Problem problem) -> !problem.failed).thenComparing(Problem::url))
        .toList();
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
    for (Problem problem : Iterables.limit(sortedProblems(), MAX_PROBLEMS_SHOWN)) {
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
