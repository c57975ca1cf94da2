/** Commands that read or rewrite a dataset's rows. */
@NullMarked
package dev.reelhouse.cli.rows;

import org.jspecify.annotations.NullMarked;
