package dev.reelhouse.registry.search;

import dev.reelhouse.collections.IndexSettings;
import dev.reelhouse.collections.Tokenizer;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.IndexColumn;
import dev.reelhouse.proto.cloud.IndexConfig;
import dev.reelhouse.proto.cloud.IndexProperties;
import dev.reelhouse.proto.cloud.IndexProperties.PropsCase;
import dev.reelhouse.proto.cloud.InvertedIndex;
import dev.reelhouse.proto.collections.CollectionOptions;
import dev.reelhouse.proto.collections.CollectionOptions.Space;
import dev.reelhouse.proto.collections.IndexDefinition;
import dev.reelhouse.registry.collections.CollectionEndpoints;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.Protos;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * What an index is on, and of what kind.
 *
 * @param column a list, with an item for each instance
 */
record IndexSpec(IndexDefinition definition, Timeline timeline, Field column) {
  private static final String DEFAULT_TOKENIZER = "simple";
  private static final List<String> TOKENIZERS =
      List.of(DEFAULT_TOKENIZER, "english", "unicode", "whitespace", "raw", "ngram");

  static IndexSpec of(StoredCollection index) {
    return of(Protos.parseStored(IndexDefinition.parser(), index.definition().toByteArray()));
  }

  static IndexSpec of(IndexDefinition definition) {
    List<Field> fields = Dataframes.decode(definition.getSchema()).getFields();
    return new IndexSpec(definition, Timeline.of(fields.get(0)), fields.get(1));
  }

  /** Checks a request against the dataset's schema. */
  static IndexSpec of(IndexConfig config, Snapshot dataset) {
    String name = nameOf(config.getColumn());
    Field column =
        dataset.columns().fields().stream()
            .filter(field -> field.getName().equals(name) && !field.getChildren().isEmpty())
            .findFirst()
            .orElseThrow(
                () -> ReelhouseException.notFound("The dataset has no column '" + name + "'"));
    String timelineName = config.getTimeIndex().getTimeline().getName();
    Timeline timeline =
        dataset.columns().timelines().stream()
            .filter(candidate -> candidate.name().equals(timelineName))
            .findFirst()
            .orElseThrow(
                () ->
                    ReelhouseException.notFound(
                        "The dataset has no timeline '" + timelineName + "'"));
    IndexDefinition definition =
        IndexDefinition.newBuilder()
            .setConfig(withDefaults(config))
            .setSchema(Dataframes.encode(new Schema(List.of(timeline.field(), column))))
            .build();
    IndexSpec spec = new IndexSpec(definition, timeline, column);
    Instances.checkType(spec.kind(), column);
    return spec;
  }

  /** The column's name in a dataset's schema, which is also the name of its index. */
  static String nameOf(IndexColumn column) {
    return new Descriptor("", column.getComponent().getComponent(), "")
        .columnName(EntityPaths.canonical(column.getEntityPath().getPath()));
  }

  /** Rerun's clients refuse a config in which these are unset. */
  private static IndexConfig withDefaults(IndexConfig config) {
    IndexConfig.Builder complete = config.toBuilder();
    IndexProperties properties = config.getProperties();
    switch (properties.getPropsCase()) {
      case INVERTED -> {
        InvertedIndex.Builder text = complete.getPropertiesBuilder().getInvertedBuilder();
        if (!text.hasStorePosition()) {
          text.setStorePosition(false);
        }
        text.setBaseTokenizer(
            text.getBaseTokenizer().isEmpty() ? DEFAULT_TOKENIZER : text.getBaseTokenizer());
        if (!TOKENIZERS.contains(text.getBaseTokenizer())) {
          throw ReelhouseException.invalid(
              "The tokenizer must be one of "
                  + TOKENIZERS
                  + ", not '"
                  + text.getBaseTokenizer()
                  + "'");
        }
      }
      case VECTOR ->
          complete
              .getPropertiesBuilder()
              .getVectorBuilder()
              .setNumSubVectors(properties.getVector().getNumSubVectors());
      case BTREE -> {}
      case PROPS_NOT_SET -> throw ReelhouseException.invalid("The kind of index is missing");
    }
    return complete.build();
  }

  IndexSpec onSegments(Collection<String> segmentIds) {
    return new IndexSpec(
        definition.toBuilder().clearSegmentIds().addAllSegmentIds(segmentIds).build(),
        timeline,
        column);
  }

  /** What messages call it, after "the". */
  String label() {
    return "search index on '" + column.getName() + "'";
  }

  IndexConfig config() {
    return definition.getConfig();
  }

  PropsCase kind() {
    return config().getProperties().getPropsCase();
  }

  String entityPath() {
    return EntityPaths.canonical(config().getColumn().getEntityPath().getPath());
  }

  boolean isComponent(Descriptor descriptor) {
    return descriptor.component().equals(config().getColumn().getComponent().getComponent());
  }

  /** The layers that the index has to read. */
  List<Layer> layersIn(Snapshot dataset) {
    List<String> ids = definition.getSegmentIdsList();
    return Snapshot.layersOf(ids.isEmpty() ? dataset.segments().values() : dataset.segments(ids))
        .stream()
        .filter(layer -> layer.schema().indexOf(column.getName()) >= 0)
        .toList();
  }

  CollectionOptions options() {
    if (kind() != PropsCase.VECTOR) {
      return CollectionEndpoints.DEFAULTS;
    }
    Space space =
        switch (config().getProperties().getVector().getDistanceMetrics()) {
          case VECTOR_DISTANCE_METRIC_L2 -> Space.L2;
          case VECTOR_DISTANCE_METRIC_COSINE -> Space.COSINE;
          case VECTOR_DISTANCE_METRIC_DOT -> Space.IP;
          case VECTOR_DISTANCE_METRIC_HAMMING -> Space.HAMMING;
          case VECTOR_DISTANCE_METRIC_UNSPECIFIED, UNRECOGNIZED ->
              throw ReelhouseException.invalid("A vector index needs a distance metric");
        };
    return CollectionEndpoints.DEFAULTS.toBuilder().setSpace(space).build();
  }

  IndexSettings settings() {
    if (kind() != PropsCase.INVERTED) {
      return StoredCollection.settings(options());
    }
    InvertedIndex text = config().getProperties().getInverted();
    return IndexSettings.forText(
        Tokenizer.valueOf(text.getBaseTokenizer().toUpperCase(Locale.ROOT)),
        text.getStorePosition());
  }
}
