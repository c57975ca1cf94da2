/** The relay that runs on a robot, between the SDK and a server. */
@NullMarked
package dev.reelhouse.cli.relay;

import org.jspecify.annotations.NullMarked;
