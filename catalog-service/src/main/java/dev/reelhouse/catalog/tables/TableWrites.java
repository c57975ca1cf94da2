package dev.reelhouse.catalog.tables;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.entries.Catalog;
import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.catalog.tables.layout.RowSizes;
import dev.reelhouse.catalog.tables.layout.Schemas;
import dev.reelhouse.catalog.tables.worker.LanceCall;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Writes rows. A stream of batches is one commit, and no lock is held while it arrives. */
@Component
final class TableWrites {
  private static final long FRAGMENT_BYTES = 32 << 20;
  private static final long COPY_BYTES = 4 << 20;

  /** Up to this much goes to the worker along with the commit, and so is written under the lock. */
  private static final long UNSTAGED_BYTES = 1 << 20;

  private static final int MAX_MERGE_ROWS = 10_000_000;

  enum Mode {
    APPEND,
    OVERWRITE,
    UPSERT,
    UPDATE
  }

  private final TableStore store;
  private final LanceSessions lance;
  private final TableCommits commits;
  private final LabelOrders labelOrders;
  private final Catalog catalog;
  private final MemoryAccount memory;

  TableWrites(
      TableStore store,
      LanceSessions lance,
      TableCommits commits,
      LabelOrders labelOrders,
      Catalog catalog,
      MemoryBudget budget,
      TableSettings settings) {
    this.store = store;
    this.lance = lance;
    this.commits = commits;
    this.labelOrders = labelOrders;
    this.catalog = catalog;
    this.memory = budget.account("table writes", settings.writeMemoryBytes(budget));
  }

  /** Writes a stream whose first batch has the schema {@code given}. */
  void write(Entry entry, Mode mode, Schema given, Iterator<Batch> batches) {
    LanceSession session = lance.open(store.get(entry.storageId()));
    Schema schema = session.schema();
    if (!session.table().isManaged()) {
      // Another program may have given it columns that this Lance cannot write.
      Schemas.forNewTable(schema);
    }
    try (Reservation held = memory.empty()) {
      switch (mode) {
        case APPEND -> insert(entry, mode, session, schema, batches, held);
        case OVERWRITE -> insert(entry, mode, session, overwritten(schema, given), batches, held);
        case UPSERT, UPDATE -> merge(entry, mode, schema, given, batches, held);
      }
    }
  }

  /** Replaces every row, and gives the table exactly this schema, with its metadata. */
  void replace(Entry entry, Schema schema, Iterator<Batch> batches) {
    try (Reservation held = memory.empty()) {
      LanceSession session = lance.open(store.get(entry.storageId()));
      insert(entry, Mode.OVERWRITE, session, Schemas.forNewTable(schema), batches, held);
    }
  }

  /** An overwrite with the table's columns keeps its schema, key included. Others replace it. */
  private static Schema overwritten(Schema table, Schema given) {
    Map<String, Field> columns = new HashMap<>();
    given.getFields().forEach(field -> columns.put(field.getName(), field));
    boolean same =
        given.getFields().size() == table.getFields().size()
            && table.getFields().stream()
                .allMatch(
                    f ->
                        columns.containsKey(f.getName())
                            && Schemas.fits(columns.get(f.getName()), f));
    return same ? table : Schemas.forNewTable(given);
  }

  private void insert(
      Entry entry,
      Mode mode,
      LanceSession session,
      Schema schema,
      Iterator<Batch> batches,
      Reservation held) {
    boolean overwrites = mode == Mode.OVERWRITE;
    byte[] encoded = Ipc.writeSchema(schema);
    List<LanceCall.StagedFiles> staged = new ArrayList<>();
    Consumer<Batch> stage =
        rows ->
            staged.add(
                session.call(at -> new LanceCall.Stage(at, encoded, overwrites), List.of(rows)));
    List<Batch> last = new ArrayList<>();
    IncomingRows rows = new IncomingRows(schema, true);
    try {
      collect(rows, batches, bytes -> hold(held, bytes), stage);
      Consumer<Batch> rest = rows.byteSize() > UNSTAGED_BYTES ? stage : last::add;
      Optional.of(rows.take()).filter(batch -> batch.rows() > 0).ifPresent(rest);
    } catch (RuntimeException e) {
      session.deleteWrittenFiles();
      throw e;
    }
    if (overwrites || !staged.isEmpty() || !last.isEmpty()) {
      commit(
          entry,
          mode,
          rows,
          (at, id) -> new LanceCall.Insert(at, id, encoded, overwrites, staged),
          last,
          session.writtenFiles());
    }
  }

  private void merge(
      Entry entry,
      Mode mode,
      Schema table,
      Schema given,
      Iterator<Batch> batches,
      Reservation held) {
    boolean upserts = mode == Mode.UPSERT;
    List<String> key = Schemas.key(table);
    IncomingRows rows = new IncomingRows(mergedColumns(table, given, key, upserts), false);
    List<Batch> collected = new ArrayList<>();
    AtomicLong collectedBytes = new AtomicLong();
    Consumer<Batch> keep =
        batch -> {
          key.forEach(name -> checkKey(batch, name));
          collected.add(batch);
          collectedBytes.set(held.bytes());
          if (collected.stream().mapToLong(Batch::rows).sum() > MAX_MERGE_ROWS) {
            throw new ReelhouseException(
                ErrorCode.LIMIT_EXCEEDED,
                "An upsert or update may have " + MAX_MERGE_ROWS + " rows at most");
          }
        };
    collect(rows, batches, bytes -> hold(held, collectedBytes.get() + bytes), keep);
    Optional.of(rows.take()).filter(batch -> batch.rows() > 0).ifPresent(keep);
    if (!collected.isEmpty()) {
      byte[] encoded = Ipc.writeSchema(table);
      commit(
          entry,
          mode,
          rows,
          (at, id) -> new LanceCall.Merge(at, id, encoded, upserts),
          collected,
          Map.of());
    }
  }

  private void commit(
      Entry entry,
      Mode mode,
      IncomingRows incoming,
      TableCommits.CallFactory call,
      List<Batch> rows,
      Map<String, Integer> stagedFiles) {
    String name = mode.name().toLowerCase(Locale.ROOT);
    commits.commit(
        entry.storageId(),
        new TableCommits.Change(name, call, rows, stagedFiles),
        () -> {
          labelOrders.save(
              entry.storageId(), incoming.schema(), incoming.labelOrders(), mode == Mode.OVERWRITE);
          catalog.touchTable(entry);
        });
  }

  /** Passes on each fragment's worth of rows and leaves the rest, and reports the bytes held. */
  private static void collect(
      IncomingRows rows, Iterator<Batch> batches, LongConsumer held, Consumer<Batch> sink) {
    while (batches.hasNext()) {
      Batch batch = batches.next();
      rows.start(batch);
      RowSizes.forEachRange(
          batch,
          COPY_BYTES,
          (from, to) -> {
            held.accept(
                rows.byteSize() + Ipc.checked(() -> RowSizes.decodedBytes(batch, from, to)));
            rows.add(batch, from, to);
            held.accept(rows.byteSize());
            if (rows.byteSize() >= FRAGMENT_BYTES) {
              sink.accept(rows.take());
            }
          });
    }
  }

  private void hold(Reservation held, long bytes) {
    if (bytes > memory.limitBytes()) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          ("One row, or one upsert or update, may hold %d MiB; split the write or raise"
                  + " reelhouse.tables.write-memory")
              .formatted(memory.limitBytes() >> 20));
    }
    held.resize(bytes);
  }

  private static void checkKey(Batch batch, String name) {
    if (Objects.requireNonNull(batch.find(name)).nullCount() > 0) {
      throw ReelhouseException.invalid("The key column '" + name + "' holds a null");
    }
  }

  /** The table's columns that a merge writes: those given, and those that it cannot do without. */
  private static Schema mergedColumns(
      Schema table, Schema given, List<String> key, boolean addsRows) {
    if (key.isEmpty()) {
      throw ReelhouseException.invalid(
          "An upsert or update needs a key: a column with the metadata %s=true"
              .formatted(Schemas.KEY_MARK));
    }
    Set<String> names = new HashSet<>(key);
    given.getFields().forEach(field -> names.add(field.getName()));
    return new Schema(
        table.getFields().stream()
            .filter(field -> names.contains(field.getName()) || (addsRows && !field.isNullable()))
            .toList(),
        table.getCustomMetadata());
  }
}
