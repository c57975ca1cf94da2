package dev.reelhouse.registry.signals;

import com.google.common.collect.Lists;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.common.Workers;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.rows.EntityFilter;
import dev.reelhouse.rrd.rows.QueryMemory;
import dev.reelhouse.rrd.rows.QuerySegment;
import dev.reelhouse.rrd.rows.Statistics;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.ObjectStore;
import java.util.ArrayList;
import java.util.List;
import org.springframework.stereotype.Component;

/** Answers plain {@code stats}: sums the chunk indexes where they lie, so that none is sent. */
@Component
final class EntityTotals {
  private static final int LAYERS_PER_SUM = 2000;

  private final Packs packs;
  private final ObjectStore store;

  EntityTotals(Packs packs, ObjectStore store) {
    this.packs = packs;
    this.store = store;
  }

  /** The rows of {@link Statistics}, for runs of layers in place of segments. */
  SignalAnswer prepare(EntityFilter entities) {
    Statistics statistics = new Statistics(entities);
    return new SignalAnswer(
        statistics.schema().getFields(),
        "",
        (segments, batches) -> {
          int threads = Runtime.getRuntime().availableProcessors();
          List<List<Layer>> runs = Lists.partition(Snapshot.layersOf(segments), LAYERS_PER_SUM);
          for (List<List<Layer>> round : Lists.partition(runs, threads)) {
            Rpcs.checkNotCancelled();
            BatchBuilder sums = new BatchBuilder(statistics.schema());
            Workers.forEach(round, threads, run -> sum(statistics, run, sums));
            batches.accept(sums.build());
          }
        });
  }

  private void sum(Statistics statistics, List<Layer> layers, BatchBuilder sums) {
    List<StoredLayer> stored = new ArrayList<>();
    packs.forEach(
        layers,
        Layer::span,
        (layer, index) ->
            stored.add(new StoredLayer(layer.id(), index, new LayerFile(layer.file()), store)));
    try (QueryMemory memory = QueryMemory.unlimited()) {
      statistics.read(
          List.of(new QuerySegment("", stored, null)).iterator(),
          memory,
          batch -> {
            synchronized (sums) {
              sums.append(batch, 0, batch.rows());
            }
          });
    }
  }
}
