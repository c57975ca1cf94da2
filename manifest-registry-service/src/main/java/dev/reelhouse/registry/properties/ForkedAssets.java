package dev.reelhouse.registry.properties;

import com.google.common.base.Suppliers;
import dev.reelhouse.proto.cloud.SegmentProperties;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.ForkRows;
import dev.reelhouse.registry.datasets.Head;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.rrd.Dataframes;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.springframework.stereotype.Component;

/** Gives a fork the assets of its own segments, and nothing that tells of the others. */
@Component
public final class ForkedAssets {
  private final MutableProperties properties;
  private final LayerRows layers;
  private final ForkRows forks;

  ForkedAssets(MutableProperties properties, LayerRows layers, ForkRows forks) {
    this.properties = properties;
    this.layers = layers;
    this.forks = forks;
  }

  /**
   * Fills the asset dataset of a fork, in the transaction that has just made that fork.
   *
   * @param whole nothing was selected, so assets that are not yet for any segment come along
   */
  public void fork(DatasetRef source, long target, long forkId, boolean frozen, boolean whole) {
    Head head = forks.lockSource(source.storageId());
    Map<String, List<Layer>> assets =
        layers.added(source.storageId(), 0, head.revision()).stream()
            .collect(Collectors.groupingBy(Layer::segmentId, HashMap::new, Collectors.toList()));
    Supplier<Set<String>> segmentIds = Suppliers.memoize(() -> forks.segmentIds(forkId));
    Map<String, AssetRule> keptRules = new HashMap<>();
    for (SegmentProperties asset : properties.read(source, List.copyOf(assets.keySet()))) {
      AssetRule rule = new AssetRule(Dataframes.decode(asset.getProperties()));
      if ((whole && !rule.listsSegments()) || rule.appliesToAny(segmentIds.get())) {
        keptRules.put(asset.getSegmentId().getId(), rule);
      } else {
        assets.remove(asset.getSegmentId().getId());
      }
    }
    List<Segment> kept =
        assets.entrySet().stream()
            .map(each -> new Segment(each.getKey(), each.getValue()))
            .toList();
    var _ = forks.create(target, frozen, source.storageId(), head, kept);
    properties.copy(source.storageId(), target, kept);
    keptRules.forEach(
        (asset, rule) -> {
          if (rule.listsSegments()) {
            properties.replaceInNewFork(target, asset, rule.limitedTo(segmentIds.get()));
          }
        });
  }
}
