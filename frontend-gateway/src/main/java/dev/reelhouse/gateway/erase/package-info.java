/** Erasing segments, on the public port. */
@NullMarked
package dev.reelhouse.gateway.erase;

import org.jspecify.annotations.NullMarked;
