/** Takes live streams from the Rerun SDK and from relays. */
@NullMarked
package dev.reelhouse.gateway.live;

import org.jspecify.annotations.NullMarked;
