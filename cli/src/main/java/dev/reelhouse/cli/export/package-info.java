/** Writes a dataset to the caller's disk. */
@NullMarked
package dev.reelhouse.cli.export;

import org.jspecify.annotations.NullMarked;
