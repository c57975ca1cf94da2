/** Gets a new server's hot paths compiled before users need them. Start at {@code WarmUp}. */
@NullMarked
package dev.reelhouse.cli.warmup;

import org.jspecify.annotations.NullMarked;
