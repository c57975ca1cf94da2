/** What the gateways share about access: tokens, revocations, and audit lines. */
@NullMarked
package dev.reelhouse.catalog.access;

import org.jspecify.annotations.NullMarked;
