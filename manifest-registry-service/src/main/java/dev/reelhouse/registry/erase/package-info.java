/** Takes segments out of every revision, and their bytes out of all that the registry wrote. */
@NullMarked
package dev.reelhouse.registry.erase;

import org.jspecify.annotations.NullMarked;
