/** The public calls that measure managed storage and remove unused uploads. */
@NullMarked
package dev.reelhouse.gateway.space;

import org.jspecify.annotations.NullMarked;
