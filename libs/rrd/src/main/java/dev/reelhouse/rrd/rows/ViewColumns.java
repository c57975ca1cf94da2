package dev.reelhouse.rrd.rows;

import static java.util.Objects.requireNonNullElse;

import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.rrd.schema.Sorbet;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/** The columns of a dataset that a query looks at, and those that it returns. */
final class ViewColumns {
  static final Field SEGMENT_ID = Fields.required("rerun_segment_id", Fields.UTF8);

  /** The components whose cells make rows, selected or not. */
  final List<ComponentColumn> components = new ArrayList<>();

  /** The columns of the result. */
  final List<Field> selected = new ArrayList<>();

  /** The selected timelines other than the index. */
  final List<Field> otherTimelines;

  final List<WindowColumn> windows = new ArrayList<>();

  final @Nullable Field index;
  final @Nullable ComponentColumn primary;

  /** The ancestors whose recursive Clears count. */
  final Predicate<String> seesClearsOf;

  private final Set<String> selectedNames = new HashSet<>();
  private final Map<String, Field> byName = new HashMap<>();

  /** {@code fields} is the dataset's schema. */
  ViewColumns(List<Field> fields, RowQuery query, Predicate<String> entities) {
    fields.forEach(field -> byName.put(field.getName(), field));
    byName.put(SEGMENT_ID.getName(), SEGMENT_ID);
    byName.remove(Sorbet.ROW_ID.getName());
    index = query.index() == null ? null : timeline(fields, query.index());
    primary = query.notNull() == null ? null : component("not_null", query.notNull());

    Set<String> named = new LinkedHashSet<>(requireNonNullElse(query.columns(), List.of()));
    selected.add(SEGMENT_ID);
    for (Field field : fields) {
      boolean isTime = Sorbet.kind(field) == Sorbet.Kind.TIME;
      boolean isShown = !isTime && isShown(field, query, entities);
      if (query.columns() == null ? isTime || isShown : field.equals(index)) {
        selected.add(field);
      }
      if (isShown || (isComponent(field) && named.contains(field.getName()))) {
        components.add(ComponentColumn.of(field));
      }
    }
    selected.removeIf(field -> named.contains(field.getName()));
    named.forEach(name -> selected.add(column(name)));
    selected.forEach(field -> selectedNames.add(field.getName()));
    otherTimelines =
        selected.stream()
            .filter(field -> Sorbet.kind(field) == Sorbet.Kind.TIME && !field.equals(index))
            .toList();

    // Rerun's reader fetches only the entities of the selected columns, unless it has to fill.
    Set<String> fetched = new HashSet<>();
    selectedComponents().forEach(column -> fetched.add(column.entityPath()));
    boolean narrow = !query.fillLatestAt() && !fetched.isEmpty();
    components.removeIf(column -> narrow && !fetched.contains(column.entityPath()));
    seesClearsOf = narrow ? fetched::contains : entities;

    query.windows().toleranceByColumn().keySet().forEach(name -> component("tolerance", name));
    query
        .windows()
        .offsets()
        .forEach(
            (name, offsets) -> windows.add(WindowColumn.of(component("windows", name), offsets)));
    for (WindowColumn window : windows) {
      for (Field field : List.of(window.cells(), window.isPad())) {
        if (selectedNames.contains(field.getName())) {
          throw ReelhouseException.invalid(
              "A window needs the name of column '%s'. Leave that out with 'columns'"
                  .formatted(field.getName()));
        }
        selected.add(field);
      }
    }
  }

  static boolean isComponent(Field field) {
    return Sorbet.kind(field) == Sorbet.Kind.COMPONENT && !field.equals(SEGMENT_ID);
  }

  boolean isSelected(ComponentColumn column) {
    return selectedNames.contains(column.field().getName());
  }

  boolean hasWindow(ComponentColumn column) {
    return windows.stream().anyMatch(window -> window.column().equals(column));
  }

  List<ComponentColumn> selectedComponents() {
    return selected.stream().filter(ViewColumns::isComponent).map(ComponentColumn::of).toList();
  }

  private static boolean isShown(Field field, RowQuery query, Predicate<String> entities) {
    if (!isComponent(field) || (query.index() == null && !Sorbet.flag(field, Sorbet.IS_STATIC))) {
      return false;
    }
    ComponentColumn column = ComponentColumn.of(field);
    boolean hidden = column.isClear() || Sorbet.flag(field, Sorbet.IS_EMPTY);
    Set<String> components = query.components();
    return (components == null ? !hidden : components.contains(column.component()))
        && entities.test(column.entityPath());
  }

  private static Field timeline(List<Field> fields, String name) {
    List<Field> timelines =
        fields.stream().filter(field -> Sorbet.kind(field) == Sorbet.Kind.TIME).toList();
    return timelines.stream()
        .filter(field -> field.getName().equals(name))
        .findFirst()
        .orElseThrow(
            () ->
                ReelhouseException.invalid(
                    "The dataset has no timeline '%s'. It has %s"
                        .formatted(name, timelines.stream().map(Field::getName).toList())));
  }

  private Field column(String name) {
    Field field = byName.get(name);
    if (field == null) {
      throw ReelhouseException.invalid("The dataset has no column '" + name + "'");
    }
    return field;
  }

  private ComponentColumn component(String key, String name) {
    if (!isComponent(column(name))) {
      throw ReelhouseException.invalid("'" + key + "' must name a component, not '" + name + "'");
    }
    return ComponentColumn.of(column(name));
  }
}
