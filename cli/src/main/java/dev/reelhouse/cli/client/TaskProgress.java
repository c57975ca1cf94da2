package dev.reelhouse.cli.client;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.reelhouse.proto.browse.TaskRow;
import dev.reelhouse.proto.tasks.CancelPendingTasksRequest;
import dev.reelhouse.proto.tasks.EntryTask;
import dev.reelhouse.proto.tasks.ListPendingTasksRequest;
import io.grpc.StatusRuntimeException;
import java.io.Console;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Supplier;
import me.tongfei.progressbar.DelegatingProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressBarStyle;

/** How a command waits for a job: with a progress bar in a terminal, and Ctrl-C cancels the job. */
public final class TaskProgress {
  private static final int BAR_WIDTH = 79;
  private static final int UPDATE_MILLIS = 200;
  private static final Duration PATIENCE = Duration.ofSeconds(3);

  private TaskProgress() {}

  /** Makes a call that blocks until its tasks end. They are found by the client's trace id. */
  public static <T> T during(Client client, ClientOptions options, String label, Supplier<T> call) {
    AtomicBoolean waiting = new AtomicBoolean(true);
    Runtime.getRuntime().addShutdownHook(new Thread(() -> cancelIf(waiting, client)));
    try {
      return isShown(options) ? withBar(client, bar(options, label), call) : call.get();
    } finally {
      waiting.set(false);
    }
  }

  /** A bar that is drawn only in a terminal, and leaves no trace when it is closed. */
  public static ProgressBar bar(ClientOptions options, String label) {
    return builder(options, label).build();
  }

  /** Such a bar for bytes, with their rate. */
  public static ProgressBar byteBar(ClientOptions options, String label, long total) {
    return builder(options, label).setInitialMax(total).setUnit("MiB", 1 << 20).showSpeed().build();
  }

  private static ProgressBarBuilder builder(ClientOptions options, String label) {
    Consumer<String> draw =
        isShown(options) ? line -> System.err.print("\r" + line + "\r") : _ -> {};
    return new ProgressBarBuilder()
        .setTaskName(label)
        .setInitialMax(-1)
        .setStyle(ProgressBarStyle.ASCII)
        .setUpdateIntervalMillis(UPDATE_MILLIS)
        .continuousUpdate()
        .clearDisplayOnFinish()
        .setConsumer(new DelegatingProgressBarConsumer(draw, BAR_WIDTH));
  }

  private static boolean isShown(ClientOptions options) {
    return !options.json
        && Optional.ofNullable(System.console()).filter(Console::isTerminal).isPresent();
  }

  private static <T> T withBar(Client client, ProgressBar bar, Supplier<T> call) {
    try (bar;
        ScheduledExecutorService poller = Executors.newSingleThreadScheduledExecutor()) {
      var _ =
          poller.scheduleWithFixedDelay(
              () -> update(bar, pending(client)), UPDATE_MILLIS, UPDATE_MILLIS, MILLISECONDS);
      return call.get();
    }
  }

  private static void update(ProgressBar bar, List<TaskRow> tasks) {
    long total = tasks.stream().mapToLong(TaskRow::getTotal).sum();
    if (total > 0) {
      bar.maxHint(total).stepTo(tasks.stream().mapToLong(TaskRow::getDone).sum());
    }
    boolean queued = !tasks.isEmpty() && tasks.stream().noneMatch(TaskRow::getRunning);
    bar.setExtraMessage(queued ? "waiting" : "");
  }

  private static void cancelIf(AtomicBoolean waiting, Client client) {
    List<String> ids =
        waiting.get() ? pending(client).stream().map(TaskRow::getId).toList() : List.of();
    if (ids.isEmpty()) {
      return;
    }
    try {
      var request = CancelPendingTasksRequest.newBuilder().addAllIds(ids).build();
      var _ = client.tasks().withDeadlineAfter(PATIENCE).cancelPendingTasks(request);
    } catch (StatusRuntimeException e) {
      System.err.println("The server goes on with " + String.join(", ", ids));
    }
  }

  /** If the server cannot say, the call that is waited for reports that. */
  private static List<TaskRow> pending(Client client) {
    var request = ListPendingTasksRequest.newBuilder().setTraceId(client.traceId).setSystem(true);
    try {
      return client
          .tasks()
          .withDeadlineAfter(PATIENCE)
          .listPendingTasks(request.build())
          .getTasksList()
          .stream()
          .map(EntryTask::getTask)
          .toList();
    } catch (StatusRuntimeException e) {
      return List.of();
    }
  }
}
