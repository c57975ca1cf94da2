package dev.reelhouse.registry.derived;

import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.rrd.rows.StoredLayer;

/** One kind of derived data. Every bean of this type can be given to {@link DerivedData}. */
public interface Derivation {
  /** The name that it is stored under, and that users see in the task, such as "keyframes". */
  String kind();

  /** The version of the bytes that {@link #derive} gives. Raising it has them made again. */
  int version();

  /** False if the layer's schema shows that there is nothing to derive. It then costs nothing. */
  default boolean appliesTo(Layer layer) {
    return true;
  }

  /**
   * Reads a layer, in a task and beside other calls of this method. It may use about 32 MB of heap,
   * and reserves any more from the memory budget.
   */
  byte[] derive(Layer layer, StoredLayer chunks);
}
