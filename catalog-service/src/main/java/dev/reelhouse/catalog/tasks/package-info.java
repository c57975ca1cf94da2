/** The catalog's queue of tasks. */
@NullMarked
package dev.reelhouse.catalog.tasks;

import org.jspecify.annotations.NullMarked;
