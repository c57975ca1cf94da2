package dev.reelhouse.registry.datasets;

import java.util.Map;

/**
 * A Spring event, published before {@link LayersAdded} by a commit that gives layers new rows for
 * the same bytes.
 *
 * @param oldIds by the layer's new id
 */
public record LayersRelocated(Map<Long, Long> oldIds) {}
