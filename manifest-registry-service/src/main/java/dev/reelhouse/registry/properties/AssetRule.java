package dev.reelhouse.registry.properties;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Ipc;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Which segments an asset applies to, as its mutable properties say. It lists the segments that it
 * applies to if it is "OptIn", and else those that it spares.
 */
final class AssetRule {
  private static final String MODE = "property:asset:mode";
  private static final String SEGMENTS = "property:asset:segments";

  private final Batch row;
  private final boolean optIn;
  private final List<?> listed;

  AssetRule(Batch row) {
    this.row = row;
    optIn = values(MODE).contains("OptIn");
    listed = values(SEGMENTS);
  }

  boolean appliesByDefault() {
    return !optIn;
  }

  boolean appliesTo(String segmentId) {
    return optIn == listed.contains(segmentId);
  }

  boolean listsSegments() {
    return !listed.isEmpty();
  }

  boolean appliesToAny(Set<String> segmentIds) {
    long found = listed.stream().distinct().filter(segmentIds::contains).count();
    return optIn ? found > 0 : found < segmentIds.size();
  }

  /** The properties, without the ids of any other segments than these. */
  Batch limitedTo(Set<String> segmentIds) {
    Column all = row.find(SEGMENTS);
    if (all == null || !(cell(all) instanceof List<?>)) {
      return row;
    }
    ColumnBuilder kept = new ColumnBuilder(all.field());
    for (int i = 0; i < listed.size(); i++) {
      if (listed.get(i) instanceof String id && segmentIds.contains(id)) {
        kept.items().append(all.items(), all.offset(0) + i, all.offset(0) + i + 1);
      }
    }
    kept.endList();
    List<Column> columns = new ArrayList<>(row.columns());
    columns.set(columns.indexOf(all), kept.build());
    return new Batch(row.schema(), 1, columns);
  }

  private List<?> values(String name) {
    Column column = row.find(name);
    Object value = column == null ? null : cell(column);
    if (value == null) {
      return List.of();
    }
    return value instanceof List<?> items ? items : List.of(value);
  }

  private static @Nullable Object cell(Column column) {
    return Ipc.checked(() -> Optional.ofNullable(column.value(0))).orElse(null);
  }
}
