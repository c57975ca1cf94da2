package dev.reelhouse.gateway.flight;

import dev.reelhouse.gateway.server.JsonText;
import dev.reelhouse.proto.labels.LabelValue;
import dev.reelhouse.proto.labels.SetLabelsCall;
import java.util.List;
import tools.jackson.databind.JsonNode;

/** Reads the body of the action {@code label}. */
final class LabelAction {
  private LabelAction() {}

  static SetLabelsCall.Builder parse(Command command) {
    command.allow(
        "The action 'label'",
        "dataset dataset_id segments where properties by_segment parse spans");
    boolean parse = command.flag("parse");
    SetLabelsCall.Builder call = SetLabelsCall.newBuilder();
    if (command.has("by_segment")) {
      List.of("segments", "where", "properties")
          .forEach(other -> command.allowOneOf("by_segment", other));
      Command.check(command.get("by_segment").isObject(), "by_segment", "an object");
      for (var segment : command.get("by_segment").properties()) {
        call.addOwnBuilder()
            .setSegmentId(JsonText.checked("by_segment", segment.getKey()))
            .addAllValues(values(segment.getKey(), segment.getValue(), parse));
      }
      return call;
    }
    Command.check(
        command.has("segments") || !command.text("where", "").isBlank(),
        "label",
        "'segments', 'where' or 'by_segment'");
    return call.setSegments(command.segments())
        .addAllShared(values("properties", command.get("properties"), parse));
  }

  private static List<LabelValue> values(String key, JsonNode properties, boolean parse) {
    Command.check(properties.isObject(), key, "an object such as {\"review:grade\": \"good\"}");
    return properties.propertyStream().map(e -> value(e.getKey(), e.getValue(), parse)).toList();
  }

  private static LabelValue value(String name, JsonNode json, boolean parse) {
    LabelValue.Builder value = LabelValue.newBuilder().setName(JsonText.checked("label", name));
    if (json.isNull()) {
      return value.setRemove(true).build();
    }
    for (JsonNode item : json.isArray() ? json : List.of(json)) {
      Command.check(
          item.isString() || item.isNumber() || item.isBoolean(),
          name,
          "text, a number, true or false, or a list of those");
      value
          .addItems(JsonText.checked(name, item.asString()))
          .setIsText(value.getIsText() || (item.isString() && !parse));
    }
    return value.build();
  }
}
