/** Answers questions about the values in a dataset, from the summaries of its layers. */
@NullMarked
package dev.reelhouse.registry.signals;

import org.jspecify.annotations.NullMarked;
