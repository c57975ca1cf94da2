/** Sends files to a server that shares no disk with this machine, and registers them. */
@NullMarked
package dev.reelhouse.cli.upload;

import org.jspecify.annotations.NullMarked;
