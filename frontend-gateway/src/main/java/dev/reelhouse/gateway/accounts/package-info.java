/** The calls with which an administrator lists and revokes tokens, and searches the audit log. */
@NullMarked
package dev.reelhouse.gateway.accounts;

import org.jspecify.annotations.NullMarked;
