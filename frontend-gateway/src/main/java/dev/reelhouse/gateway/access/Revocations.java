package dev.reelhouse.gateway.access;

import dev.reelhouse.proto.access.TokenInfo;

/** Knows which tokens and users have been revoked. */
interface Revocations {
  /** Notes that a token is in use. Throws if it is revoked, or if that cannot be found out. */
  void admit(TokenInfo token);
}
