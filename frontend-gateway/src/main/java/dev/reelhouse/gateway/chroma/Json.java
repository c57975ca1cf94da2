package dev.reelhouse.gateway.chroma;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.server.JsonText;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** A part of a request's JSON. It knows its path, so that an error can name it. */
record Json(JsonNode node, String path) {
  static final JsonMapper MAPPER = new JsonMapper();

  static Json parse(byte[] body) {
    try {
      Json json = new Json(MAPPER.readTree(body), "");
      if (!json.node.isObject()) {
        throw ReelhouseException.invalid("The request's body must be a JSON object");
      }
      return json;
    } catch (JacksonException e) {
      throw ReelhouseException.invalid("The request is not valid JSON: " + e.getOriginalMessage());
    }
  }

  static ObjectNode object() {
    return MAPPER.createObjectNode();
  }

  static ArrayNode array() {
    return MAPPER.createArrayNode();
  }

  /** Clients send null for what they leave out. */
  boolean isPresent() {
    return !node.isNull() && !node.isMissingNode();
  }

  Optional<Json> optional() {
    return isPresent() ? Optional.of(this) : Optional.empty();
  }

  Json get(String name) {
    require(node.isObject() || !isPresent(), "an object");
    return new Json(node.path(name), path.isEmpty() ? name : path + "." + name);
  }

  Collection<String> names() {
    require(node.isObject(), "an object");
    return node.propertyNames();
  }

  List<Json> items() {
    require(node.isArray(), "a list");
    return IntStream.range(0, node.size())
        .mapToObj(i -> new Json(node.get(i), path + "[" + i + "]"))
        .toList();
  }

  String text() {
    require(node.isString(), "a string");
    return JsonText.checked(path, node.stringValue());
  }

  boolean flag() {
    require(node.isBoolean() || !isPresent(), "true or false");
    return node.asBoolean(false);
  }

  int count() {
    require(node.isInt() && node.intValue() >= 0, "a whole number from 0 to 2147483647");
    return node.intValue();
  }

  double number() {
    require(node.isNumber() && Double.isFinite(node.numberValue().doubleValue()), "a number");
    return node.numberValue().doubleValue();
  }

  void require(boolean holds, String expected) {
    if (!holds) {
      throw ReelhouseException.invalid("'" + path + "' must be " + expected);
    }
  }
}
