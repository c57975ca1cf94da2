package dev.reelhouse.gateway.chroma;

import com.google.common.collect.Lists;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.collections.CollectionDetails;
import dev.reelhouse.proto.collections.CollectionOptions;
import dev.reelhouse.proto.collections.UpdateCollectionCall;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.JsonNode.OverwriteMode;
import tools.jackson.databind.node.ObjectNode;

/** A collection's settings, to and from JSON. */
final class CollectionJson {
  /** Chroma's defaults. */
  private static final ObjectNode DEFAULTS =
      Json.object()
          .put("space", "l2")
          .put("max_neighbors", 16)
          .put("ef_construction", 100)
          .put("ef_search", 100)
          .put("sync_threshold", 1_000)
          .put("resize_factor", 1.2);

  private CollectionJson() {}

  /** An option may be in the configuration, in the schema or, as it once was, in the metadata. */
  static CollectionOptions options(Json request) {
    Json configuration = request.get("configuration");
    Json metadata = request.get("metadata");
    Json schema = request.get("schema");

    List<Json> inSchema = SchemaJson.vectorConfigs(schema);
    CollectionOptions.Builder options = CollectionOptions.newBuilder();
    boolean configured =
        DEFAULTS.propertyNames().stream()
            .anyMatch(name -> !isDefault(name, inConfiguration(configuration, name)));
    BiFunction<String, String, Optional<Json>> option =
        (name, oldName) -> {
          Json own = inConfiguration(configuration, name);
          List<Json> places =
              Lists.transform(
                  inSchema,
                  config -> (name.equals("space") ? config : config.get("hnsw")).get(name));
          return chosen(own, places, json -> isDefault(name, json))
              // As in Chroma, the metadata overrides a configuration that holds only defaults.
              .filter(json -> !isDefault(name, json) || (configured && own.isPresent()))
              .or(() -> metadata.get("hnsw:" + oldName).optional());
        };
    option.apply("space", "space").map(CollectionJson::space).ifPresent(options::setSpace);
    option.apply("max_neighbors", "M").map(Json::count).ifPresent(options::setMaxNeighbors);
    option
        .apply("ef_construction", "construction_ef")
        .map(Json::count)
        .ifPresent(options::setEfConstruction);
    option.apply("ef_search", "search_ef").map(Json::count).ifPresent(options::setEfSearch);
    option
        .apply("sync_threshold", "sync_threshold")
        .map(Json::count)
        .ifPresent(options::setSyncThreshold);
    option
        .apply("resize_factor", "resize_factor")
        .map(Json::number)
        .ifPresent(options::setResizeFactor);
    chosen(
            configuration.get("embedding_function"),
            Lists.transform(inSchema, config -> config.get("embedding_function")),
            CollectionJson::isDefaultFunction)
        .ifPresent(json -> options.setEmbeddingFunctionJson(json.node().toString()));
    if (schema.isPresent()) {
      options
          .setSchemaJson(schema.node().toString())
          .addAllIndexSwitches(SchemaJson.switches(schema));
    }
    return options.setMetadata(ValueJson.metadata(metadata)).build();
  }

  /**
   * Clients fill the configuration and the schema with defaults, so a value that is not the default
   * is the user's choice, wherever it is. Two such choices must agree.
   */
  private static Optional<Json> chosen(
      Json configured, List<Json> inSchema, Predicate<Json> isDefault) {
    List<Json> given =
        Stream.concat(Stream.of(configured), inSchema.stream()).filter(Json::isPresent).toList();
    List<Json> choices = given.stream().filter(isDefault.negate()).toList();
    for (Json choice : choices) {
      if (!choice.node().equals(choices.getFirst().node())) {
        throw ReelhouseException.invalid(
            "'%s' conflicts with '%s'. Set it in the configuration or in the schema"
                .formatted(choice.path(), choices.getFirst().path()));
      }
    }
    return (choices.isEmpty() ? given : choices).stream().findFirst();
  }

  /** Of Chroma's other kind of index, SPANN, only the space applies. */
  private static Json inConfiguration(Json configuration, String name) {
    Json hnsw = configuration.get("hnsw").get(name);
    return name.equals("space") && !hnsw.isPresent() ? configuration.get("spann").get(name) : hnsw;
  }

  private static boolean isDefault(String name, Json value) {
    return !value.isPresent() || value.node().equals(DEFAULTS.get(name));
  }

  private static boolean isDefaultFunction(Json function) {
    return function.node().path("type").asString("").equals("unknown")
        || function.node().path("name").asString("").equals("default");
  }

  static UpdateCollectionCall.Builder update(Json request) {
    UpdateCollectionCall.Builder call = UpdateCollectionCall.newBuilder();
    Json configuration = request.get("new_configuration");
    request.get("new_name").optional().map(Json::text).ifPresent(call::setName);
    request.get("new_metadata").optional().map(ValueJson::metadata).ifPresent(call::setMetadata);
    configuration
        .get("hnsw")
        .get("ef_search")
        .optional()
        .map(Json::count)
        .ifPresent(call::setEfSearch);
    configuration
        .get("hnsw")
        .get("sync_threshold")
        .optional()
        .map(Json::count)
        .ifPresent(call::setSyncThreshold);
    configuration
        .get("hnsw")
        .get("resize_factor")
        .optional()
        .map(Json::number)
        .ifPresent(call::setResizeFactor);
    configuration
        .get("embedding_function")
        .optional()
        .ifPresent(json -> call.setEmbeddingFunctionJson(json.node().toString()));
    return call;
  }

  static ObjectNode toJson(CollectionDetails collection) {
    CollectionOptions options = collection.getOptions();
    ObjectNode json =
        Json.object()
            .put("id", collection.getId())
            .put("name", collection.getName())
            .put("tenant", collection.getDatabase().getTenant())
            .put("database", collection.getDatabase().getDatabase())
            .put("dimension", collection.getDimension() == 0 ? null : collection.getDimension())
            .put("version", collection.getVersion())
            .put("log_position", collection.getLogPosition());
    json.set("metadata", ValueJson.toJson(options.getMetadata()));
    String space = options.getSpace().name().toLowerCase(Locale.ROOT);
    ObjectNode hnsw =
        DEFAULTS
            .deepCopy()
            .put("max_neighbors", options.getMaxNeighbors())
            .put("ef_construction", options.getEfConstruction())
            .put("ef_search", options.getEfSearch());
    hnsw.remove("space");
    if (options.hasSyncThreshold()) {
      hnsw.put("sync_threshold", options.getSyncThreshold());
    }
    if (options.hasResizeFactor()) {
      hnsw.put("resize_factor", options.getResizeFactor());
    }
    ObjectNode configuration = json.putObject("configuration_json");
    configuration.set("hnsw", hnsw.deepCopy().put("space", space));
    // In a schema, no function would mean the client's default model.
    JsonNode function = Json.object().put("type", "legacy");
    if (options.hasEmbeddingFunctionJson()) {
      function = Json.MAPPER.readTree(options.getEmbeddingFunctionJson());
      configuration.set("embedding_function", function);
    }
    JsonNode schema = SchemaJson.toJson(options);
    for (String place : List.of("/defaults", "/keys/#embedding")) {
      schema
          .withObject(place + "/float_list/vector_index/config", OverwriteMode.ALL, false)
          // The client refuses a schema with a space that Chroma does not have.
          .put("space", options.getSpace() == CollectionOptions.Space.HAMMING ? null : space)
          .set("hnsw", hnsw)
          .set("embedding_function", function)
          .remove("spann");
    }
    return json.set("schema", schema);
  }

  private static CollectionOptions.Space space(Json json) {
    json.require(Set.of("l2", "cosine", "ip").contains(json.text()), "l2, cosine or ip");
    return CollectionOptions.Space.valueOf(json.text().toUpperCase(Locale.ROOT));
  }
}
