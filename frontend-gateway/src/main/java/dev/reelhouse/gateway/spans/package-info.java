/** Writes spans of datasets to the tables that the SDK opens. */
@NullMarked
package dev.reelhouse.gateway.spans;

import org.jspecify.annotations.NullMarked;
