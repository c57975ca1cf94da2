package dev.reelhouse.gateway.flight;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.gateway.server.JsonText;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.flight.FlightDescriptor;
import dev.reelhouse.proto.rows.SegmentChoice;
import dev.reelhouse.service.Protos;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.StreamReadFeature;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** The JSON object of a ticket, a descriptor or an action. A key whose value is null is absent. */
final class Command {
  static final JsonMapper JSON =
      JsonMapper.builder().enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION).build();

  /** About a million index values. */
  private static final int MAX_BYTES = 16 << 20;

  private final ObjectNode keys;

  Command(ObjectNode keys) {
    this.keys = keys;
  }

  static Command of(FlightDescriptor descriptor) {
    if (descriptor.getType() != FlightDescriptor.DescriptorType.CMD) {
      throw ReelhouseException.invalid("The descriptor must be a command that holds JSON");
    }
    return parse(descriptor.getCmd());
  }

  static Command parse(ByteString json) {
    if (json.size() > MAX_BYTES) {
      throw new ReelhouseException(ErrorCode.LIMIT_EXCEEDED, "A command may take 16 MiB");
    }
    try {
      if (JSON.readTree(json.toByteArray()) instanceof ObjectNode keys) {
        keys.removeNulls();
        return new Command(keys);
      }
    } catch (JacksonException e) {
      throw ReelhouseException.invalid("The command is not valid JSON: " + e.getOriginalMessage());
    }
    throw ReelhouseException.invalid(
        "The command must be a JSON object, such as {\"dataset\": \"droid\"}");
  }

  static ByteString encode(JsonNode json) {
    return UnsafeByteOperations.unsafeWrap(JSON.writeValueAsBytes(json));
  }

  /** A shallow copy to change. */
  ObjectNode copy() {
    return JSON.createObjectNode().setAll(keys);
  }

  /** Refuses any other key, so that a misspelt one is not ignored. */
  void allow(String what, String names) {
    List<String> allowed = List.of(names.split(" "));
    for (String key : keys.propertyNames()) {
      if (!allowed.contains(key)) {
        throw ReelhouseException.invalid(
            "%s has no key '%s'. Its keys are %s".formatted(what, key, String.join(", ", allowed)));
      }
    }
  }

  /** Refuses more than one of these keys. */
  void allowOneOf(String... names) {
    List<String> given = Stream.of(names).filter(keys::has).toList();
    if (given.size() > 1) {
      throw ReelhouseException.invalid(
          "'" + String.join("' and '", given) + "' exclude each other");
    }
  }

  boolean has(String key) {
    return keys.has(key);
  }

  JsonNode get(String key) {
    return keys.path(key);
  }

  String text(String key) {
    return text(key, get(key));
  }

  String text(String key, String absent) {
    return has(key) ? text(key) : absent;
  }

  @Nullable String optionalText(String key) {
    return has(key) ? text(key) : null;
  }

  /** A list of texts, or one text. Null if the key is absent. */
  @Nullable List<String> texts(String key) {
    JsonNode value = get(key);
    if (value.isArray()) {
      return value.valueStream().map(item -> text(key, item)).toList();
    }
    return has(key) ? List.of(text(key)) : null;
  }

  boolean flag(String key) {
    check(!has(key) || get(key).isBoolean(), key, "true or false");
    return has(key) && get(key).booleanValue();
  }

  long count(String key, long least) {
    check(isLong(get(key)) && get(key).longValue() >= least, key, "a whole number from " + least);
    return get(key).longValue();
  }

  /** A count of the timeline's units, or an instant such as 2026-03-01T12:00:00Z. */
  static long time(String key, JsonNode value) {
    String expected =
        "a whole number (times are in nanoseconds), or text such as 2026-03-01T12:00:00Z";
    if (!value.isString()) {
      check(isLong(value) && value.longValue() != Long.MIN_VALUE, key, expected);
      return value.longValue();
    }
    try {
      return Instant.EPOCH.until(
          Instant.parse(value.stringValue()), java.time.temporal.ChronoUnit.NANOS);
    } catch (java.time.DateTimeException | ArithmeticException e) {
      throw new ReelhouseException(
          ErrorCode.INVALID_ARGUMENT, "'" + key + "' needs " + expected, e);
    }
  }

  static void check(boolean holds, String key, String expected) {
    if (!holds) {
      throw ReelhouseException.invalid("'" + key + "' needs " + expected);
    }
  }

  private static String text(String key, JsonNode value) {
    check(value.isString(), key, "text");
    return JsonText.checked(key, value.stringValue());
  }

  static boolean isLong(JsonNode value) {
    return value.isIntegralNumber() && value.canConvertToLong();
  }

  /** The dataset's id wins over its name, so that an endpoint outlives a rename. */
  EntryRef dataset() {
    return has("dataset_id")
        ? EntryRef.newBuilder().setId(Protos.entryId(Tuid.parse(text("dataset_id")))).build()
        : EntryRef.newBuilder().setName(text("dataset")).build();
  }

  SegmentChoice.Builder segments() {
    SegmentChoice.Builder choice = SegmentChoice.newBuilder().setWhere(text("where", ""));
    List<String> ids = texts("segments");
    return ids == null ? choice : choice.setOnlyListed(true).addAllIds(ids);
  }
}
