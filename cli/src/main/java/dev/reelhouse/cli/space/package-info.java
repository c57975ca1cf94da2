/** The commands that show what takes space, and reclaim it. */
@NullMarked
package dev.reelhouse.cli.space;

import org.jspecify.annotations.NullMarked;
