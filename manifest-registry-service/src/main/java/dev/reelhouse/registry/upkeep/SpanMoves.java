package dev.reelhouse.registry.upkeep;

import dev.reelhouse.registry.datasets.LayerSpans;
import dev.reelhouse.registry.packs.PackSpan;
import java.util.List;
import java.util.Map;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Points layers at new copies of their indexes. It makes no revision, as no answer changes. */
@Component
final class SpanMoves {
  private final LayerSpans spans;
  private final TransactionTemplate transactions;
  private final ObjectCollector collector;

  SpanMoves(LayerSpans spans, TransactionTemplate transactions, ObjectCollector collector) {
    this.spans = spans;
    this.transactions = transactions;
    this.collector = collector;
  }

  /** Moves the layers, and releases the packs that they leave on behalf of a dataset. */
  void commit(long storageId, List<Long> oldPackIds, Map<Long, PackSpan> spansByLayerId) {
    transactions.executeWithoutResult(
        _ -> {
          spans.move(spansByLayerId);
          collector.release(storageId, oldPackIds);
        });
  }
}
