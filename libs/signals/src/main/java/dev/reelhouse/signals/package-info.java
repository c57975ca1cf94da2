/** Summaries of numeric columns, and the searches and statistics that they speed up. */
@NullMarked
package dev.reelhouse.signals;

import org.jspecify.annotations.NullMarked;
