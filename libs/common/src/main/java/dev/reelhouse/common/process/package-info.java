/** Runs outside programs, and native code that can crash, in child processes with limits. */
@NullMarked
package dev.reelhouse.common.process;

import org.jspecify.annotations.NullMarked;
