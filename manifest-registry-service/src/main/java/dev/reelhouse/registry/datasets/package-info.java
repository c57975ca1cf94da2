/**
 * Datasets as revisions of sets of layers: reading one, and committing the next. Only this package
 * writes the tables {@code datasets}, {@code revisions}, {@code layers}, {@code members}, {@code
 * schemas} and {@code forks}.
 */
@NullMarked
package dev.reelhouse.registry.datasets;

import org.jspecify.annotations.NullMarked;
