/** Commands that list, make and remove entries. */
@NullMarked
package dev.reelhouse.cli.catalog;

import org.jspecify.annotations.NullMarked;
