package dev.reelhouse.gateway.chroma;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.collections.CollectionOptions;
import dev.reelhouse.proto.collections.IndexSwitch;
import dev.reelhouse.proto.collections.TypedKey;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.JsonNode.OverwriteMode;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.databind.node.StringNode;

/** Chroma's {@code Schema}: for each type of value, its indexes by default and for single keys. */
final class SchemaJson {
  private static final List<TypedKey.Type> TYPES =
      List.of(TypedKey.Type.STRING, TypedKey.Type.INT, TypedKey.Type.FLOAT, TypedKey.Type.BOOL);
  private static final String DOCUMENT = "#document";

  private SchemaJson() {}

  /** The places where a schema may say how vectors are indexed. */
  static List<Json> vectorConfigs(Json schema) {
    return Stream.of(schema.get("keys").get("#embedding"), schema.get("defaults"))
        .map(types -> types.get("float_list").get("vector_index").get("config"))
        .toList();
  }

  /** What the schema says of filters, or nothing if it allows them all. */
  static List<IndexSwitch> switches(Json schema) {
    Map<String, Json> byKey = new LinkedHashMap<>();
    Json keys = schema.get("keys");
    keys.optional().ifPresent(_ -> keys.names().forEach(key -> byKey.put(key, keys.get(key))));
    byKey.put("", schema.get("defaults"));
    List<IndexSwitch> switches = new ArrayList<>();
    byKey.forEach(
        (key, types) -> {
          if (types.get("sparse_vector").get("sparse_vector_index").get("enabled").flag()) {
            // The first part is what Chroma's own single-node server says.
            throw ReelhouseException.invalid(
                "Sparse vector indexing is not enabled in local collections: this server has dense vectors only");
          }
          for (TypedKey.Type type : TYPES) {
            Json enabled =
                types
                    .get(name(type))
                    .get(key.equals(DOCUMENT) ? "fts_index" : indexName(type))
                    .get("enabled");
            if (enabled.isPresent()) {
              switches.add(
                  IndexSwitch.newBuilder()
                      .setKey(TypedKey.newBuilder().setKey(key).setType(type))
                      .setEnabled(enabled.flag())
                      .build());
            }
          }
        });
    return switches.stream().allMatch(IndexSwitch::getEnabled) ? List.of() : switches;
  }

  /** The schema that was given, with defaults for what it lacks and the keys that were written. */
  static JsonNode toJson(CollectionOptions options) {
    JsonNode schema =
        options.hasSchemaJson() ? Json.MAPPER.readTree(options.getSchemaJson()) : Json.object();
    TYPES.forEach(type -> addIndex(schema, "/defaults/" + name(type), indexName(type), true));
    addIndex(schema, "/defaults/string", "fts_index", false);
    addIndex(schema, "/defaults/float_list", "vector_index", false);
    addIndex(schema, "/defaults/sparse_vector", "sparse_vector_index", false);
    object(schema, "/defaults/sparse_vector/sparse_vector_index/config")
        .putIfAbsent("embedding_function", Json.object().put("type", "unknown"));
    addIndex(schema, "/keys/#document/string", "fts_index", true);
    addIndex(schema, "/keys/#document/string", "string_inverted_index", false);
    addIndex(schema, "/keys/#embedding/float_list", "vector_index", true);
    object(schema, "/keys/#embedding/float_list/vector_index/config")
        .putIfAbsent("source_key", StringNode.valueOf(DOCUMENT));
    for (TypedKey written : options.getWrittenKeysList()) {
      String type = name(written.getType());
      ObjectNode keys = object(schema, "/keys");
      ObjectNode types =
          keys.get(written.getKey()) instanceof ObjectNode given
              ? given
              : keys.putObject(written.getKey());
      types.putIfAbsent(type, schema.path("defaults").path(type));
    }
    return schema;
  }

  private static void addIndex(JsonNode schema, String path, String name, boolean enabled) {
    ObjectNode index = object(schema, path + "/" + name);
    index.putIfAbsent("enabled", index.booleanNode(enabled));
    index.putIfAbsent("config", Json.object());
  }

  private static ObjectNode object(JsonNode schema, String path) {
    return schema.withObject(path, OverwriteMode.ALL, false);
  }

  private static String name(TypedKey.Type type) {
    return type.name().toLowerCase(Locale.ROOT);
  }

  private static String indexName(TypedKey.Type type) {
    return name(type) + "_inverted_index";
  }
}
