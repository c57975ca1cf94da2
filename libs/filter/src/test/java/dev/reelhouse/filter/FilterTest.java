package dev.reelhouse.filter;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.ToIntFunction;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FilterTest {
  private static final long BIG = (1L << 53) + 1;
  private static final Batch BATCH =
      Batch.of(
          3,
          List.of(
              column(Fields.optional("id", Fields.UTF8), "ep_1", "it's\n50%", "Émile"),
              column(Fields.optional("n", Fields.INT64), BIG, -2L, null),
              column(Fields.optional("u", Fields.UINT64), -1L, 0L, 1L),
              column(Fields.optional("ok", Fields.BOOL), true, false, null),
              column(Fields.optional("at", Fields.TIMESTAMP), 0L, 1_000_000_001L, null),
              column(Fields.optional("took", Fields.DURATION), 0L, 1_500_000_000L, null),
              column(
                  Fields.optional("f", new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE)),
                  0.1,
                  Double.NaN,
                  -0.0),
              column(
                  Fields.list("property:run:score", Fields.optional("item", Fields.INT64)),
                  List.of(9L),
                  List.of(9L, 3L),
                  List.of())));

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          "property:run:score" >= 9 AND id LIKE 'ep%' | {0}
          “property:run:score” ≥ 9 and id = ‘ep_1’    | {0}
          property:run:score != 1                     | {0}
          property:run:score HAS 9                    | {0, 1}
          property:run:score NOT HAS 3                | {0, 2}
          n = 9007199254740993                        | {0}
          n = 9007199254740992.0                      | {}
          n > 9007199254740992.0                      | {0}
          n BETWEEN −2.5 AND -1.5                     | {1}
          n NOT IN (-2.0, 7)                          | {0}
          0 > n                                       | {1}
          u = 18446744073709551615                    | {0}
          f = 0.1                                     | {0}
          f <> 0.1                                    | {2}
          f = 0                                       | {2}
          ok                                          | {0}
          NOT ok                                      | {1}
          ok IS NULL OR ok AND n < 0                  | {2}
          at > '1970-01-01'                           | {1}
          at = '1970-01-01 01:00:01.000000001+01:00'  | {1}
          at < '9999-01-01T00:00Z'                    | {0, 1}
          took = 'PT1.5S'                             | {1}
          took = 1.5s AND took IN (1s500ms, '1500MS') | {1}
          took BETWEEN 1ns AND 0.025min               | {1}
          1499999µs < took AND took < 1h              | {1}
          took > -1d AND took <= 0                    | {0}
          id LIKE 'it''s_50\\%'                       | {1}
          id ILIKE 'éMILE'                            | {2}
          id REGEXP '^\\w+$'                          | {0, 2}
          """)
  void matches(String text, String rows) {
    assertThat(Filter.parse(text).matches(BATCH)).hasToString(rows);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          n >                        | character 4: it ends too soon
          id = "ep"                  | character 6: unexpected "ep" (text goes in
          id = 'ep                   | character 6: this quote is never closed
          n = NULL                   | IS NULL
          n = 1; DROP TABLE x        | character 6: unexpected ;
          n = 1e999                  | too large
          ok OR missing = 1          | column 'missing', which does not exist
          n = '1'                    | column 'n', of type Int64, with '1'
          n LIKE '1%'                | column 'n'
          id IN ('a', 1)             | column 'id'
          at > '2026-02-30'          | not a time
          took > 6                   | 6, which has no unit. Write 6s
          took IN (0, 0.5)           | no unit
          took > '6'                 | not a duration
          took > 0.5ns               | whole nanoseconds
          n > 6s                     | of type Int64, with a duration
          id REGEXP '(a'             | missing closing )
          id REGEXP '((a{99}){99}){99}' | may expand to at most
          """)
  void explainsWhatIsWrong(String text, String message) {
    assertThatThrownBy(() -> Filter.parse(text).matches(BATCH))
        .isInstanceOf(ReelhouseException.class)
        .hasMessageContaining(message);
  }

  @Test
  void limitsSizeAndNesting() {
    assertThat(Filter.parse("(".repeat(100) + "ok" + ")".repeat(100)).columns()).containsOnly("ok");
    assertThat(Filter.parse("NOT ".repeat(100_000) + "ok").matches(BATCH)).hasToString("{0}");
    for (String text : List.of("(".repeat(101), "ok OR ".repeat(2_001), "x".repeat(1_000_001))) {
      assertThatThrownBy(() -> Filter.parse(text)).hasMessageContaining("at most");
    }
  }

  @Test
  void likeDoesNotBacktrack() {
    assertThat(TextPattern.like("%a".repeat(50) + "b").matches("a".repeat(10_000))).isFalse();
  }

  /** A filter's text, and its truth for a row: 0 is false, 1 unknown and 2 true. */
  private record Model(String text, ToIntFunction<Long[]> truth) {}

  private static final List<Number> NUMBERS =
      List.of(0L, -1L, 2L, BIG, BIG - 1, Long.MAX_VALUE, 0.5, 2.0, 0x1p53, 0x1p63, -1.0);

  @Test
  void agreesWithThreeValuedLogic() {
    Random random = new Random(7);
    Long[] cells = {null, 0L, -1L, 2L, BIG, BIG - 1, Long.MAX_VALUE};
    Long[][] rows = new Long[60][];
    Arrays.setAll(rows, _ -> new Long[] {cells[random.nextInt(7)], cells[random.nextInt(7)]});
    Batch batch =
        Batch.of(
            rows.length,
            List.of(
                column(
                    Fields.optional("c0", Fields.INT64), Stream.of(rows).map(r -> r[0]).toArray()),
                column(
                    Fields.list("c1", Fields.optional("item", Fields.INT64)),
                    Stream.of(rows).map(r -> Collections.singletonList(r[1])).toArray())));
    for (int round = 0; round < 2_000; round++) {
      Model model = model(random, 4);
      BitSet expected = new BitSet();
      for (int row = 0; row < rows.length; row++) {
        expected.set(row, model.truth.applyAsInt(rows[row]) == 2);
      }
      Filter filter = Filter.parse(model.text);
      assertThat(filter.matches(batch)).as(model.text).isEqualTo(expected);
      expected.flip(0, rows.length);
      assertThat(new Filter.NotTrue(filter).matches(batch)).as(model.text).isEqualTo(expected);
    }
  }

  private static Model model(Random random, int depth) {
    int kind = random.nextInt(depth == 0 ? 3 : 7);
    int column = random.nextInt(2);
    if (kind == 0) {
      return new Model("c" + column + " IS NOT NULL", row -> row[column] == null ? 0 : 2);
    }
    if (kind < 3) {
      Number literal = NUMBERS.get(random.nextInt(NUMBERS.size()));
      BigDecimal exact =
          literal instanceof Long n ? new BigDecimal(n) : new BigDecimal(literal.doubleValue());
      String operator = List.of("<", "<=", "=", "<>", ">", ">=").get(random.nextInt(6));
      return new Model(
          "c" + column + operator + literal,
          row -> {
            if (row[column] == null) {
              return 1;
            }
            char order =
                "<=>".charAt(Integer.signum(new BigDecimal(row[column]).compareTo(exact)) + 1);
            return operator.indexOf(order) >= 0 ? 2 : 0;
          });
    }
    Model a = model(random, depth - 1);
    if (kind == 3) {
      return new Model("NOT " + a.text, row -> 2 - a.truth.applyAsInt(row));
    }
    Model b = model(random, depth - 1);
    return kind == 4
        ? new Model(
            "(" + a.text + " AND " + b.text + ")",
            row -> Math.min(a.truth.applyAsInt(row), b.truth.applyAsInt(row)))
        : new Model(
            "(" + a.text + " OR " + b.text + ")",
            row -> Math.max(a.truth.applyAsInt(row), b.truth.applyAsInt(row)));
  }

  private static Column column(Field field, Object... cells) {
    ColumnBuilder builder = new ColumnBuilder(field);
    for (Object cell : cells) {
      add(builder, cell);
    }
    return builder.build();
  }

  private static void add(ColumnBuilder builder, Object cell) {
    switch (cell) {
      case null -> builder.addNull();
      case Long number -> builder.addLong(number);
      case Double number -> builder.addDouble(number);
      case Boolean flag -> builder.addBoolean(flag);
      case List<?> items -> {
        items.forEach(item -> add(builder.items(), item));
        builder.endList();
      }
      default -> builder.addString((String) cell);
    }
  }
}
