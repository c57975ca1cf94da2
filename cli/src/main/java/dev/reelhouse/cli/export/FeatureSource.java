package dev.reelhouse.cli.export;

import dev.reelhouse.common.ReelhouseException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * A column, or a field inside its structs, that gives values to a feature.
 *
 * @param path the struct members to follow
 * @param namesColumn the column that names the positions, if they have names
 * @param names the names in the order of the feature
 */
record FeatureSource(
    String column, List<String> path, @Nullable String namesColumn, List<?> names) {

  /** Gives the values below the path in order, each with the members that lead to it. */
  void forEachValue(@Nullable Object cell, BiConsumer<String, @Nullable Object> visitor) {
    visit(cell, 0, "", visitor);
  }

  private void visit(
      @Nullable Object cell, int depth, String name, BiConsumer<String, @Nullable Object> visitor) {
    switch (cell) {
      case List<?> items -> items.forEach(item -> visit(item, depth, name, visitor));
      case Map<?, ?> members ->
          members.forEach(
              (key, member) -> {
                if (depth >= path.size() || path.get(depth).equals(key)) {
                  visit(member, depth + 1, name + "." + key, visitor);
                }
              });
      case null, default -> {
        if (depth >= path.size()) {
          visitor.accept(name, cell);
        }
      }
    }
  }

  List<@Nullable Object> values(@Nullable Object cell) {
    List<@Nullable Object> values = new ArrayList<>();
    forEachValue(cell, (_, value) -> values.add(value));
    return values;
  }

  /** Whether a segment calls every position something else, so that only their order tells. */
  boolean isRenamed(List<?> own) {
    return own.size() == names.size() && Collections.disjoint(own, names);
  }

  /** ROS gives a JointState's joints in any order, which may differ from one start to the next. */
  List<@Nullable Object> inOrder(List<@Nullable Object> values, List<?> own, Object time) {
    if (own.equals(names)) {
      return values;
    }
    if (!own.containsAll(names) || Set.copyOf(names).size() != names.size()) {
      throw ReelhouseException.invalid(
          "'%s' has the series %s at %s, and the export has %s"
              .formatted(column, own, time, names));
    }
    List<@Nullable Object> ordered = new ArrayList<>();
    names.forEach(name -> ordered.add(values.get(own.indexOf(name))));
    return ordered;
  }

  @Override
  public String toString() {
    return path.isEmpty() ? column : column + "." + String.join(".", path);
  }
}
