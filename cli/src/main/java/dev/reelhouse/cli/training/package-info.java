/** Runs from which the JDK makes its start-up caches. */
@NullMarked
package dev.reelhouse.cli.training;

import org.jspecify.annotations.NullMarked;
