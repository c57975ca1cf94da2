/** The connection to a server, and the options that several commands share. */
@NullMarked
package dev.reelhouse.cli.client;

import org.jspecify.annotations.NullMarked;
