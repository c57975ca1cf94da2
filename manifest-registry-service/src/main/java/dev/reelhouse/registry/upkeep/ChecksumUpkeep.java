package dev.reelhouse.registry.upkeep;

import dev.reelhouse.registry.checksums.StartChecksumsTask;
import java.util.function.Consumer;
import org.springframework.stereotype.Component;

/** Starts a frozen fork's checksums again, if their job failed or was cancelled. */
@Component
final class ChecksumUpkeep implements Upkeep {
  private final StartChecksumsTask starter;

  ChecksumUpkeep(StartChecksumsTask starter) {
    this.starter = starter;
  }

  @Override
  public void run(UpkeepPlan plan, Consumer<String> report) {
    int forks = starter.submitIfUnfinished(plan.dataset());
    if (forks > 0) {
      report.accept("Started the missing checksums of %d frozen forks".formatted(forks));
    }
  }
}
