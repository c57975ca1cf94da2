package dev.reelhouse.registry.derived;

import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.rrd.rows.StoredLayer;
import java.util.List;
import java.util.function.Function;

/**
 * How the registry gets at a layer's chunks. Once a frozen fork has taken a layer's checksums, its
 * reads refuse a changed byte. That holds for every dataset with the layer, because what is derived
 * from it is shared with the fork.
 */
public interface LayerOpener {
  /** Opens any of these layers, on any thread. It asks once which of them have checksums. */
  Function<Layer, StoredLayer> among(List<Layer> layers);

  /** Opens a layer without its checksums, for an answer about a dataset that is not frozen. */
  StoredLayer unchecked(Layer layer);
}
