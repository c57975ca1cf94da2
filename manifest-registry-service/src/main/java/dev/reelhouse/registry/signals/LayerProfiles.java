package dev.reelhouse.registry.signals;

import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.proto.checks.LayerProfile;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.derived.Derivation;
import dev.reelhouse.registry.derived.DerivedData;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.signals.checks.Profiler;
import dev.reelhouse.signals.checks.SegmentProfile;
import java.util.Collection;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.springframework.stereotype.Component;

/** What the quality checks keep of each layer, as a kind of derived data. */
@Component
final class LayerProfiles implements Derivation {
  /** What a task has anyway. */
  private static final long FREE_BYTES = 32 << 20;

  private final SegmentData<LayerProfile> data;
  private final MemoryAccount reading;

  LayerProfiles(DerivedData derived, Tasks tasks, MemoryBudget budget) {
    data = new SegmentData<>(this, LayerProfile.parser(), derived, tasks, budget);
    reading = budget.account("profiles", budget.heapBytes() / 3);
  }

  @Override
  public String kind() {
    return "profiles";
  }

  @Override
  public int version() {
    return Profiler.VERSION;
  }

  @Override
  public boolean appliesTo(Layer layer) {
    return !layer.schema().timelines().isEmpty();
  }

  @Override
  public byte[] derive(Layer layer, StoredLayer stored) {
    long largest = 0;
    long total = 0;
    for (int chunk : Profiler.chunks(stored.index(), layer.schema().fields())) {
      largest = Math.max(largest, stored.index().plainBytes(chunk));
      total += stored.index().plainBytes(chunk);
    }
    // A chunk as stored, as decoded and as doubles, and the cells that wait to be sorted.
    long bytes = 5 * largest + Math.min(6 * total, 2 * Profiler.HELD_BYTES) - FREE_BYTES;
    try (Reservation _ = reading.reserve(Math.clamp(bytes, 0, reading.limitBytes()))) {
      return Profiler.profile(stored, layer.schema().fields()).toByteArray();
    }
  }

  /** As {@link SegmentData#map}, with the segments' profiles on a timeline. */
  <T> void map(
      Snapshot snapshot,
      Collection<Segment> segments,
      String timeline,
      Function<SegmentProfile, T> work,
      BiConsumer<Segment, T> results) {
    data.map(
        snapshot.head().storageId(),
        segments,
        (segment, layers) -> work.apply(new SegmentProfile(segment.id(), layers, timeline)),
        results);
  }
}
