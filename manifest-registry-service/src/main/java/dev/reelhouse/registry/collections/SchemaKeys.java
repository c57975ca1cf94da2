package dev.reelhouse.registry.collections;

import dev.reelhouse.collections.Row;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.proto.chroma.OperationRecord;
import dev.reelhouse.proto.collections.CollectionOptions;
import dev.reelhouse.proto.collections.IndexSwitch;
import dev.reelhouse.proto.collections.TypedKey;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** What a Chroma schema says of metadata keys: which were written, and which may be filtered. */
final class SchemaKeys {
  private static final int MAX_LISTED_KEYS = 256;
  private static final int MAX_LISTED_KEY_CHARS = 256;

  private SchemaKeys() {}

  /** The options, with the keys of these records added as long as there is room. */
  static CollectionOptions withWritten(CollectionOptions options, List<OperationRecord> records) {
    Set<TypedKey> keys = new LinkedHashSet<>(options.getWrittenKeysList());
    for (OperationRecord record : records) {
      RecordMessages.toValues(record.getMetadata())
          .forEach(
              (key, value) -> {
                if (keys.size() < MAX_LISTED_KEYS
                    && key.length() <= MAX_LISTED_KEY_CHARS
                    && !key.startsWith("chroma:")) {
                  value.ifPresent(present -> keys.add(typed(key, present)));
                }
              });
    }
    return options.toBuilder().clearWrittenKeys().addAllWrittenKeys(keys).build();
  }

  /** Refuses, as Chroma does, a filter on what the schema turned the index off for. */
  static void checkFilter(CollectionOptions options, Filter filter) {
    if (options.getIndexSwitchesCount() > 0) {
      check(
          options.getIndexSwitchesList().stream()
              .collect(Collectors.toMap(IndexSwitch::getKey, IndexSwitch::getEnabled)),
          filter);
    }
  }

  private static void check(Map<TypedKey, Boolean> enabled, Filter filter) {
    switch (filter) {
      case Filter.And(var parts) -> parts.forEach(part -> check(enabled, part));
      case Filter.Or(var parts) -> parts.forEach(part -> check(enabled, part));
      case Filter.NotTrue(var part) -> check(enabled, part);
      case Filter.In(var key, var values) when !key.equals(Row.ID) -> check(enabled, key, values);
      case Filter.Compare(var key, _, var value) -> check(enabled, key, value);
      case Filter.Has(var key, var value) -> check(enabled, key, value);
      case Filter.Matches _ when !enabled.getOrDefault(typed(Row.DOCUMENT, ""), true) ->
          throw ReelhouseException.invalid(
              "Cannot filter on documents, as the schema turns their FTS index off");
      default -> {}
    }
  }

  private static void check(Map<TypedKey, Boolean> enabled, String key, Object value) {
    if (!enabled.getOrDefault(typed(key, value), enabled.getOrDefault(typed("", value), true))) {
      throw ReelhouseException.invalid(
          "Cannot filter using metadata key '" + key + "', as the schema turns its index off");
    }
  }

  /** A list has the type of its items. */
  private static TypedKey typed(String key, Object value) {
    Object item = value instanceof List<?> items && !items.isEmpty() ? items.getFirst() : value;
    TypedKey.Type type =
        switch (item) {
          case Long _ -> TypedKey.Type.INT;
          case Double _ -> TypedKey.Type.FLOAT;
          case Boolean _ -> TypedKey.Type.BOOL;
          default -> TypedKey.Type.STRING;
        };
    return TypedKey.newBuilder().setKey(key).setType(type).build();
  }
}
