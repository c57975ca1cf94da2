/** Finds moments by their values, and saves spans of time. */
@NullMarked
package dev.reelhouse.cli.signals;

import org.jspecify.annotations.NullMarked;
