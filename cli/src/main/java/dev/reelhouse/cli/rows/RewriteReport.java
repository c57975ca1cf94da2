package dev.reelhouse.cli.rows;

import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** What the actions {@code optimize} and {@code gc} answer. */
record RewriteReport(JsonNode json) {
  long revision() {
    return json.get("revision").asLong();
  }

  long layers() {
    return json.get("layers_rewritten").asLong();
  }

  long before(String total) {
    return json.get("before").get(total).asLong();
  }

  long after(String total) {
    return json.get("after").get(total).asLong();
  }

  Map<String, @Nullable Object> facts() {
    Map<String, @Nullable Object> facts = new LinkedHashMap<>();
    json.forEachEntry(facts::put);
    return facts;
  }
}
