package dev.reelhouse.registry.rows;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.protobuf.ByteString;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.proto.rows.LayerIndex;
import dev.reelhouse.proto.rows.ReadLayerIndexesCall;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.SegmentView;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.derived.Derivation;
import dev.reelhouse.registry.derived.DerivedData;
import dev.reelhouse.rrd.rows.KeyframeIndex;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.time.Duration;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.springframework.stereotype.Component;

/** The keyframes of video that was logged without them, as a kind of derived data. */
@Component
final class LayerKeyframes implements Derivation {
  /** What a task has anyway. */
  private static final long FREE_BYTES = 16 << 20;

  private final Snapshots snapshots;
  private final DerivedData derived;
  private final MemoryAccount reading;

  /** A loader asks with each batch, and must not start a task each time. */
  private final Set<Long> startedLately =
      Collections.newSetFromMap(
          Caffeine.newBuilder()
              .expireAfterWrite(Duration.ofHours(1))
              .maximumSize(100_000)
              .<Long, Boolean>build()
              .asMap());

  LayerKeyframes(Snapshots snapshots, DerivedData derived, MemoryBudget budget) {
    this.snapshots = snapshots;
    this.derived = derived;
    reading = budget.account("keyframes", budget.heapBytes() / 3);
  }

  @Override
  public String kind() {
    return "keyframes";
  }

  @Override
  public int version() {
    return KeyframeIndex.VERSION;
  }

  @Override
  public boolean appliesTo(Layer layer) {
    return KeyframeIndex.isNeeded(layer.schema().fields());
  }

  @Override
  public byte[] derive(Layer layer, StoredLayer chunks) {
    long largest =
        KeyframeIndex.chunks(chunks.index()).stream()
            .map(chunks.index()::plainBytes)
            .max()
            .orElse(0);
    // A chunk as stored and as decoded.
    try (Reservation _ =
        reading.reserve(Math.clamp(2 * largest - FREE_BYTES, 0, reading.limitBytes()))) {
      return KeyframeIndex.build(chunks, Rpcs::checkNotCancelled);
    }
  }

  /** Sends those that exist, and starts a task for the others. Parts of live streams get none. */
  void read(ReadLayerIndexesCall call, Replies<LayerIndex> replies) {
    Set<String> segmentIds = new HashSet<>(call.getLayersMap().values());
    SegmentView view =
        snapshots.view(DatasetRef.of(call.getEntry()), call.getRevision(), segmentIds);
    List<Layer> layers = Snapshot.layersOf(view.segments(segmentIds));
    layers.removeIf(layer -> !call.containsLayers(layer.id()));
    Set<Long> sent = new HashSet<>();
    derived.forEachExisting(
        this,
        layers,
        (layer, bytes) -> {
          sent.add(layer.id());
          replies.send(
              LayerIndex.newBuilder()
                  .setLayerId(layer.id())
                  .setBlock(ByteString.copyFrom(bytes))
                  .build());
        });
    layers.removeIf(
        layer -> sent.contains(layer.id()) || !appliesTo(layer) || !startedLately.add(layer.id()));
    derived.startUnawaited(view.head().storageId(), this, layers);
  }
}
