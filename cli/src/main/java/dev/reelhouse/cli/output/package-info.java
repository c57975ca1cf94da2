/** What commands print, and the codes that they exit with. */
@NullMarked
package dev.reelhouse.cli.output;

import org.jspecify.annotations.NullMarked;
