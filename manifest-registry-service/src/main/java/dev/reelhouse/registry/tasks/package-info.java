/** The registry's queue of tasks, and Rerun's calls about them. */
@NullMarked
package dev.reelhouse.registry.tasks;

import org.jspecify.annotations.NullMarked;
