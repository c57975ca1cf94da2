/** Commands for revisions, forks and maintenance. */
@NullMarked
package dev.reelhouse.cli.versions;

import org.jspecify.annotations.NullMarked;
