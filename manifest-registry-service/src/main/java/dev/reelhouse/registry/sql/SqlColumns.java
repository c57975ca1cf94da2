package dev.reelhouse.registry.sql;

import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;

/** Inserts many rows with one statement, which takes one array for each column. */
public final class SqlColumns<T> {
  private final List<T> rows;
  private final StringJoiner names = new StringJoiner(", ");
  private final StringJoiner values = new StringJoiner(", ");
  private final List<Object> arrays = new ArrayList<>();

  public SqlColumns(List<T> rows) {
    this.rows = rows;
  }

  public void longs(String name, ToLongFunction<T> value) {
    add(name, "unnest(?::bigint[])", rows.stream().mapToLong(value).toArray());
  }

  /** Ids, where 0 stands for null. */
  public void references(String name, ToLongFunction<T> value) {
    add(name, "nullif(unnest(?::bigint[]), 0)", rows.stream().mapToLong(value).toArray());
  }

  public void booleans(String name, Predicate<T> value) {
    add(name, "unnest(?::boolean[])", rows.stream().map(value::test).toArray(Boolean[]::new));
  }

  public void texts(String name, Function<T, @Nullable String> value) {
    add(name, "unnest(?::text[])", rows.stream().map(value).toArray(String[]::new));
  }

  public void bytes(String name, Function<T, byte[]> value) {
    add(name, "unnest(?::bytea[])", rows.stream().map(value).toArray(byte[][]::new));
  }

  public void insertInto(JdbcClient jdbc, String table) {
    jdbc.sql("INSERT INTO %s (%s) SELECT %s".formatted(table, names, values))
        .params(arrays)
        .update();
  }

  /** Inserts the rows, each in place of any that has the same {@code uniqueKey}. */
  public void upsertInto(JdbcClient jdbc, String table, String uniqueKey) {
    String excluded = "excluded." + names.toString().replace(", ", ", excluded.");
    jdbc.sql(
            "INSERT INTO %s (%s) SELECT %s ON CONFLICT (%s) DO UPDATE SET (%s) = ROW (%s)"
                .formatted(table, names, values, uniqueKey, names, excluded))
        .params(arrays)
        .update();
  }

  private void add(String name, String expression, Object array) {
    names.add(name);
    values.add(expression);
    arrays.add(array);
  }
}
