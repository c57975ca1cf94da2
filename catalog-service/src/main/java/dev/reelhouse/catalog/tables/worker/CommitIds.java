package dev.reelhouse.catalog.tables.worker;

import java.util.UUID;

/**
 * The ids of Reelhouse's Lance transactions. A version's manifest names its transaction, so an id
 * tells whether a commit landed, and its prefix tells our versions from those of other programs.
 */
public final class CommitIds {
  private static final String PREFIX = "4ee1405e-7ab1-";

  private CommitIds() {}

  /** A new id, in the form of a UUID. */
  public static String next() {
    return PREFIX + UUID.randomUUID().toString().substring(PREFIX.length());
  }

  public static boolean isOurs(String transactionFile) {
    return transactionFile.contains(PREFIX);
  }
}
