package dev.reelhouse.registry.collections;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.common.base.Ascii;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.collections.Change;
import dev.reelhouse.collections.Metric;
import dev.reelhouse.collections.Row;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.chroma.OperationRecord;
import dev.reelhouse.proto.chroma.ProjectionRecord;
import dev.reelhouse.proto.chroma.ScalarEncoding;
import dev.reelhouse.proto.chroma.UpdateMetadata;
import dev.reelhouse.proto.chroma.UpdateMetadataValue;
import dev.reelhouse.proto.chroma.Vector;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** Records to and from their messages. Reading a message checks it. */
final class RecordMessages {
  private static final String DOCUMENT = "chroma:document";
  private static final int MAX_ID_CHARS = 4_096;

  private RecordMessages() {}

  static Change toChange(OperationRecord record) {
    Change.Kind kind =
        switch (record.getOperation()) {
          case ADD -> Change.Kind.ADD;
          case UPDATE -> Change.Kind.UPDATE;
          case UPSERT -> Change.Kind.UPSERT;
          case DELETE -> Change.Kind.DELETE;
          case UNRECOGNIZED -> throw ReelhouseException.invalid("The operation is not a known one");
        };
    if (record.getId().isEmpty() || record.getId().length() > MAX_ID_CHARS) {
      throw ReelhouseException.invalid("An id must have 1 to " + MAX_ID_CHARS + " characters");
    }
    if (!record.hasVector() && (kind == Change.Kind.ADD || kind == Change.Kind.UPSERT)) {
      throw ReelhouseException.invalid("An add or an upsert needs a vector");
    }
    Map<String, Optional<Object>> metadata = toValues(record.getMetadata());
    Object document =
        Objects.requireNonNullElse(metadata.remove(DOCUMENT), Optional.empty()).orElse(null);
    if (document != null && !(document instanceof String)) {
      throw ReelhouseException.invalid("A document must be a string");
    }
    float[] vector = record.hasVector() ? toFloats(record.getVector()) : null;
    return new Change(kind, record.getId(), vector, (String) document, metadata);
  }

  /** Throws, naming the record, unless replaying it is sure to work. */
  static void check(OperationRecord record, Metric metric) {
    try {
      float[] vector = toChange(record).vector();
      if (vector != null) {
        metric.check(vector);
      }
    } catch (ReelhouseException e) {
      String id = Ascii.truncate(record.getId(), 100, "...");
      throw new ReelhouseException(e.code(), "Record '" + id + "': " + e.getMessage(), e);
    }
  }

  static float[] toFloats(Vector vector) {
    if (vector.getEncoding() != ScalarEncoding.FLOAT32
        || vector.getVector().size() != (long) Float.BYTES * vector.getDimension()) {
      throw ReelhouseException.invalid("A vector must be FLOAT32, with 4 bytes for each dimension");
    }
    float[] items = new float[vector.getDimension()];
    vector.getVector().asReadOnlyByteBuffer().order(LITTLE_ENDIAN).asFloatBuffer().get(items);
    return items;
  }

  static Map<String, Optional<Object>> toValues(UpdateMetadata metadata) {
    Map<String, Optional<Object>> values = new LinkedHashMap<>();
    metadata
        .getMetadataMap()
        .forEach((key, value) -> values.put(checkKey(key), toValue(key, value)));
    return values;
  }

  static String checkKey(String key) {
    if (key.isEmpty() || key.startsWith("#") || key.startsWith("$")) {
      throw ReelhouseException.invalid(
          "A metadata key must not be empty or start with # or $. Got: '" + key + "'");
    }
    return key;
  }

  private static Optional<Object> toValue(String key, UpdateMetadataValue value) {
    if (value.getValueCase() == UpdateMetadataValue.ValueCase.VALUE_NOT_SET) {
      return Optional.empty();
    }
    return Optional.of(
        value.hasListValue()
            ? value.getListValue().getItemsList().stream().map(item -> toScalar(key, item)).toList()
            : toScalar(key, value));
  }

  static Object toScalar(String key, UpdateMetadataValue value) {
    if (value.hasFloatValue() && !Double.isFinite(value.getFloatValue())) {
      throw ReelhouseException.invalid("The number under '" + key + "' must be finite");
    }
    return switch (value.getValueCase()) {
      case STRING_VALUE -> value.getStringValue();
      case INT_VALUE -> value.getIntValue();
      case FLOAT_VALUE -> value.getFloatValue();
      case BOOL_VALUE -> value.getBoolValue();
      case LIST_VALUE, VALUE_NOT_SET ->
          throw ReelhouseException.invalid(
              "An item under '" + key + "' must be a string, a number or a boolean");
    };
  }

  static ProjectionRecord toMessage(Row row) {
    ProjectionRecord.Builder record = ProjectionRecord.newBuilder().setId(row.id());
    if (row.document() != null) {
      record.setDocument(row.document());
    }
    float[] vector = row.vector();
    if (vector != null) {
      ByteBuffer bytes = ByteBuffer.allocate(Float.BYTES * vector.length).order(LITTLE_ENDIAN);
      bytes.asFloatBuffer().put(vector);
      record
          .getEmbeddingBuilder()
          .setDimension(vector.length)
          .setVector(UnsafeByteOperations.unsafeWrap(bytes.array()));
    }
    row.metadata()
        .forEach((key, value) -> record.getMetadataBuilder().putMetadata(key, toMessage(value)));
    return record.build();
  }

  static UpdateMetadataValue toMessage(Object value) {
    UpdateMetadataValue.Builder message = UpdateMetadataValue.newBuilder();
    switch (value) {
      case Long whole -> message.setIntValue(whole);
      case Number real -> message.setFloatValue(real.doubleValue());
      case Boolean flag -> message.setBoolValue(flag);
      case List<?> items ->
          message
              .getListValueBuilder()
              .addAllItems(items.stream().map(item -> toMessage(item)).toList());
      default -> message.setStringValue(value.toString());
    }
    return message.build();
  }
}
