package dev.reelhouse.gateway.flight;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.base.Suppliers;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.proto.rows.ReadLayerIndexesCall;
import dev.reelhouse.proto.rows.RowsServiceGrpc;
import dev.reelhouse.proto.rows.RowsServiceGrpc.RowsServiceBlockingStub;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.rows.KeyframeIndex;
import dev.reelhouse.service.InternalChannels;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import org.springframework.stereotype.Component;

/** The stored keyframes of layers. No query waits for one to be made. */
@Component
final class KeyframeIndexes {
  private final RowsServiceBlockingStub registry;
  private final Cache<Long, KeyframeIndex> indexes;
  private final Cache<Long, Boolean> askedLately =
      Caffeine.newBuilder()
          .expireAfterWrite(Duration.ofSeconds(1))
          .maximumSize(20_000)
          .executor(Runnable::run)
          .build();

  KeyframeIndexes(InternalChannels channels, MemoryBudget budget) {
    registry = RowsServiceGrpc.newBlockingStub(channels.registry());
    indexes = budget.cache("keyframe_indexes", (_, index) -> 150 + index.heapBytes());
  }

  /**
   * Gives those that the call's layers have, by layer. It asks the registry at most once, and only
   * when a query first needs a keyframe.
   */
  Supplier<Map<Long, KeyframeIndex>> of(ReadLayerIndexesCall all, Map<Long, ChunkIndex> chunks) {
    return Suppliers.memoize(
        () -> {
          Map<Long, KeyframeIndex> found = new HashMap<>(indexes.getAllPresent(chunks.keySet()));
          ReadLayerIndexesCall.Builder call = all.toBuilder();
          chunks.forEach(
              (id, index) -> {
                if (found.containsKey(id)
                    || !KeyframeIndex.isNeeded(index)
                    || askedLately.asMap().putIfAbsent(id, true) != null) {
                  call.removeLayers(id);
                }
              });
          if (call.getLayersCount() > 0) {
            registry
                .readKeyframes(call.build())
                .forEachRemaining(
                    layer -> {
                      var index = new KeyframeIndex(layer.getBlock().toByteArray());
                      found.put(layer.getLayerId(), index);
                      indexes.put(layer.getLayerId(), index);
                    });
          }
          return found;
        });
  }
}
