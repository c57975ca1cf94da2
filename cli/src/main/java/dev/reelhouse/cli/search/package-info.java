/** Commands that build and search indexes. */
@NullMarked
package dev.reelhouse.cli.search;

import org.jspecify.annotations.NullMarked;
