/** What managed storage holds, and the removal of uploads that nothing uses. */
@NullMarked
package dev.reelhouse.registry.space;

import org.jspecify.annotations.NullMarked;
