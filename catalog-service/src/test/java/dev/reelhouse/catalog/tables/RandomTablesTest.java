package dev.reelhouse.catalog.tables;

import static dev.reelhouse.catalog.tables.TestTable.KEY;
import static dev.reelhouse.catalog.tables.TestTable.rowsOf;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_APPEND;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_OVERWRITE;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_REPLACE;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_UPDATE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.catalog.TestCatalog;
import dev.reelhouse.proto.cloud.TableInsertMode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Generated schemas and values go through every kind of write and through compaction, beside a map
 * from key to row. TABLE_SEEDS=FROM,TO tries other seeds; every tenth seed has long runs.
 */
class RandomTablesTest {
  static IntStream seeds() {
    String[] range = System.getenv().getOrDefault("TABLE_SEEDS", "0,20").split(",", 2);
    return IntStream.range(Integer.parseInt(range[0]), Integer.parseInt(range[1]));
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void aTableFollowsAMap(int seed) {
    Random random = new Random(seed * 7919L);
    boolean large = seed % 10 == 9;
    List<Field> fields = new ArrayList<>(List.of(KEY));
    for (int i = 0; i < (large ? 2 : 4); i++) {
      Field field = RandomColumns.field("c" + i, random.nextInt(large ? 3 : 4), random);
      fields.add(large && i == 0 ? Fields.list("c0", field) : Fields.withNullable(field, true));
    }
    Schema schema = new Schema(fields, Map.of("sorbet:version", "0.1.3"));
    TestTable table = TestTable.managed(TestCatalog.onDisk(), schema);
    Map<Object, List<Object>> model = new HashMap<>();
    long nextKey = 0;

    for (int step = 0; step < (large ? 5 : 12); step++) {
      int choice = step == 0 ? 0 : large ? new int[] {0, 0, 4, 9, 6}[step] : random.nextInt(10);
      String what = "seed %d, step %d, choice %d, %s".formatted(seed, step, choice, schema);
      if (choice == 9) {
        List<List<Object>> before = table.rows();
        table.compact();
        assertThat(table.rows().equals(before)).as(what).isTrue();
        continue;
      }
      TableInsertMode mode =
          switch (choice) {
            case 4, 5 -> TABLE_INSERT_MODE_REPLACE;
            case 6, 7 -> TABLE_INSERT_MODE_UPDATE;
            case 8 -> TABLE_INSERT_MODE_OVERWRITE;
            default -> TABLE_INSERT_MODE_APPEND;
          };
      boolean merges = choice >= 4 && choice <= 7;
      List<Field> given =
          fields.stream().filter(f -> f.equals(KEY) || !merges || random.nextInt(3) > 0).toList();
      if (mode == TABLE_INSERT_MODE_OVERWRITE) {
        model.clear();
      }
      Batch[] batches = new Batch[large ? 2 : 1 + random.nextInt(2)];
      for (int b = 0; b < batches.length; b++) {
        int count =
            (large ? new int[] {3000, merges ? 9 : 70_000} : new int[] {1, 2, 9, 400})
                [large ? (b + step) % 2 : random.nextInt(4)];
        BatchBuilder rows = new BatchBuilder(new Schema(given));
        for (int row = 0; row < count; row++) {
          rows.column(0).addLong(merges ? random.nextLong(-5, nextKey) : nextKey++);
        }
        for (int i = 1; i < given.size(); i++) {
          var values = RandomColumns.values(given.get(i), random.nextInt(100), random);
          boolean longRunOfNulls = count > 60_000 && i == 1 && step == 0;
          for (int row = 0; row < count; row++) {
            (longRunOfNulls ? (Consumer<ColumnBuilder>) ColumnBuilder::addNull : values)
                .accept(rows.column(i));
          }
        }
        batches[b] = rows.build();
        for (List<Object> row : rowsOf(batches[b])) {
          if (mode != TABLE_INSERT_MODE_UPDATE || model.containsKey(row.getFirst())) {
            List<Object> stored =
                model.computeIfAbsent(
                    row.getFirst(), _ -> Arrays.asList(new Object[fields.size()]));
            for (int i = 0; i < given.size(); i++) {
              stored.set(fields.indexOf(given.get(i)), row.get(i));
            }
          }
        }
      }
      try {
        table.write(mode, batches);
        List<List<Object>> rows = table.rows();
        assertThat(rows.size()).as(what).isEqualTo(model.size());
        assertThat(rows.stream().map(List::getFirst).distinct().count()).isEqualTo(model.size());
        assertThat(rows.stream().filter(row -> !row.equals(model.get(row.getFirst()))).limit(1))
            .as(what)
            .isEmpty();
      } catch (RuntimeException e) {
        throw new AssertionError(e.getMessage() + " at " + what);
      }
    }
    assertThat(table.schema()).isEqualTo(schema);
    assertThat(table.batches()).allMatch(batch -> batch.schema().equals(schema));
  }
}
