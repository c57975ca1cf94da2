package dev.reelhouse.registry.erase;

import com.google.common.primitives.Longs;
import dev.reelhouse.registry.datasets.HistoryEdits;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.live.PartErasure;
import dev.reelhouse.registry.sql.QueryPlans;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.Lease;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Takes segments out of the database, after which no read finds them. */
@Component
final class RowEraser {
  private final HistoryEdits history;
  private final PartErasure liveParts;
  private final SourceRows sources;
  private final Mentions mentions;
  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;

  RowEraser(
      HistoryEdits history,
      PartErasure liveParts,
      SourceRows sources,
      Mentions mentions,
      JdbcClient jdbc,
      TransactionTemplate transactions) {
    this.history = history;
    this.liveParts = liveParts;
    this.sources = sources;
    this.mentions = mentions;
    this.jdbc = jdbc;
    this.transactions = transactions;
  }

  void erase(Set<Long> storageIds, List<String> segmentIds, Lease lease) {
    Set<Long> family = transactions.execute(_ -> history.close(storageIds, segmentIds));
    eraseStreams(family, segmentIds);
    transactions.executeWithoutResult(
        _ -> {
          QueryPlans.preferIndexes(jdbc);
          Set<Long> locked = history.close(storageIds, segmentIds);
          List<Layer> layers = history.layersOf(locked, segmentIds);
          sources.addPending(sources.of(locked, segmentIds, layers));
          history.erase(layers);
          history.forget(locked, segmentIds);
          mentions.redactFilters(locked, segmentIds, layers);
          lease.fence();
        });
  }

  private void eraseStreams(Set<Long> family, List<String> segmentIds) {
    String streams = "FROM registry.streams WHERE dataset_id = ANY (?) AND segment_id = ANY (?)";
    jdbc.sql("SELECT DISTINCT dataset_id, segment_id " + streams)
        .params(Longs.toArray(family), Tasks.toArray(segmentIds))
        .query((row, _) -> Map.entry(row.getLong("dataset_id"), row.getString("segment_id")))
        .list()
        .forEach(stream -> liveParts.erase(stream.getKey(), stream.getValue()));
    jdbc.sql("DELETE " + streams).params(Longs.toArray(family), Tasks.toArray(segmentIds)).update();
  }
}
