/** Leads an erasure: checks the caller's reach, and does what the registry cannot. */
@NullMarked
package dev.reelhouse.catalog.erase;

import org.jspecify.annotations.NullMarked;
