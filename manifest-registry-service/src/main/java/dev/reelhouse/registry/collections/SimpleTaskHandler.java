package dev.reelhouse.registry.collections;

import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.TaskHandler;
import java.util.function.Consumer;

/** Runs the tasks of one kind with the heap that their class gives each. */
public record SimpleTaskHandler(String kind, ConcurrencyClass concurrency, Consumer<Lease> work)
    implements TaskHandler {
  @Override
  public void run(Lease lease) {
    work.accept(lease);
  }
}
