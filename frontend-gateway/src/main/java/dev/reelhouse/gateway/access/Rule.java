package dev.reelhouse.gateway.access;

/** Who may use a route. Every RPC and HTTP route has one, or the server does not start. */
public enum Rule {
  /** Needs no token. For what is public, or carries a signature of its own. */
  ANYONE,
  /** Any token. The catalog hides the entries outside its scope. */
  READ,
  /** A read-write token, or one that may only send live streams. */
  SEND,
  /** A read-write token. */
  WRITE,
  /** A token that is not limited to some entries. */
  READ_ALL,
  /** A read-write token that is not limited to some entries. */
  WRITE_ALL;

  public boolean writes() {
    return this == SEND || this == WRITE || this == WRITE_ALL;
  }

  boolean spansEntries() {
    return this == READ_ALL || this == WRITE_ALL;
  }
}
