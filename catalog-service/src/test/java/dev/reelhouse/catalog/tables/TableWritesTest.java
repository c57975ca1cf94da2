package dev.reelhouse.catalog.tables;

import static dev.reelhouse.catalog.TestCatalog.assertFails;
import static dev.reelhouse.catalog.tables.TestTable.KEY;
import static dev.reelhouse.catalog.tables.TestTable.SCHEMA;
import static dev.reelhouse.catalog.tables.TestTable.SCORE;
import static dev.reelhouse.catalog.tables.TestTable.TEXT;
import static dev.reelhouse.catalog.tables.TestTable.batch;
import static dev.reelhouse.catalog.tables.TestTable.keys;
import static dev.reelhouse.catalog.tables.TestTable.message;
import static dev.reelhouse.catalog.tables.TestTable.row;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_APPEND;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_OVERWRITE;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_REPLACE;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_UPDATE;
import static io.grpc.Status.Code.INVALID_ARGUMENT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.catalog.TestCatalog;
import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.catalog.entries.EntryFinder;
import dev.reelhouse.catalog.tables.layout.Schemas;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.cloud.EntryFilter;
import dev.reelhouse.proto.cloud.TableInsertMode;
import dev.reelhouse.service.Protos;
import dev.reelhouse.storage.Location;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class TableWritesTest {
  private static final String EVERY_KIND = "dev.reelhouse.catalog.tables.TestTable#ofEveryKind";

  @ParameterizedTest
  @MethodSource(EVERY_KIND)
  void everyModeFollowsAMap(TestTable table) {
    Random random = new Random(11);
    Map<Long, List<Object>> model = new HashMap<>();
    long unusedKey = 100;
    for (int step = 0; step < 24; step++) {
      TableInsertMode mode =
          TableInsertMode.forNumber(step % 8 == 7 ? 2 : new int[] {1, 3, 3, 4}[random.nextInt(4)]);
      boolean merges = mode == TABLE_INSERT_MODE_REPLACE || mode == TABLE_INSERT_MODE_UPDATE;
      boolean withText = mode == TABLE_INSERT_MODE_OVERWRITE || random.nextBoolean();
      if (mode == TABLE_INSERT_MODE_OVERWRITE) {
        model.clear();
      }
      Batch[] batches = new Batch[1 + random.nextInt(3)];
      for (int i = 0; i < batches.length; i++) {
        List<List<Object>> rows = new ArrayList<>();
        for (int count = random.nextInt(6); count > 0; count--) {
          long key = merges ? random.nextLong(unusedKey - 110, unusedKey) / 10 * 10 : unusedKey++;
          Long score = random.nextInt(4) == 0 ? null : random.nextLong();
          List<Object> old = model.get(key);
          Object text = withText ? "tëxt " + random.nextInt() : old == null ? null : old.get(1);
          rows.add(withText ? row(score, text, key) : row(score, key));
          if (old != null || mode != TABLE_INSERT_MODE_UPDATE) {
            model.put(key, row(key, text, score));
          }
        }
        batches[i] = batch(withText ? List.of(SCORE, TEXT, KEY) : List.of(SCORE, KEY), rows);
      }
      table.write(mode, batches);
      assertThat(table.rows())
          .as("step %d, %s", step, mode)
          .containsExactlyInAnyOrderElementsOf(model.values());
    }
    assertThat(table.schema().getFields()).isEqualTo(SCHEMA.getFields());
  }

  @ParameterizedTest
  @MethodSource(EVERY_KIND)
  void concurrentWritersLoseNoRows(TestTable table) {
    TestTable elsewhere =
        table.stored().isManaged() ? table : new TestTable(TestCatalog.onDisk(), table.entry());
    List<Long> keys = LongStream.range(0, 16).boxed().toList();
    Workers.forEach(
        keys,
        8,
        key ->
            (key % 4 < 2 ? table : elsewhere)
                .write(
                    key % 2 == 0 ? TABLE_INSERT_MODE_APPEND : TABLE_INSERT_MODE_REPLACE,
                    keys(key)));
    assertThat(table.firstColumn()).containsExactlyInAnyOrderElementsOf(keys);
  }

  @Test
  void aStreamIsOneVersion() {
    TestTable table = withRow1();
    table.write(TABLE_INSERT_MODE_OVERWRITE, keys(2), keys(3), keys(4));
    assertThat(table.firstColumn()).containsExactly(2L, 3L, 4L);
    assertThat(table.stored().head().version()).isEqualTo(3);
    assertThat(
            Protos.nanos(
                table
                    .catalog()
                    .find(EntryFilter.newBuilder().setId(table.id()))
                    .getFirst()
                    .getUpdatedAt()))
        .isGreaterThan(Protos.nanos(table.entry().getDetails().getUpdatedAt()));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4})
  void aStreamThatBreaksOffChangesNothing(int mode) throws Exception {
    TestTable table = withRow1();
    var call = table.startWrite();
    call.write(
        message(
            TableInsertMode.forNumber(mode),
            batch(SCHEMA.getFields(), List.of(row(1L, "new", 0L)))));
    call.write(message(TableInsertMode.forNumber(mode), keys(2)));
    call.write(message(TableInsertMode.forNumber(mode), keys(3)));
    call.cancel("gone", null);
    table.write(TABLE_INSERT_MODE_APPEND, keys(9));
    assertThat(table.rows()).isEqualTo(TestTable.rowsOf(keys(1, 9)));
  }

  @Test
  void aLongStreamNeedsLittleMemoryAndLeavesNoFilesIfItFails() throws IOException {
    TestTable table = TestTable.managed(TestCatalog.onDisk(), SCHEMA);
    Batch[] batches = new Batch[7];
    String text = "x".repeat(1 << 20);
    Arrays.setAll(
        batches,
        i ->
            batch(
                SCHEMA.getFields(),
                LongStream.range(0, 17).mapToObj(k -> row(i * 17L + k, text, k)).toList()));
    assertFails(
        INVALID_ARGUMENT,
        "may hold 100 MiB",
        () -> table.write(TABLE_INSERT_MODE_REPLACE, batches));
    assertFails(
        INVALID_ARGUMENT,
        "'Key' is missing",
        () ->
            table.write(
                TABLE_INSERT_MODE_APPEND,
                batches[0],
                batches[1],
                batch(List.of(SCORE), List.of(row(1L)))));
    assertThat(((Location.File) table.stored().location()).path().resolve("data"))
        .isEmptyDirectory();

    table.write(TABLE_INSERT_MODE_APPEND, batches);
    assertThat(table.batches())
        .allMatch(batch -> batch.rows() <= 34)
        .flatMap(TestTable::rowsOf)
        .hasSize(7 * 17);
  }

  @Test
  void badRowsAreRefusedByColumn() {
    TestTable table = withRow1();
    Field optionalKey = Fields.withNullable(KEY, true);
    Map<String, Batch> faults =
        Map.of(
            "'Key' is not nullable",
            batch(List.of(optionalKey), List.of(row((Object) null))),
            "'Key' must be Int64",
            batch(List.of(Fields.withName(TEXT, "Key")), List.of(row("1"))),
            "'extra' is not in the table",
            batch(List.of(KEY, Fields.withName(SCORE, "extra")), List.of(row(2L, 2L))),
            "'Key' is given twice",
            batch(List.of(KEY, KEY), List.of(row(2L, 2L))),
            "'some text' holds text",
            batch(
                List.of(KEY, TEXT),
                List.of(row(2L, new byte[] {(byte) 0xC3}), row(3L, new byte[] {(byte) 0xA9}))),
            "not UTF-8",
            batch(List.of(KEY, TEXT), List.of(row(2L, new byte[] {-1}))));
    for (TableInsertMode mode : List.of(TABLE_INSERT_MODE_APPEND, TABLE_INSERT_MODE_REPLACE)) {
      faults.forEach(
          (text, batch) -> assertFails(INVALID_ARGUMENT, text, () -> table.write(mode, batch)));
    }
    TestTable keyless = TestTable.managed(table.catalog(), new Schema(List.of(SCORE)));
    assertFails(
        INVALID_ARGUMENT,
        Schemas.KEY_MARK,
        () -> keyless.write(TABLE_INSERT_MODE_REPLACE, batch(List.of(SCORE), List.of(row(1L)))));
    assertThat(table.firstColumn()).containsExactly(1L);
  }

  @Test
  void aWriteIsRefusedIfTheSchemaChangedMeanwhile() {
    TestTable table = withRow1();
    Entry entry = table.catalog().bean(EntryFinder.class).table(EntryFinder.id(table.id()));
    Iterator<Batch> slowStream =
        Stream.of(keys(2))
            .peek(
                _ ->
                    table.write(
                        TABLE_INSERT_MODE_OVERWRITE, batch(List.of(TEXT), List.of(row("only")))))
            .iterator();
    assertThatThrownBy(
            () ->
                table
                    .catalog()
                    .bean(TableWrites.class)
                    .write(entry, TableWrites.Mode.APPEND, SCHEMA, slowStream))
        .hasMessageContaining("schema changed");
    assertThat(table.schema().getFields()).containsExactly(TEXT);
    assertThat(table.rows()).containsExactly(row("only"));
  }

  @Test
  void aVersionThatPostgresNeverNamedIsNeitherReadNorBuiltOn() {
    for (TestCatalog catalog : List.of(TestCatalog.onDisk(), TestCatalog.onS3())) {
      TestTable table = TestTable.managed(catalog, SCHEMA);
      table.write(TABLE_INSERT_MODE_APPEND, keys(1));
      for (TableInsertMode next : List.of(TABLE_INSERT_MODE_APPEND, TABLE_INSERT_MODE_REPLACE)) {
        List<Object> published = table.firstColumn();
        long version = table.stored().head().version();
        table.write(TABLE_INSERT_MODE_APPEND, keys(-1));
        catalog
            .bean(TableStore.class)
            .publish(table.stored().storageId(), new StoredTable.Head(version, SCHEMA), "");
        assertThat(table.firstColumn()).isEqualTo(published);
        table.write(next, keys(version));
        assertThat(table.firstColumn())
            .containsAll(published)
            .contains(version)
            .doesNotContain(-1L);
      }
    }
  }

  @Test
  void aManifestThatAPowerFailureEmptiedDoesNotBlockWriters() throws IOException {
    TestTable table = withRow1();
    Path versions = ((Location.File) table.stored().location()).path().resolve("_versions");
    Files.createFile(versions.resolve(Long.toUnsignedString(~3L) + ".manifest"));
    assertThat(table.firstColumn()).containsExactly(1L);
    table.write(TABLE_INSERT_MODE_APPEND, keys(2));
    assertThat(table.firstColumn()).containsExactly(1L, 2L);
  }

  private static TestTable withRow1() {
    TestTable table = TestTable.managed(TestCatalog.onDisk(), SCHEMA);
    table.write(TABLE_INSERT_MODE_APPEND, keys(1));
    return table;
  }
}
