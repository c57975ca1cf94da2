package dev.reelhouse.registry.planning;

import dev.reelhouse.filter.Filter;
import dev.reelhouse.proto.cloud.Query;
import dev.reelhouse.proto.common.ScanParameters;
import dev.reelhouse.proto.registry.QueryDatasetCall;
import dev.reelhouse.registry.datasets.SegmentView;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.arrow.vector.types.pojo.Field;

/**
 * Which columns a {@code QueryDataset} answer has beyond the fixed ones, and which it leaves out.
 */
final class ExtraColumns {
  /** Rerun's readers name these, yet read the other fixed columns too. */
  private static final Set<String> NAMED_BY_READERS =
      Set.of("chunk_key", "chunk_id", "chunk_byte_len");

  private final Query query;
  private final ScanParameters parameters;
  private final Set<String> named;

  ExtraColumns(QueryDatasetCall call) {
    query = call.getQuery();
    parameters = call.getScanParameters();
    named = new HashSet<>(parameters.getColumnsList());
    parameters.getOrderByList().forEach(order -> named.add(order.getColumnName()));
    if (!parameters.getFilter().isBlank()) {
      named.addAll(Filter.parse(parameters.getFilter()).columns());
    }
  }

  /** The timelines that get a plain {@code :start} column, from the schema so that all agree. */
  List<String> startTimelines(SegmentView snapshot) {
    if (query.getColumnsAlwaysIncludeEverything() || query.getColumnsAlwaysIncludeGlobalIndexes()) {
      return List.of();
    }
    String range = QueryDatasetRequests.name(query.getRange().getIndex());
    String latest = QueryDatasetRequests.name(query.getLatestAt().getIndex());
    return snapshot.columns().timelines().stream()
        .map(Timeline::name)
        .filter(
            name -> name.equals(range) || name.equals(latest) || named.contains(name + ":start"))
        .toList();
  }

  /** Whether any column of the manifest may be wanted, which costs a pass over the indexes. */
  boolean needsManifest(List<Field> fixed) {
    Set<String> unknown = new HashSet<>(named);
    fixed.forEach(field -> unknown.remove(field.getName()));
    return query.getColumnsAlwaysIncludeEverything()
        || query.getColumnsAlwaysIncludeByteOffsets()
        || query.getColumnsAlwaysIncludeStaticIndexes()
        || query.getColumnsAlwaysIncludeGlobalIndexes()
        || query.getColumnsAlwaysIncludeComponentIndexes()
        || (!unknown.isEmpty() && !isFromReader());
  }

  /** The fixed columns, and those of the manifest that a flag or a name asks for. */
  List<Field> available(List<Field> fixed, List<Field> manifest) {
    Set<String> taken = fixed.stream().map(Field::getName).collect(Collectors.toSet());
    List<Field> fields = new ArrayList<>(fixed);
    for (Field field : manifest) {
      if (!taken.contains(field.getName())
          && (named.contains(field.getName()) || isFlagged(field))) {
        fields.add(field);
      }
    }
    return fields;
  }

  /** The request's parameters, with the flagged columns added to its projection. */
  ScanParameters parameters(List<Field> available) {
    ScanParameters.Builder scan = parameters.toBuilder();
    if (isFromReader()) {
      return scan.clearColumns().build();
    }
    Set<String> projected = new HashSet<>(parameters.getColumnsList());
    for (Field field : available) {
      if (parameters.getColumnsCount() > 0 && isFlagged(field) && projected.add(field.getName())) {
        scan.addColumns(field.getName());
      }
    }
    return scan.build();
  }

  private boolean isFromReader() {
    return parameters.getColumnsList().containsAll(NAMED_BY_READERS);
  }

  private boolean isFlagged(Field field) {
    Map<String, String> metadata = field.getMetadata();
    boolean flagged =
        switch (field.getName()) {
          case "chunk_id" -> query.getColumnsAlwaysIncludeChunkIds();
          case "chunk_entity_path" -> query.getColumnsAlwaysIncludeEntityPaths();
          case "chunk_byte_offset", "chunk_byte_size" -> query.getColumnsAlwaysIncludeByteOffsets();
          case String name when name.endsWith(":has_static_data") ->
              query.getColumnsAlwaysIncludeStaticIndexes();
          default ->
              metadata.containsKey(Sorbet.COMPONENT)
                  ? query.getColumnsAlwaysIncludeComponentIndexes()
                  : metadata.containsKey(Sorbet.INDEX)
                      && query.getColumnsAlwaysIncludeGlobalIndexes();
        };
    return flagged || query.getColumnsAlwaysIncludeEverything();
  }
}
