/** Commands that bring files into a dataset, and take them out. */
@NullMarked
package dev.reelhouse.cli.sources;

import org.jspecify.annotations.NullMarked;
