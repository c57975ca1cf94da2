package dev.reelhouse.registry.previews;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.index.Spans;
import dev.reelhouse.rrd.index.Window;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/** The chunks in which a layer has one component of one entity. */
record ComponentChunks(StoredLayer layer, String entity, String component) {
  static ComponentChunks of(StoredLayer layer, Field column) {
    return new ComponentChunks(layer, entityOf(column), Descriptor.of(column).component());
  }

  static String entityOf(Field column) {
    return column.getMetadata().getOrDefault(Sorbet.ENTITY_PATH, "/");
  }

  static boolean isOneOf(Field column, Set<String> components) {
    return Sorbet.kind(column) == Sorbet.Kind.COMPONENT
        && components.contains(Descriptor.of(column).component());
  }

  /** A chunk's times on a timeline, if it has it. */
  static @Nullable Column times(Chunk chunk, String timeline) {
    return chunk.times().entrySet().stream()
        .filter(times -> times.getKey().name().equals(timeline))
        .map(Map.Entry::getValue)
        .findFirst()
        .orElse(null);
  }

  ComponentChunks sibling(String other) {
    return new ComponentChunks(layer, entity, other);
  }

  /** In the order of the file. */
  List<Integer> numbers() {
    Set<Integer> chunks = new TreeSet<>();
    for (Spans spans : Spans.of(layer.index(), entity)) {
      if (spans.component().equals(component)) {
        spans.search(new Window.Everything(), chunks::add);
      }
    }
    return List.copyOf(chunks);
  }

  /** The heap that reading takes: the largest chunk as stored, as decoded, and a copy of it. */
  long readingBytes() {
    return 3L * numbers().stream().mapToInt(layer.index()::plainBytes).max().orElse(0);
  }

  @Nullable Column cells(Chunk chunk) {
    return chunk.components().entrySet().stream()
        .filter(cells -> cells.getKey().component().equals(component))
        .map(Map.Entry::getValue)
        .findFirst()
        .orElse(null);
  }

  /** The first instance in a row's cell. */
  @Nullable Object value(Chunk chunk, int row) {
    Column cells = cells(chunk);
    return cells != null && hasInstance(cells, row) ? cells.items().value(cells.offset(row)) : null;
  }

  static boolean hasInstance(Column cells, int row) {
    return !cells.isNull(row) && cells.offset(row + 1) > cells.offset(row);
  }

  /** The first cell's instances, for a component that is logged once, such as a codec. */
  List<?> firstCell() {
    List<List<?>> found = new ArrayList<>();
    layer.forEachChunk(
        numbers().stream().limit(1).toList(),
        chunk -> {
          Column cells = cells(chunk);
          for (int row = 0; cells != null && row < cells.length() && found.isEmpty(); row++) {
            if (cells.value(row) instanceof List<?> instances && !instances.isEmpty()) {
              found.add(instances);
            }
          }
        });
    return found.isEmpty() ? List.of() : found.getFirst();
  }
}
