package dev.reelhouse.signals;

import dev.reelhouse.filter.CellValues;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/** Finds the numbers in a component's type. */
public final class NumericFields {
  /** Their numbers describe a picture or a file, and share its chunks. */
  private static final Pattern BULKY_ARCHETYPES =
      Pattern.compile(
          "((Encoded)?(Depth|Segmentation)?Image|VideoStream|Asset\\w+|Mesh3D|Tensor|Mcap\\w+):.*");

  private NumericFields() {}

  /** The struct fields that lead to each kind of number in a column that is summarized. */
  public static List<List<String>> of(Field column) {
    boolean isSummarized =
        Sorbet.kind(column) == Sorbet.Kind.COMPONENT
            && !column.getChildren().isEmpty()
            && !column.getName().startsWith("property:")
            && !BULKY_ARCHETYPES.matcher(Descriptor.of(column).component()).matches();
    return isSummarized ? inCells(column) : List.of();
  }

  /** The same for a column of a chunk, whatever its component. */
  public static List<List<String>> inCells(Field column) {
    List<List<String>> paths = new ArrayList<>();
    add(column.getChildren().getFirst(), List.of(), paths);
    return paths;
  }

  private static void add(Field field, List<String> path, List<List<String>> paths) {
    if (CellValues.isNumber(field)) {
      paths.add(path);
    } else if (CellValues.isList(field) && !isBlob(field)) {
      add(field.getChildren().getFirst(), path, paths);
    } else if (field.getType() instanceof ArrowType.Struct && field.getDictionary() == null) {
      for (Field member : field.getChildren()) {
        add(member, Stream.concat(path.stream(), Stream.of(member.getName())).toList(), paths);
      }
    }
  }

  private static boolean isBlob(Field list) {
    return !(list.getType() instanceof ArrowType.FixedSizeList)
        && list.getChildren().getFirst().getType() instanceof ArrowType.Int item
        && item.getBitWidth() == 8;
  }

  /** A path as a summary has it. */
  public static String name(List<String> path) {
    return String.join(".", path);
  }
}
