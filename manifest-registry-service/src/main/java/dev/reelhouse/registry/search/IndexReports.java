package dev.reelhouse.registry.search;

import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.proto.collections.IndexContents;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.registry.collections.CollectionVersions;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.rrd.Dataframes;
import java.util.List;
import java.util.Optional;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** Says what indexes hold, and what they had to leave out. */
@Component
final class IndexReports {
  private static final int PROBLEMS_SHOWN = 10;
  private static final Schema LAYERS =
      new Schema(
          List.of(
              Fields.required("column", Fields.UTF8),
              Fields.required(HitTable.SEGMENT, Fields.UTF8),
              Fields.required(HitTable.LAYER, Fields.UTF8),
              Fields.optional("problem", Fields.UTF8)));

  private final CollectionVersions versions;
  private final Snapshots snapshots;

  IndexReports(CollectionVersions versions, Snapshots snapshots) {
    this.versions = versions;
    this.snapshots = snapshots;
  }

  static String kindName(IndexSpec spec) {
    return switch (spec.kind()) {
      case INVERTED -> "text";
      case VECTOR -> "vector";
      case BTREE, PROPS_NOT_SET -> "scalar";
    };
  }

  ByteString statistics(StoredCollection index) {
    IndexSpec spec = IndexSpec.of(index);
    IndexContents contents = contents(index);
    Snapshot dataset = snapshots.current(SearchIndexes.datasetOf(index));
    ObjectNode json =
        JsonNodeFactory.instance
            .objectNode()
            .put("column", spec.column().getName())
            .put("kind", kindName(spec))
            .put("rows", contents.getRows())
            .put("layers", contents.getLayerIdsCount())
            .put("up_to_date", index.logPosition() >= dataset.revision())
            .put("awaiting_graph", index.details().getAwaitingGraph())
            .put("layers_with_problems", contents.getProblemsCount());
    ArrayNode problems = json.putArray("problems");
    spec.layersIn(dataset).stream()
        .filter(layer -> contents.containsProblems(layer.id()))
        .limit(PROBLEMS_SHOWN)
        .forEach(
            layer ->
                problems
                    .addObject()
                    .put("segment", layer.segmentId())
                    .put("layer", layer.name())
                    .put("problem", contents.getProblemsOrThrow(layer.id())));
    return ByteString.copyFromUtf8(json.toString());
  }

  /** A row for each layer that each index has read. */
  DataframePart layers(List<StoredCollection> indexes) {
    BatchBuilder batch = new BatchBuilder(LAYERS);
    for (StoredCollection index : indexes) {
      IndexSpec spec = IndexSpec.of(index);
      IndexContents contents = contents(index);
      for (Layer layer :
          spec.layersIn(snapshots.at(SearchIndexes.datasetOf(index), index.logPosition()))) {
        batch.column(0).addString(spec.column().getName());
        batch.column(1).addString(layer.segmentId());
        batch.column(2).addString(layer.name());
        Optional.ofNullable(contents.getProblemsMap().get(layer.id()))
            .ifPresentOrElse(batch.column(3)::addString, batch.column(3)::addNull);
      }
    }
    return Dataframes.encode(batch.build());
  }

  private IndexContents contents(StoredCollection index) {
    return IndexBuilder.contents(versions.retrying(index, versions::current));
  }
}
