package dev.reelhouse.registry.datasets;

import java.util.Collection;

/** A Spring event, published inside the transaction of a commit that adds layers to a dataset. */
public record LayersAdded(long storageId, Collection<Layer> layers) {}
