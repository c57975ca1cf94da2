package dev.reelhouse.filter;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/** Works out an operand for each row of a batch. */
public final class OperandValues {
  private static final ArrowType DOUBLE =
      new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
  private static final List<String> SERIES_NAMES =
      List.of(":SeriesLines:names", ":SeriesPoints:names");

  private OperandValues() {}

  /** The columns that may name the positions of a column: those of the same entity. */
  public static List<String> seriesNameColumns(Field column) {
    String entity = column.getMetadata().getOrDefault("rerun:entity_path", "");
    return SERIES_NAMES.stream().map(component -> entity + component).toList();
  }

  public static boolean namesSeries(String column) {
    return SERIES_NAMES.stream().anyMatch(column::endsWith);
  }

  /** A column whose name is the operand's text. */
  static Column of(Operand operand, Batch batch) {
    return switch (operand) {
      case Operand.Call call -> {
        Column supplied = batch.find(call.toString());
        if (supplied == null) {
          throw ReelhouseException.invalid("The filter cannot call '" + call.function() + "' here");
        }
        yield supplied;
      }
      case Operand.ValuePath path -> select(path, batch);
      default -> {
        ColumnBuilder column = new ColumnBuilder(Fields.optional(operand.toString(), DOUBLE));
        for (double number : numbers(operand, batch)) {
          if (Double.isNaN(number)) {
            column.addNull();
          } else {
            column.addDouble(number);
          }
        }
        yield column.build();
      }
    };
  }

  /** NaN stands for a value that is missing. */
  public static double[] numbers(Operand operand, Batch batch) {
    double[] numbers = new double[batch.rows()];
    switch (operand) {
      case Operand.Constant(Number number) -> Arrays.fill(numbers, number.doubleValue());
      case Operand.Constant _ -> throw notANumber(operand);
      case Operand.Abs(var part) -> {
        double[] signed = numbers(part, batch);
        Arrays.setAll(numbers, row -> Math.abs(signed[row]));
      }
      case Operand.Arithmetic arithmetic -> {
        double[] left = numbers(arithmetic.left(), batch);
        double[] right = numbers(arithmetic.right(), batch);
        Arrays.setAll(numbers, row -> arithmetic.apply(left[row], right[row]));
      }
      case Operand.ValuePath _, Operand.Call _ -> {
        Column column = of(operand, batch);
        if (!CellValues.isNumber(column.field())) {
          throw notANumber(operand);
        }
        var values = CellValues.doubles(column);
        Arrays.setAll(numbers, row -> column.isNull(row) ? Double.NaN : values.applyAsDouble(row));
      }
    }
    return numbers;
  }

  private static ReelhouseException notANumber(Operand operand) {
    return ReelhouseException.invalid(
        "The filter calculates with " + operand + ", which is not a number");
  }

  /** Without a position, a cell gives its value only if it has exactly one. */
  private static Column select(Operand.ValuePath path, Batch batch) {
    Column column = batch.find(path.column());
    if (column == null) {
      throw ReelhouseException.invalid(
          "The filter names column '" + path.column() + "', which does not exist");
    }
    CellValues cells = new CellValues(column, path.fields());
    if (path.position() != null && cells.hasListAfter(path.fieldsBefore())) {
      throw ReelhouseException.invalid(
          path + " is a list. Put the position last, and count it through the nested lists");
    }
    List<Column> names =
        seriesNameColumns(column.field()).stream()
            .map(batch::find)
            .filter(Objects::nonNull)
            .toList();
    if (path.position() instanceof String && names.isEmpty()) {
      throw ReelhouseException.invalid(
          "Column '" + path.column() + "' has no series names, so give the position as a number");
    }
    Field field = Fields.withName(cells.values().field(), path.toString());
    ColumnBuilder selected = new ColumnBuilder(Fields.withNullable(field, true));
    int[] found = new int[1];
    for (int row = 0; row < batch.rows(); row++) {
      int wanted =
          switch (path.position()) {
            case null -> 0;
            case Integer position -> position;
            case Object name -> positionOf(name, names, row);
          };
      found[0] = -1;
      int count =
          cells.forEach(row, (position, at) -> found[0] = position == wanted ? at : found[0]);
      if (found[0] < 0 || (path.position() == null && count != 1)) {
        selected.addNull();
      } else {
        selected.append(cells.values(), found[0], found[0] + 1);
      }
    }
    return selected.build();
  }

  /** The place of a name among the series names of a row, or -1. */
  private static int positionOf(Object name, List<Column> columns, int row) {
    for (Column column : columns) {
      if (column.value(row) instanceof List<?> names && names.contains(name)) {
        return names.indexOf(name);
      }
    }
    return -1;
  }
}
