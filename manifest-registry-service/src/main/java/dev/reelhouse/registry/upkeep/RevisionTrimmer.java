package dev.reelhouse.registry.upkeep;

import dev.reelhouse.registry.datasets.DatasetCleanup;
import dev.reelhouse.registry.datasets.DatasetCleanup.Expired;
import java.time.Instant;
import java.util.List;
import java.util.function.Consumer;
import org.springframework.core.annotation.Order;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Drops old revisions and deleted datasets, and then the layers that no dataset holds. */
@Component
@Order(1)
final class RevisionTrimmer implements Upkeep {
  private final DatasetCleanup cleanup;
  private final TransactionTemplate transactions;
  private final ObjectCollector collector;

  RevisionTrimmer(
      DatasetCleanup cleanup, TransactionTemplate transactions, ObjectCollector collector) {
    this.cleanup = cleanup;
    this.transactions = transactions;
    this.collector = collector;
  }

  @Override
  public void run(UpkeepPlan plan, Consumer<String> report) {
    Instant cutoff = plan.cleanupBefore();
    if (cutoff == null) {
      return;
    }
    List<Expired> trimmed = cleanup.dueAt(cutoff, plan.dataset()).stream().map(this::trim).toList();
    report.accept(
        "Dropped %d old revisions, and %d layers that only they held"
            .formatted(
                trimmed.stream().mapToInt(Expired::revisions).sum(),
                trimmed.stream().mapToInt(Expired::layers).sum()));
  }

  private Expired trim(DatasetCleanup.Expiry expiry) {
    return transactions.execute(
        _ -> {
          Expired expired = cleanup.expire(expiry);
          collector.release(expiry.storageId(), expired.objectIds());
          return expired;
        });
  }
}
