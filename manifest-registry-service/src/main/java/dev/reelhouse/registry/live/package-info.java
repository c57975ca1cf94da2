/** Stores what live streams send as parts, and compacts those into layers. */
@NullMarked
package dev.reelhouse.registry.live;

import org.jspecify.annotations.NullMarked;
