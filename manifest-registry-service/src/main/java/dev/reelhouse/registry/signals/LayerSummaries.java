package dev.reelhouse.registry.signals;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.proto.signals.BlockSummary;
import dev.reelhouse.proto.signals.LayerSummary;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.derived.Derivation;
import dev.reelhouse.registry.derived.DerivedData;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.signals.SummarizedSegment;
import dev.reelhouse.signals.Summarizer;
import java.util.List;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.stereotype.Component;

/** The summaries of numeric columns, as a kind of derived data. */
@Component
public final class LayerSummaries implements Derivation {
  /** What a task has anyway. */
  private static final long FREE_BYTES = 32 << 20;

  final SegmentData<LayerSummary> data;
  private final MemoryAccount reading;
  private final LoadingCache<HashedSchema, Boolean> hasNumbers =
      Caffeine.newBuilder()
          .weakKeys()
          .build(schema -> schema.fields().stream().anyMatch(Summarizer::reads));

  LayerSummaries(DerivedData derived, Tasks tasks, MemoryBudget budget) {
    reading = budget.account("summaries", budget.heapBytes() / 3);
    data = new SegmentData<>(this, LayerSummary.parser(), derived, tasks, budget);
  }

  @Override
  public String kind() {
    return "summaries";
  }

  @Override
  public int version() {
    return Summarizer.VERSION;
  }

  @Override
  public boolean appliesTo(Layer layer) {
    return hasNumbers.get(layer.schema());
  }

  @Override
  public byte[] derive(Layer layer, StoredLayer stored) {
    List<Field> fields = layer.schema().fields();
    long largest = 0;
    long total = 0;
    for (int chunk : Summarizer.chunks(stored.index(), fields)) {
      largest = Math.max(largest, stored.index().plainBytes(chunk));
      total += stored.index().plainBytes(chunk);
    }
    // A chunk as stored, as decoded and as doubles, and the summary as it grows.
    long bytes = Math.clamp(5 * largest + total / 5 - FREE_BYTES, 0, reading.limitBytes());
    try (Reservation _ = reading.reserve(bytes)) {
      return Summarizer.summarize(stored, fields).toByteArray();
    }
  }

  /** Waits for one job that makes a segment's missing summaries. Call it outside a transaction. */
  public void await(long storageId, Segment segment) {
    var _ = data.of(storageId, segment);
  }

  /** The summaries of one column of a layer. It may wait for a job. */
  public List<BlockSummary> blocks(long storageId, Layer layer, String column) {
    return SummarizedSegment.blocks(
        data.of(storageId, new Segment(layer.segmentId(), List.of(layer))), column);
  }
}
