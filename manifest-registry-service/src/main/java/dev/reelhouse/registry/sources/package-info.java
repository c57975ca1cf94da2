/**
 * Sources that are not RRD. A {@link dev.reelhouse.registry.sources.SourceFormat} finds them in a
 * listing and turns them into chunks, which {@code registration} stores as managed layers.
 */
@NullMarked
package dev.reelhouse.registry.sources;

import org.jspecify.annotations.NullMarked;
