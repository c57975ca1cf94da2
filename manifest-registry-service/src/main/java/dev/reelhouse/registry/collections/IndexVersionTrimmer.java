package dev.reelhouse.registry.collections;

import dev.reelhouse.registry.upkeep.Upkeep;
import dev.reelhouse.registry.upkeep.UpkeepPlan;
import java.time.Instant;
import java.util.function.Consumer;
import org.springframework.core.annotation.Order;
import org.springframework.stereotype.Component;

/** Drops the versions of search indexes that were replaced before a round's cutoff. */
@Component
@Order(4)
final class IndexVersionTrimmer implements Upkeep {
  private final VersionHistory history;

  IndexVersionTrimmer(VersionHistory history) {
    this.history = history;
  }

  @Override
  public void run(UpkeepPlan plan, Consumer<String> report) {
    Instant cutoff = plan.cleanupBefore();
    int dropped = cutoff == null ? 0 : history.expireIndexVersions(plan.dataset(), cutoff);
    if (dropped > 0) {
      report.accept("Dropped %d old versions of search indexes".formatted(dropped));
    }
  }
}
