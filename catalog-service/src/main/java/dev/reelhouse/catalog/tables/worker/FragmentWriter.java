package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.catalog.tables.layout.RowCopier;
import dev.reelhouse.catalog.tables.layout.RowEquality;
import dev.reelhouse.catalog.tables.layout.RowSizes;
import dev.reelhouse.catalog.tables.layout.StorageLayout;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntUnaryOperator;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import org.lance.Fragment;
import org.lance.FragmentMetadata;
import org.lance.WriteParams.WriteMode;

/**
 * Writes rows to new fragments, and reads each back before it counts.
 *
 * <p>A fragment is written as one batch, so each column is one page: Lance misreads nested lists
 * where two pages meet. Rows that Lance would get wrong, or did, are cut in two and tried again.
 */
final class FragmentWriter {
  static final long MAX_BYTES = 32 << 20;
  static final int MAX_ROWS = 1 << 20;

  private static final long COPY_BYTES = 4 << 20;
  private static final int MAX_FAILURES = 32;

  interface Write {
    List<FragmentMetadata> under(OpenTable.StoredSchema target) throws Exception;
  }

  record Output(OpenTable.StoredSchema schema, List<FragmentMetadata> fragments) {}

  private final OpenTable table;
  private final OpenTable.StoredSchema target;
  private final List<Field> fields;
  private final String fileFormat;
  private final BatchBuilder pending;
  private final List<FragmentMetadata> written = new ArrayList<>();
  private int failures;

  FragmentWriter(OpenTable table, OpenTable.StoredSchema target) {
    this.table = table;
    this.target = target;
    Schema decoded = StorageLayout.withoutDictionaries(target.schema());
    fields = decoded.getFields();
    pending = new BatchBuilder(decoded);
    fileFormat = table.dataset().getLanceFileFormatVersion();
  }

  /** Writes under {@code first}, or else with as many columns in their fallback as it takes. */
  static Output withFallbacks(OpenTable.StoredSchema first, Schema given, Write write)
      throws Exception {
    OpenTable.StoredSchema target = first;
    while (true) {
      try {
        return new Output(target, write.under(target));
      } catch (UnstorableRows e) {
        target = e.fallback(target.schema(), given);
      }
    }
  }

  /** Adds rows by their columns' names. Columns that they lack become null. */
  void add(Batch batch) {
    List<@Nullable Column> columns = arrange(batch);
    RowSizes.forEachRange(batch, COPY_BYTES, (from, to) -> add(columns, from, to));
  }

  /** Adds each row as often as {@code copies} says for its number. */
  void addCopies(Batch batch, IntUnaryOperator copies) {
    List<@Nullable Column> columns = arrange(batch);
    RowSizes.forEachRange(
        batch,
        COPY_BYTES,
        (from, to) -> {
          int run = from;
          for (int row = from; row < to; row++) {
            int count = copies.applyAsInt(row);
            if (count != 1) {
              add(columns, run, row);
              run = row + 1;
              for (; count > 0; count--) {
                add(columns, row, row + 1);
              }
            }
          }
          add(columns, run, to);
        });
  }

  /** A batch's columns in the table's order, with null for those that it lacks. */
  List<@Nullable Column> arrange(Batch batch) {
    Map<String, Column> byName = new HashMap<>();
    batch.columns().forEach(column -> byName.put(column.field().getName(), column));
    List<@Nullable Column> columns = new ArrayList<>();
    fields.forEach(field -> columns.add(byName.get(field.getName())));
    return columns;
  }

  private void add(List<@Nullable Column> columns, int from, int to) {
    while (from < to) {
      int end = Math.min(to, from + MAX_ROWS - pending.rows());
      for (int i = 0; i < fields.size(); i++) {
        copy(columns.get(i), from, end, i);
      }
      flushIfFull();
      from = end;
    }
  }

  /** Adds one row, whose columns come from {@code columns} where it has them. */
  void addMerged(
      List<@Nullable Column> columns, int row, List<@Nullable Column> others, int otherRow) {
    for (int i = 0; i < fields.size(); i++) {
      int at = columns.get(i) != null ? row : otherRow;
      copy(columns.get(i) != null ? columns.get(i) : others.get(i), at, at + 1, i);
    }
    flushIfFull();
  }

  /** The fragments, which are durable on return. */
  List<FragmentMetadata> finish() {
    flush();
    return written;
  }

  private void copy(@Nullable Column column, int from, int to, int index) {
    if (column == null) {
      pending.column(index).addNulls(to - from);
    } else {
      RowCopier.copy(column, from, to, fields.get(index), pending.column(index));
    }
  }

  private void flushIfFull() {
    if (pending.rows() >= MAX_ROWS || pending.byteSize() >= MAX_BYTES) {
      flush();
    }
  }

  private void flush() {
    if (pending.rows() > 0) {
      int before = written.size();
      store(pending.build());
      pending.clear();
      Set<String> files = OpenTable.filesOf(written.subList(before, written.size()));
      table.catalog().send(new LanceReply.Written(files));
    }
  }

  private void store(Batch rows) {
    boolean tooSparse =
        rows.rows() > 1 && rows.columns().stream().anyMatch(SparseLists::wouldOverflow);
    if (!tooSparse) {
      UnstorableRows problem = tryToStore(rows);
      if (problem == null) {
        return;
      }
      if (rows.rows() == 1 || failures > MAX_FAILURES) {
        throw problem;
      }
    }
    int middle = rows.rows() / 2;
    store(RowCopier.convert(rows, 0, middle, rows.schema()));
    store(RowCopier.convert(rows, middle, rows.rows(), rows.schema()));
  }

  /** Null if the rows were stored, and otherwise what fewer rows might not run into. */
  private @Nullable UnstorableRows tryToStore(Batch rows) {
    for (Column column : rows.columns()) {
      if (NullFaults.find(column) instanceof String fault) {
        var problem = new UnstorableRows(column.field().getName(), fault);
        if (table.ref().isManaged()) {
          // Another layout takes any number of such rows.
          throw problem;
        }
        failures++;
        return problem;
      }
    }
    Batch encoded = encodeDictionaries(rows);
    return encoded == null
        ? new UnstorableRows(null, "a row has more labels than its dictionary can index")
        : writeAndReadBack(encoded);
  }

  /** Only a foreign table stores dictionaries. Null if one would be too large for its index. */
  private @Nullable Batch encodeDictionaries(Batch rows) {
    if (!StorageLayout.hasDictionaries(target.schema())) {
      return rows;
    }
    try {
      Batch encoded = RowCopier.convert(rows, 0, rows.rows(), target.schema());
      return encoded.columns().stream().anyMatch(FragmentWriter::fillsItsIndex) ? null : encoded;
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.LIMIT_EXCEEDED) {
        return null;
      }
      throw e;
    }
  }

  /** Lance adds a value for null to a dictionary, and aborts if the index cannot count them all. */
  private static boolean fillsItsIndex(Column column) {
    if (column.dictionary() instanceof Column values) {
      int bits = column.field().getDictionary().getIndexType().getBitWidth();
      return bits < 32 && values.length() >= (1 << (bits - 1)) - 1;
    }
    return column.children().stream().anyMatch(FragmentWriter::fillsItsIndex);
  }

  private @Nullable UnstorableRows writeAndReadBack(Batch rows) {
    List<FragmentMetadata> fragments = List.of();
    UnstorableRows problem;
    try {
      fragments = NativeRows.lend(target.schema(), List.of(rows), this::write);
      long rowBytes = RowSizes.decodedBytes(rows, 0, rows.rows()) / rows.rows();
      problem = difference(rows, fragments, FragmentReader.batchRows(rowBytes));
      if (problem == null) {
        fragments.forEach(fragment -> FragmentReader.noteRowBytes(fragment, rowBytes));
        written.addAll(fragments);
        return null;
      }
    } catch (Exception e) {
      if (LanceErrors.isOutsideLance(e)) {
        throw LanceErrors.translate(e);
      }
      problem = new UnstorableRows(null, LanceErrors.describe(e));
    }
    failures++;
    table.catalog().send(new LanceReply.Discarded(OpenTable.filesOf(fragments)));
    return problem;
  }

  private List<FragmentMetadata> write(ArrowArrayStream stream) {
    return Fragment.write()
        .datasetUri(table.ref().uri())
        .storageOptions(table.ref().storageOptions())
        .dataStorageVersion(fileFormat)
        .maxRowsPerFile(MAX_ROWS)
        // To append, Lance opens the table for its field ids.
        .mode(target.fieldIds().isEmpty() ? WriteMode.CREATE : WriteMode.APPEND)
        .data(stream)
        .execute();
  }

  private @Nullable UnstorableRows difference(
      Batch rows, List<FragmentMetadata> fragments, int batchRows) throws Exception {
    if (fragments.getFirst().getFiles().getFirst().getFileMajorVersion() == 0
        && fragments.getFirst().getFiles().getFirst().getFileMinorVersion() < 3) {
      // Lance's first file format can be read only as part of a table.
      return null;
    }
    AtomicInteger read = new AtomicInteger();
    Set<String> changed = new LinkedHashSet<>();
    for (FragmentMetadata fragment : fragments) {
      DataFileReader.read(
          table.ref(),
          fragment,
          batchRows,
          batch -> {
            int from = read.getAndAdd(batch.rows());
            for (int i = 0; i < fields.size(); i++) {
              if (!RowEquality.equal(
                  rows.columns().get(i), from, batch.columns().get(i), 0, batch.rows())) {
                changed.add(fields.get(i).getName());
              }
            }
          });
    }
    if (!changed.isEmpty()) {
      return new UnstorableRows(changed.iterator().next(), "it read back with other values");
    }
    return read.get() == rows.rows()
        ? null
        : new UnstorableRows(null, read + " of " + rows.rows() + " rows read back");
  }
}
