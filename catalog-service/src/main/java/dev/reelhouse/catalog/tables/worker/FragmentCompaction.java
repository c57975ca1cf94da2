package dev.reelhouse.catalog.tables.worker;

import com.google.common.cache.CacheBuilder;
import dev.reelhouse.catalog.tables.layout.StorageLayout;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.lance.FragmentMetadata;
import org.lance.operation.Operation;
import org.lance.operation.Update;

/**
 * Merges neighbouring small fragments of a managed table and drops deleted rows. The rows go
 * through {@link FragmentWriter}, so they are read back, and they keep their order.
 */
final class FragmentCompaction {
  /** A write first merges the table's last fragments once this many are of a similar size. */
  private static final int TAIL_FRAGMENTS = 8;

  private static final long MAX_TAIL_BYTES = 8 << 20;
  private static final LanceCall.Replacement NO_GAIN =
      new LanceCall.Replacement(List.of(), List.of(), false);

  /** The data files of fragments that merging did not make fewer, so that it is not tried again. */
  private static final Set<String> UNMERGEABLE =
      Collections.newSetFromMap(
          CacheBuilder.newBuilder().maximumSize(10_000).<String, Boolean>build().asMap());

  private FragmentCompaction() {}

  static LanceCall.CompactionPlan plan(OpenTable table) throws Exception {
    List<List<FragmentMetadata>> groups = new ArrayList<>();
    long bytes = Long.MAX_VALUE / 2;
    long rows = 0;
    // A table in another layout is rewritten whole by the commit.
    boolean safe = StorageLayout.isSafe(table.stored().schema());
    for (FragmentMetadata fragment : safe ? table.fragments() : List.<FragmentMetadata>of()) {
      long size = bytesToMerge(table, fragment);
      if (bytes + size > FragmentWriter.MAX_BYTES
          || rows + fragment.getNumRows() > FragmentWriter.MAX_ROWS) {
        groups.add(new ArrayList<>());
        bytes = 0;
        rows = 0;
      }
      groups.getLast().add(fragment);
      bytes += size;
      rows += fragment.getNumRows();
    }
    return new LanceCall.CompactionPlan(
        table.fragments().size(),
        groups.stream()
            .filter(group -> group.size() > 1 || isThinned(group.getFirst()))
            .map(group -> group.stream().map(FragmentMetadata::getId).toList())
            .toList());
  }

  static LanceCall.Replacement compact(OpenTable table, List<Integer> ids) throws Exception {
    Set<Integer> chosen = Set.copyOf(ids);
    List<FragmentMetadata> group =
        table.fragments().stream().filter(each -> chosen.contains(each.getId())).toList();
    try {
      return rewrite(table, group);
    } catch (UnstorableRows e) {
      return new LanceCall.Replacement(group, List.of(), true);
    }
  }

  static long commit(OpenTable table, LanceCall.Replace call) throws Exception {
    table.discardUnacknowledged();
    List<LanceCall.Replacement> ready =
        call.replacements().stream()
            .filter(each -> !each.needsFallback() && isUnchanged(table, each.before()))
            .toList();
    if (!ready.isEmpty()) {
      table.commit(replace(ready), CommitIds.next());
    }
    for (LanceCall.Replacement replacement : call.replacements()) {
      if (replacement.needsFallback()) {
        mergeNow(table, replacement.before());
      }
    }
    table.announceCommit(table.inLayoutThatHolds(table::givenSchema));
    return table.version();
  }

  /**
   * Keeps the number of fragments logarithmic in the number of writes. Each version's manifest
   * lists every fragment, so without this a table's folder would grow with the square.
   */
  static void mergeTail(OpenTable table) throws Exception {
    if (!table.ref().isManaged()) {
      return;
    }
    List<FragmentMetadata> tail = new ArrayList<>();
    long rows = 0;
    for (FragmentMetadata fragment : table.fragments().reversed()) {
      // A fragment joins only those that at least double it, so a row is rewritten few times.
      if (tail.size() >= TAIL_FRAGMENTS && fragment.getNumRows() > rows) {
        break;
      }
      tail.add(fragment);
      rows += fragment.getNumRows();
    }
    while (tail.size() >= TAIL_FRAGMENTS && 2 * tail.getLast().getNumRows() > rows) {
      rows -= tail.removeLast().getNumRows();
    }
    if (tail.size() < TAIL_FRAGMENTS || !StorageLayout.isSafe(table.stored().schema())) {
      return;
    }
    int count = 0;
    for (long bytes = 0; count < tail.size(); count++) {
      bytes += bytesToMerge(table, tail.get(count));
      if (bytes > MAX_TAIL_BYTES) {
        break;
      }
    }
    if (count >= TAIL_FRAGMENTS) {
      mergeNow(table, tail.subList(0, count).reversed());
    }
  }

  /** Merges under the lock. If that takes a fallback layout, the table's rewrite does the work. */
  private static void mergeNow(OpenTable table, List<FragmentMetadata> group) throws Exception {
    try {
      LanceCall.Replacement replacement =
          table.inLayoutThatHolds(
              () -> isUnchanged(table, group) ? rewrite(table, group) : NO_GAIN);
      if (!replacement.before().isEmpty()) {
        table.commit(replace(List.of(replacement)), CommitIds.next());
      }
    } catch (UnstorableRows _) {
      // The rows read right as they are, so they stay so.
      group.forEach(fragment -> UNMERGEABLE.add(FragmentReader.fileName(fragment)));
    }
  }

  private static boolean isUnchanged(OpenTable table, List<FragmentMetadata> group) {
    Set<Integer> ids = group.stream().map(FragmentMetadata::getId).collect(Collectors.toSet());
    List<FragmentMetadata> now =
        table.fragments().stream().filter(each -> ids.contains(each.getId())).toList();
    return OpenTable.filesOf(now).equals(OpenTable.filesOf(group));
  }

  private static boolean isThinned(FragmentMetadata fragment) {
    return fragment.getNumDeletions() * 10 > fragment.getPhysicalRows()
        && !UNMERGEABLE.contains(FragmentReader.fileName(fragment));
  }

  private static long bytesToMerge(OpenTable table, FragmentMetadata fragment) throws Exception {
    boolean full = FragmentReader.storedBytes(fragment) > FragmentWriter.MAX_BYTES / 2;
    return full || UNMERGEABLE.contains(FragmentReader.fileName(fragment))
        ? FragmentWriter.MAX_BYTES + 1
        : FragmentReader.decodedBytes(table, fragment);
  }

  private static LanceCall.Replacement rewrite(OpenTable table, List<FragmentMetadata> before)
      throws Exception {
    FragmentWriter writer = new FragmentWriter(table, table.stored());
    FragmentReader.read(table, before, writer::add);
    List<FragmentMetadata> after = writer.finish();
    if (after.size() < before.size()
        || (after.size() == before.size()
            && before.stream().anyMatch(FragmentCompaction::isThinned))) {
      return new LanceCall.Replacement(List.copyOf(before), after, false);
    }
    table.catalog().send(new LanceReply.Discarded(OpenTable.filesOf(after)));
    before.forEach(fragment -> UNMERGEABLE.add(FragmentReader.fileName(fragment)));
    return NO_GAIN;
  }

  /** Lance orders fragments by id, so the new ones take the ids of the old. */
  private static Operation replace(List<LanceCall.Replacement> replacements) {
    List<FragmentMetadata> updated = new ArrayList<>();
    List<Long> removed = new ArrayList<>();
    for (LanceCall.Replacement replacement : replacements) {
      for (int i = 0; i < replacement.before().size(); i++) {
        int id = replacement.before().get(i).getId();
        if (i < replacement.after().size()) {
          FragmentMetadata fresh = replacement.after().get(i);
          updated.add(
              new FragmentMetadata(id, fresh.getFiles(), fresh.getPhysicalRows(), null, null));
        } else {
          removed.add((long) id);
        }
      }
    }
    // An index that another program built must no longer answer for these fragments.
    long[] everyField =
        replacements.stream()
            .flatMap(replacement -> replacement.after().stream())
            .flatMapToInt(fragment -> IntStream.of(fragment.getFiles().getFirst().getFields()))
            .distinct()
            .asLongStream()
            .toArray();
    return Update.builder()
        .removedFragmentIds(removed)
        .updatedFragments(updated)
        .newFragments(List.of())
        .fieldsModified(everyField)
        .build();
  }
}
