package dev.reelhouse.registry.api;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.service.Rpcs;
import io.grpc.Context;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import java.util.function.Function;

/** Works through many files where one that fails must not stop the others. */
public final class FileChecks {
  private static final int PARALLEL_READS = 32;

  private FileChecks() {}

  /** Runs {@code work} on the items in parallel, and returns why it failed on some, sorted. */
  public static <T> List<String> failures(
      List<T> items, Function<T, String> describe, Consumer<T> work) {
    return failures(items, PARALLEL_READS, describe, work);
  }

  /** The same, on fewer threads. The work can tell by its context that the call was cancelled. */
  public static <T> List<String> failures(
      List<T> items, int threads, Function<T, String> describe, Consumer<T> work) {
    Queue<String> problems = new ConcurrentLinkedQueue<>();
    Context call = Context.current();
    Workers.forEach(
        items,
        threads,
        item -> {
          call.run(Rpcs::checkNotCancelled);
          try {
            call.run(() -> work.accept(item));
          } catch (ReelhouseException e) {
            call.run(Rpcs::checkNotCancelled);
            problems.add(describe.apply(item) + ": " + e.getMessage());
          }
        });
    return problems.stream().sorted().toList();
  }
}
