/**
 * Calls of the registry's internal API that nothing in Reelhouse makes. They serve programs that
 * hold the internal secret and speak to the registry itself. No other package depends on this one.
 */
@NullMarked
package dev.reelhouse.registry.compat;

import org.jspecify.annotations.NullMarked;
