package dev.reelhouse.catalog.tables.worker;

import java.io.Serializable;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * All that the worker needs to open a table.
 *
 * @param version the version to open, or 0 for the newest
 * @param newestVersion for a managed table, the newest version in storage. Those after {@code
 *     version} are Reelhouse's own and were never acknowledged.
 * @param head what PostgreSQL holds for a managed table, and null for a foreign one
 */
public record TableRef(
    String uri,
    Map<String, String> storageOptions,
    long version,
    long newestVersion,
    @Nullable PublishedHead head)
    implements Serializable {
  /** A version, and its schema as an Arrow IPC stream. */
  public record PublishedHead(long version, byte[] schema) implements Serializable {}

  boolean isManaged() {
    return head != null;
  }

  /** Leaves out the options, which hold credentials. */
  @Override
  public String toString() {
    return uri;
  }
}
