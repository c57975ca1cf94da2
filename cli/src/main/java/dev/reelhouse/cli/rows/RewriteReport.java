package dev.reelhouse.cli.rows;

import dev.reelhouse.cli.output.Output;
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

  void print(Output output, String sentence) {
    output.result(sentence, facts());
    long skipped = json.path("segments_skipped").asLong(0);
    if (skipped > 0) {
      output.note("Left alone: " + Output.count(skipped, "segment") + " that changed meanwhile.");
    }
  }

  private Map<String, @Nullable Object> facts() {
    Map<String, @Nullable Object> facts = new LinkedHashMap<>();
    json.forEachEntry(facts::put);
    return facts;
  }
}
