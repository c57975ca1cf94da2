package dev.reelhouse.service.database;

/** A bean of this type says that the process runs its own PostgreSQL, as {@code serve} does. */
public interface OwnDatabase {
  /** Empties the server's log of messages, which may quote rows. */
  void clearLog();
}
