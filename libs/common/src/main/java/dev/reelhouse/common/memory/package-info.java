/** The one owner of the heap. Start at {@link dev.reelhouse.common.memory.MemoryBudget}. */
@NullMarked
package dev.reelhouse.common.memory;

import org.jspecify.annotations.NullMarked;
