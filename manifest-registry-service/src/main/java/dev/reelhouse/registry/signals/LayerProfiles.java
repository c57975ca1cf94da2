package dev.reelhouse.registry.signals;

import com.google.common.collect.Iterables;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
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
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.signals.checks.Profiler;
import dev.reelhouse.signals.checks.SegmentProfile;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import org.springframework.stereotype.Component;

/** What the quality checks keep of each layer, as a kind of derived data. */
@Component
final class LayerProfiles implements Derivation {
  /** What a task has anyway. */
  private static final long FREE_BYTES = 32 << 20;

  private static final int SEGMENTS_AT_A_TIME = 500;

  private final DerivedData derived;
  private final Tasks tasks;
  private final MemoryAccount reading;

  LayerProfiles(DerivedData derived, Tasks tasks, MemoryBudget budget) {
    this.derived = derived;
    this.tasks = tasks;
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

  /** Waits for a job that makes the profiles which are missing. Call it outside a transaction. */
  void await(Snapshot snapshot) {
    List<Layer> layers = Snapshot.layersOf(snapshot.segments().values());
    layers.removeIf(layer -> !appliesTo(layer));
    derived.start(snapshot.head().storageId(), this, layers).ifPresent(tasks::await);
  }

  /** Gives each segment's id and profile, in order. */
  void forEach(Snapshot snapshot, String timeline, BiConsumer<String, SegmentProfile> visitor) {
    for (List<Segment> part :
        Iterables.partition(snapshot.segments().values(), SEGMENTS_AT_A_TIME)) {
      Rpcs.checkNotCancelled();
      Map<Long, LayerProfile> found = new HashMap<>();
      derived.forEach(
          snapshot.head().storageId(),
          this,
          Snapshot.layersOf(part),
          (layer, bytes) -> found.put(layer.id(), parse(layer, bytes)));
      for (Segment segment : part) {
        List<LayerProfile> layers =
            segment.layers().stream()
                .map(layer -> found.get(layer.id()))
                .filter(Objects::nonNull)
                .toList();
        visitor.accept(segment.id(), new SegmentProfile(segment.id(), layers, timeline));
      }
    }
  }

  private static LayerProfile parse(Layer layer, ByteBuffer bytes) {
    try {
      return LayerProfile.parseFrom(bytes);
    } catch (InvalidProtocolBufferException e) {
      throw new ReelhouseException(
          ErrorCode.DAMAGED_DATA, layer.describe() + " has a profile that cannot be read", e);
    }
  }
}
