package dev.reelhouse.catalog.tables.worker;

import java.io.Serializable;
import java.time.Instant;
import java.util.List;
import org.lance.FragmentMetadata;

/**
 * A request to the worker, whose result is an {@code R}. Schemas are Arrow IPC streams, as clients
 * see them. Rows follow the call, with their dictionaries decoded. A call that commits returns the
 * version that it made.
 */
@SuppressWarnings("UnusedTypeParameter") // It gives the caller the result's type.
public sealed interface LanceCall<R> extends Serializable {
  TableRef table();

  record Create(TableRef table, byte[] schema) implements LanceCall<Long> {}

  /** Returns the schema. */
  record Describe(TableRef table) implements LanceCall<byte[]> {}

  /** Reads a group of fragments past some rows, and returns how many groups the version has. */
  record Scan(TableRef table, int group, long skippedRows, boolean sendsRows)
      implements LanceCall<Integer> {}

  /** Writes rows to files that a later {@link Insert} commits. */
  record Stage(TableRef table, byte[] schema, boolean overwrites)
      implements LanceCall<StagedFiles> {}

  /** Appends, or overwrites with, the staged files and then the call's own rows. */
  record Insert(
      TableRef table, String commitId, byte[] schema, boolean overwrites, List<StagedFiles> staged)
      implements LanceCall<Long> {}

  /** Replaces the rows that have the same key, and adds the others if it is an upsert. */
  record Merge(TableRef table, String commitId, byte[] schema, boolean upserts)
      implements LanceCall<Long> {}

  record PlanCompaction(TableRef table) implements LanceCall<CompactionPlan> {}

  /** Writes the rows of some fragments anew, for a later {@link Replace} to commit. */
  record Compact(TableRef table, List<Integer> fragmentIds) implements LanceCall<Replacement> {}

  /** Commits the replacements whose fragments are unchanged, and brings the layout up to date. */
  record Replace(TableRef table, List<Replacement> replacements) implements LanceCall<Long> {}

  record RestoreVersion(TableRef table, String commitId, long version) implements LanceCall<Long> {}

  record ListVersions(TableRef table) implements LanceCall<List<KeptVersion>> {}

  /** Keeps the version that readers saw at the cutoff, and all later ones. */
  record RemoveVersions(TableRef table, Instant cutoff) implements LanceCall<RemovedVersions> {}

  /**
   * Fragments that no version names yet.
   *
   * @param schema the schema in which they are stored
   * @param fieldIds the table's ids that they were written with, or empty for Lance's defaults
   */
  record StagedFiles(List<FragmentMetadata> fragments, byte[] schema, List<Integer> fieldIds)
      implements Serializable {}

  /** The table's number of fragments, and the runs of them that are worth merging. */
  record CompactionPlan(int fragments, List<List<Integer>> groups) implements Serializable {}

  /**
   * Fragments, and at most as many that hold their rows. Both are empty if nothing was gained.
   *
   * @param needsFallback nothing was written, because the table's layout must change first
   */
  record Replacement(
      List<FragmentMetadata> before, List<FragmentMetadata> after, boolean needsFallback)
      implements Serializable {}

  record KeptVersion(long version, Instant time, long rows) implements Serializable {}

  record RemovedVersions(long count, long bytes, long oldestKept) implements Serializable {}
}
