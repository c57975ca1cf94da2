/** Commands about who may call a server, and who did. */
@NullMarked
package dev.reelhouse.cli.access;

import org.jspecify.annotations.NullMarked;
