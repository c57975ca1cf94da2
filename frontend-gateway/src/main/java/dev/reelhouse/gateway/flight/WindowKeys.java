package dev.reelhouse.gateway.flight;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.rrd.rows.SampleWindows;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import tools.jackson.databind.JsonNode;

/** Parses the keys {@code windows} and {@code tolerance} of a query. */
final class WindowKeys {
  private static final int MAX_OFFSETS = 4096;

  private WindowKeys() {}

  static SampleWindows parse(Command command) {
    JsonNode tolerance = command.get("tolerance");
    Command.check(
        tolerance.isMissingNode() || command.has("windows") || command.flag("fill_latest_at"),
        "tolerance",
        "'windows' or 'fill_latest_at'");
    Map<String, Long> byColumn = new HashMap<>();
    tolerance.properties().forEach(entry -> byColumn.put(entry.getKey(), age(entry.getValue())));
    return new SampleWindows(
        offsets(command.get("windows")),
        tolerance.isMissingNode() || tolerance.isObject()
            ? SampleWindows.UNLIMITED
            : age(tolerance),
        byColumn);
  }

  private static long age(JsonNode value) {
    Command.check(
        Command.isLong(value) && value.longValue() >= 0,
        "tolerance",
        "a whole number from 0 (times are in nanoseconds), or such a number for each column");
    return value.longValue();
  }

  private static Map<String, List<Long>> offsets(JsonNode windows) {
    String expected =
        "a list of whole numbers for each column, such as {\"/arm:Scalars:scalars\": [-1, 0]}";
    Command.check(windows.isMissingNode() || windows.isObject(), "windows", expected);
    Map<String, List<Long>> offsets = new LinkedHashMap<>();
    int count = 0;
    for (Map.Entry<String, JsonNode> window : windows.properties()) {
      JsonNode list = window.getValue();
      Command.check(
          list.isArray() && !list.isEmpty() && list.valueStream().allMatch(Command::isLong),
          "windows",
          expected);
      count += list.size();
      if (count > MAX_OFFSETS) {
        throw new ReelhouseException(
            ErrorCode.LIMIT_EXCEEDED, "'windows' may have " + MAX_OFFSETS + " offsets in all");
      }
      offsets.put(window.getKey(), list.valueStream().map(JsonNode::longValue).toList());
    }
    return offsets;
  }
}
