package dev.reelhouse.catalog.tables.worker;

import com.google.common.base.Verify;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.catalog.tables.layout.RowCopier;
import dev.reelhouse.catalog.tables.layout.Schemas;
import dev.reelhouse.catalog.tables.layout.StorageLayout;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;
import org.lance.Fragment;
import org.lance.FragmentMetadata;
import org.lance.ipc.ScanOptions;
import org.lance.operation.Operation;
import org.lance.operation.Update;

/**
 * An upsert or update: it marks the rows with the given keys as deleted, and writes them anew.
 * Lance's own merge commits files that cannot be read back first.
 */
final class KeyMerge {
  private static final String ROW_ADDRESS = "_rowaddr";

  private interface MatchSink {
    /** A stored row has the key of the write's row {@code number}. */
    void accept(Batch stored, int row, int number);
  }

  private final OpenTable table;
  private final List<Batch> rows;
  private final List<String> key;
  private final KeyIndex index;

  /** The offsets of the replaced rows, by fragment. */
  private final Map<Integer, List<Integer>> replaced = new HashMap<>();

  private KeyMerge(OpenTable table, List<Batch> rows) throws Exception {
    this.table = table;
    this.rows = rows;
    key = Schemas.key(table.givenSchema());
    index = new KeyIndex(rows, key);
  }

  static long commit(OpenTable table, LanceCall.Merge call, List<Batch> rows) throws Exception {
    table.discardUnacknowledged();
    table.checkSchemaIs(call.schema());
    FragmentCompaction.mergeTail(table);
    Operation update = table.inLayoutThatHolds(() -> new KeyMerge(table, rows).run(call.upserts()));
    table.announceCommit(table.givenSchema());
    table.commit(update, call.commitId());
    return table.version();
  }

  private Operation run(boolean upserts) throws Exception {
    // An append does not look at keys, so several stored rows may have one.
    int[] matches = new int[index.rows()];
    forEachMatch(
        table.fragments(),
        List.of(),
        (stored, row, number) -> {
          long address = stored.columns().getLast().getLong(row);
          replaced
              .computeIfAbsent((int) (address >>> 32), _ -> new ArrayList<>())
              .add((int) address);
          matches[number]++;
        });
    List<FragmentMetadata> touched =
        table.fragments().stream()
            .filter(fragment -> replaced.containsKey(fragment.getId()))
            .toList();

    FragmentWriter writer = new FragmentWriter(table, table.stored());
    List<String> kept =
        table.givenSchema().getFields().stream()
            .map(Field::getName)
            .filter(name -> rows.getFirst().find(name) == null)
            .toList();
    if (!kept.isEmpty()) {
      addWithKeptValues(touched, kept, writer);
    }
    for (int batch = 0; batch < rows.size(); batch++) {
      int first = index.firstRowOf(batch);
      writer.addCopies(
          rows.get(batch),
          row -> {
            int found = matches[first + row];
            boolean isNew = found == 0 && upserts && !index.isSuperseded(first + row);
            return isNew ? 1 : kept.isEmpty() ? found : 0;
          });
    }
    return deleteAndAdd(touched, writer.finish());
  }

  private void addWithKeptValues(
      List<FragmentMetadata> touched, List<String> kept, FragmentWriter writer) throws Exception {
    List<List<@Nullable Column>> columns = rows.stream().map(writer::arrange).toList();
    var current = new IdentityHashMap<Batch, List<@Nullable Column>>();
    forEachMatch(
        touched,
        kept,
        (stored, row, number) -> {
          if (!current.containsKey(stored)) {
            current.clear();
          }
          int batch = index.batchOf(number);
          writer.addMerged(
              columns.get(batch),
              number - index.firstRowOf(batch),
              current.computeIfAbsent(stored, writer::arrange),
              row);
        });
  }

  /** Reads the key and some more columns. The last column of each batch is the row's address. */
  private void forEachMatch(List<FragmentMetadata> fragments, List<String> more, MatchSink sink)
      throws Exception {
    List<String> names = Stream.concat(key.stream(), more.stream()).toList();
    ScanOptions.Builder options = new ScanOptions.Builder().withRowAddress(true);
    // Lance parses these names as SQL, and has no escape for its quote.
    if (names.stream().noneMatch(name -> name.contains("`"))) {
      options.columns(names);
    }
    FragmentReader.readNative(
        table,
        fragments,
        options,
        reader -> {
          Batch stored = NativeRows.copy(reader);
          Verify.verify(stored.columns().getLast().field().getName().equals(ROW_ADDRESS));
          List<Column> keys = key.stream().map(name -> asInTheWrite(stored, name)).toList();
          for (int row = 0; row < stored.rows(); row++) {
            int number = index.find(keys, row);
            if (number >= 0) {
              sink.accept(stored, row, number);
            }
          }
        });
  }

  private Column asInTheWrite(Batch stored, String name) {
    Column column = Objects.requireNonNull(stored.find(name));
    Field field = Objects.requireNonNull(rows.getFirst().find(name)).field();
    if (StorageLayout.sameBuffers(column.field(), field)) {
      return column;
    }
    ColumnBuilder converted = new ColumnBuilder(field);
    RowCopier.copy(column, 0, column.length(), field, converted);
    return converted.build();
  }

  private Operation deleteAndAdd(List<FragmentMetadata> touched, List<FragmentMetadata> added) {
    List<Long> emptied = new ArrayList<>();
    List<FragmentMetadata> thinned = new ArrayList<>();
    for (FragmentMetadata fragment : touched) {
      FragmentMetadata rest =
          new Fragment(table.dataset(), fragment).deleteRows(replaced.get(fragment.getId()));
      if (rest == null) {
        emptied.add((long) fragment.getId());
      } else {
        thinned.add(rest);
      }
    }
    if (!thinned.isEmpty()) {
      Set<String> files =
          thinned.stream().map(OpenTable::deletionFileOf).collect(Collectors.toSet());
      table.catalog().send(new LanceReply.Written(files));
    }
    return Update.builder()
        .removedFragmentIds(emptied)
        .updatedFragments(thinned)
        .newFragments(added)
        .build();
  }
}
