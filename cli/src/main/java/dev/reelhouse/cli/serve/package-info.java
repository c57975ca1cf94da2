/** The whole server in one JVM, and the commands that work on its data folder. */
@NullMarked
package dev.reelhouse.cli.serve;

import org.jspecify.annotations.NullMarked;
