package dev.reelhouse.lerobot;

import tools.jackson.core.JacksonException;
import tools.jackson.core.json.JsonReadFeature;
import tools.jackson.core.json.JsonWriteFeature;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A JSON object of a metadata file. A failure names the file and the field. */
record MetadataJson(DatasetFiles files, String path, JsonNode node) {
  /** As Python does, this reads and writes NaN and Infinity. */
  static final JsonMapper MAPPER =
      JsonMapper.builder()
          .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
          .disable(JsonWriteFeature.WRITE_NAN_AS_STRINGS)
          .build();

  static MetadataJson parse(DatasetFiles files, String path, String text) {
    try {
      return new MetadataJson(files, path, MAPPER.readTree(text));
    } catch (JacksonException e) {
      throw files.damaged(path, "it is not valid JSON: " + e.getOriginalMessage());
    }
  }

  String text(String field) {
    require(node.path(field).isString(), field, "a string");
    return node.path(field).stringValue();
  }

  long count(String field) {
    JsonNode value = node.path(field);
    require(value.canConvertToLong() && value.longValue() >= 0, field, "a whole number");
    return value.longValue();
  }

  double positive(String field) {
    double value = node.path(field).doubleValue(0);
    require(value > 0 && Double.isFinite(value), field, "a positive number");
    return value;
  }

  void require(boolean holds, String field, String what) {
    if (!holds) {
      throw files.damaged(path, "'%s' must be %s".formatted(field, what));
    }
  }
}
